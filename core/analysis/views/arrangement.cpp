#include "core/analysis/views/arrangement.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/error.h"
#include "core/ops/layout.h"

namespace hookscope::views {
namespace {

int64_t product(const Shape& shape, size_t first, size_t end) {
  int64_t result = 1;
  for (size_t axis = first; axis < end; ++axis) result *= shape[axis];
  return result;
}

size_t choiceAxisOf(const Shape& shape) { return shape.size() > 3 ? 1 : shape.size() - 1; }

bool areProbabilities(const std::vector<double>& values) {
  constexpr double kRoundingOfBFloat16 = 1e-2;
  return std::ranges::all_of(values, [](double value) { return value >= 0 && value <= 1; }) &&
         std::abs(std::accumulate(values.begin(), values.end(), 0.0) - 1) < kRoundingOfBFloat16;
}

std::vector<double> probabilitiesOf(std::vector<double> values) {
  if (areProbabilities(values)) return values;
  const double peak = std::ranges::max(values);
  for (double& value : values) value = std::exp(value - peak);
  const double total = std::accumulate(values.begin(), values.end(), 0.0);
  for (double& value : values) value /= total;
  return values;
}

}  // namespace

Shape attentionShape(const Shape& shape, int64_t rows) {
  const size_t rank = shape.size();
  if (rank < 2) return {1, 1, 1, product(shape, 0, rank)};
  const int64_t maps = product(shape, 0, rank - 2);
  if (rank > 3) rows = shape[0];
  if (rows <= 0 || maps % rows != 0) rows = 1;
  return {rows, maps / rows, shape[rank - 2], shape[rank - 1]};
}

std::optional<Patches> patchesOf(int64_t tokens) {
  constexpr int64_t kMostExtra = 5;  // A class token and four registers.
  const auto side = static_cast<int64_t>(std::sqrt(static_cast<double>(tokens)));
  const int64_t extra = tokens - side * side;
  if (side < 2 || extra > kMostExtra) return {};
  return Patches{side, extra};
}

std::vector<std::string> patchLabels(int64_t tokens) {
  const std::optional<Patches> patches = patchesOf(tokens);
  if (!patches) return {};
  std::vector<std::string> labels;
  labels.reserve(tokens);
  for (int64_t i = 0; i < patches->extra; ++i) labels.push_back(i == 0 ? "[CLS]" : fmt::format("[extra {}]", i));
  for (int64_t i = 0; i < tokens - patches->extra; ++i) {
    labels.push_back(fmt::format("{},{}", i / patches->side, i % patches->side));
  }
  return labels;
}

bool looksChannelsLast(const Shape& shape, const Shape& picture) {
  if (shape.size() != 4 || picture.size() != 4) return false;
  const auto slopeOf = [](const Shape& images, bool isChannelsLast) {
    const size_t height = isChannelsLast ? 1 : 2;
    return std::log(static_cast<double>(images[height]) / static_cast<double>(images[height + 1]));
  };
  const bool isPictureSo = hasColoursLast(picture);
  const auto misfitOf = [&](bool isLast) { return std::abs(slopeOf(shape, isLast) - slopeOf(picture, isPictureSo)); };
  // Strides may squeeze one side only, so the other order has to fit closely.
  constexpr double kCloseFit = 0.05;
  const bool isTurned = misfitOf(!isPictureSo) < std::min(kCloseFit, misfitOf(isPictureSo));
  return isPictureSo != isTurned;
}

Tensor featureMaps(const Tensor& batch, int64_t row, bool isChannelsLast) {
  const Tensor one = ops::select(batch, 0, row);
  if (one.rank() == 3) return isChannelsLast ? ops::moveAxis(one, 2, 0) : one;
  const std::optional<Patches> patches = one.rank() == 2 ? patchesOf(one.size(0)) : std::nullopt;
  if (!patches) fail("a tensor of shape {} holds no images", toString(batch.shape()));
  const Tensor square = ops::slice(one, 0, patches->extra, one.size(0));
  return ops::moveAxis(ops::reshape(square, {patches->side, patches->side, one.size(1)}), 2, 0);
}

ChannelRanges channelRanges(const Tensor& tensor, int64_t axis) {
  const Tensor byChannel = ops::moveAxis(tensor, axis, 0).contiguous();
  ChannelRanges ranges;
  std::vector<double> peaks;
  for (int64_t channel = 0; channel < byChannel.size(0); ++channel) {
    const double peak = ranges.channels.emplace_back(statisticsOf(ops::select(byChannel, 0, channel))).absMax();
    if (peak > 0) peaks.push_back(peak);
  }
  if (peaks.empty()) return ranges;
  std::ranges::sort(peaks);
  ranges.median = peaks[(peaks.size() - 1) / 2];
  const auto peakOf = [&](int64_t channel) { return ranges.channels[channel].absMax(); };
  for (int64_t channel = 0; channel < byChannel.size(0); ++channel) {
    if (peakOf(channel) >= ChannelRanges::kOutlierFactor * ranges.median) ranges.outliers.push_back(channel);
  }
  std::ranges::stable_sort(ranges.outliers, std::greater(), peakOf);
  return ranges;
}

ScoreLayout::ScoreLayout(Shape outputShape) : shape(std::move(outputShape)) {
  if (shape.empty()) return;
  choices = shape[choiceAxisOf(shape)];
  if (shape.size() > 1) rows = shape[0];
  if (shape.size() > 2) positions = shape.size() == 3 ? shape[1] : product(shape, 2, shape.size());
}

Ints ScoreLayout::indexOf(const Target& target) const {
  if (target.row >= rows || target.position >= positions || target.choice >= choices) {
    fail("output {} has shape {}, and no such element", target.output, toString(shape));
  }
  Ints index(shape.size(), target.row);
  if (shape.empty()) return index;
  int64_t position = target.position;
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    if (axis == choiceAxisOf(shape)) continue;
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  index[choiceAxisOf(shape)] = target.choice;
  return index;
}

std::vector<Score> rankedScores(const Tensor& output, const Target& target) {
  const Ints index = ScoreLayout(output.shape()).indexOf({target.output, target.row, target.position});
  Tensor lane = output;
  for (int64_t axis = std::ssize(index) - 1; axis >= 0; --axis) {
    if (static_cast<size_t>(axis) != choiceAxisOf(output.shape())) lane = ops::select(lane, axis, index[axis]);
  }
  const std::vector<double> values = lane.toValues();
  const std::vector<double> probabilities = probabilitiesOf(values);
  std::vector<Score> scores;
  scores.reserve(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) scores.push_back({i, values[i], probabilities[i]});
  std::ranges::stable_sort(scores, [](const Score& a, const Score& b) {
    return !std::isnan(b.value) && (std::isnan(a.value) || a.value > b.value);
  });
  return scores;
}

}  // namespace hookscope::views
