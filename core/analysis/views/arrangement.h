#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/tensor/statistics.h"

/// Tensors, arranged as the views show them.
namespace hookscope::views {

/// The weights of an attention as [rows, heads, queries, keys]. Where the model has merged the first two, as
/// `nn.MultiheadAttention` does, `rows` (0 if unknown) parts them.
Shape attentionShape(const Shape& shape, int64_t rows);

/// A square of patches after a few other tokens, as a vision transformer has them.
struct Patches {
  int64_t side = 0;
  int64_t extra = 0;
};
std::optional<Patches> patchesOf(int64_t tokens);
/// `[CLS]`, `0,0`, `0,1`, …; empty if the count fits no square.
std::vector<std::string> patchLabels(int64_t tokens);

/// For a batch of pictures, whose colours are fewer than their rows.
inline bool hasColoursLast(const Shape& picture) { return picture[3] < picture[1]; }
/// A guess for a tensor of rank 4: its maps have about the proportions of the picture that they stem from.
bool looksChannelsLast(const Shape& shape, const Shape& picture);
/// One row of a batch of images, or of patches, as [channels, height, width].
Tensor featureMaps(const Tensor& batch, int64_t row, bool isChannelsLast);

struct ChannelRanges {
  /// A channel is an outlier if its largest magnitude is this many times the median one.
  static constexpr double kOutlierFactor = 5;

  std::vector<Statistics> channels;
  double median = 0;              ///< Of the largest magnitudes, over the channels that are not all zero.
  std::vector<int64_t> outliers;  ///< The largest first.
};
ChannelRanges channelRanges(const Tensor& tensor, int64_t axis);

/// One number of an output: a class or token, at a position, in a row of the batch.
struct Target {
  int64_t output = 0;
  int64_t row = 0;
  int64_t position = 0;
  int64_t choice = 0;

  bool operator==(const Target&) const = default;
};

/// How an output's axes read. The choices are the last axis, but axis 1 of a batch of images or volumes.
struct ScoreLayout {
  explicit ScoreLayout(Shape outputShape);
  Ints indexOf(const Target& target) const;

  Shape shape;
  int64_t rows = 1;
  int64_t positions = 1;
  int64_t choices = 1;
};

struct Score {
  int64_t choice = 0;
  double value = 0;
  double probability = 0;  ///< By softmax, unless the values already are probabilities.
};
/// Every choice at the target's row and position: the highest first, and NaN before all, as in `torch.topk`.
std::vector<Score> rankedScores(const Tensor& output, const Target& target);

}  // namespace hookscope::views
