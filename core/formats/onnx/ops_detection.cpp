#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/formats/onnx/families.h"
#include "core/ops/create.h"
#include "core/ops/layout.h"
#include "core/ops/resize.h"

namespace hookscope::onnx {
namespace {

/// Bilinear samples are separable, so each bin along an axis is one weighted sum.
std::vector<ops::Taps> binsAlong(double start, double length, int64_t bins, int64_t samples, int64_t size) {
  if (!(std::abs(start) + std::abs(length) < kLongestAxis) || bins < 1 || bins > kLongestAxis || size < 1)
    fail("a region from {} of length {} cannot be pooled", start, length);
  const double width = length / static_cast<double>(bins);
  if (samples <= 0) samples = static_cast<int64_t>(std::ceil(width));
  if (static_cast<double>(bins) * static_cast<double>(samples) > kLongestAxis)
    fail("{} bins of {} samples each are too many", bins, samples);
  std::vector<ops::Taps> result(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    for (int64_t sample = 0; sample < samples; ++sample) {
      const double at = start + width * (bin + (sample + 0.5) / samples);
      if (at < -1 || at > size) continue;
      const double inside = std::clamp<double>(at, 0, size - 1);
      const auto low = static_cast<int64_t>(inside);
      result[bin].push_back({low, (1 - (inside - low)) / samples});
      result[bin].push_back({std::min(low + 1, size - 1), (inside - low) / samples});
    }
  }
  return result;
}

Tensor alignRegions(const Arguments& a, const Usage& usage) {
  if (choice(a, "mode", {"avg", "max"}) == 1) unsupported("mode = \"max\"");
  const Tensor x = withRank(a["X"], 4, "X");
  const Tensor regions = withRank(a["rois"], 2, "rois");
  const Ints images = a.ints("batch_indices");
  if (!isFloat(x.dtype()) || regions.shape() != Shape{std::ssize(images), 4})
    fail("rois of shape {} do not fit {} batch indices", toString(regions.shape()), images.size());
  const bool isCentered =
      a.text("coordinate_transformation_mode", usage.opset < 16 ? "" : "half_pixel") == "half_pixel";
  const Ints bins{a.integer("output_height", 1), a.integer("output_width", 1)};
  const double scale = a.number("spatial_scale", 1.0);
  Tensors pooled;
  for (int64_t i = 0; i < regions.size(0); ++i) {
    Tensor image = ops::select(x, 0, images[i]);
    for (int axis = 0; axis < 2; ++axis) {
      const double start = regions.at(4 * i + 1 - axis) * scale;
      const double length = regions.at(4 * i + 3 - axis) * scale - start;
      image = ops::resampleAxis(image, axis + 1,
                                binsAlong(isCentered ? start - 0.5 : start, isCentered ? length : std::max(length, 1.0),
                                          bins[axis], a.integer("sampling_ratio", 0), x.size(axis + 2)));
    }
    pooled.push_back(image);
  }
  return pooled.empty() ? ops::zeros({0, x.size(1), bins[0], bins[1]}, x.dtype()) : ops::stack(pooled, 0);
}

struct Box {
  float low[2];
  float high[2];

  Box(const double* numbers, bool isCentered) {
    for (int axis = 0; axis < 2; ++axis) {
      const auto first = static_cast<float>(numbers[axis]);
      const auto second = static_cast<float>(numbers[axis + 2]);
      low[axis] = isCentered ? first - second / 2 : std::min(first, second);
      high[axis] = isCentered ? first + second / 2 : std::max(first, second);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  float overlapWith(const Box& other) const {
    float shared = 1;
    for (int axis = 0; axis < 2; ++axis)
      shared *= std::max(std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }
};

Tensor suppressNonMaxima(const Arguments& a) {
  const Tensor allScores = withRank(a["scores"], 3, "scores");
  const int64_t count = allScores.size(2);
  if (a["boxes"].shape() != Shape{allScores.size(0), count, 4})
    fail("boxes of shape {} do not fit scores of shape {}", toString(a["boxes"].shape()), toString(allScores.shape()));
  const std::vector<double> corners = a["boxes"].toValues();
  const std::vector<double> values = allScores.toValues();
  const double leastScore = a.number("score_threshold", -INFINITY);
  const double mostOverlap = a.number("iou_threshold", 0.0);
  const int64_t most = a.integer("max_output_boxes_per_class", 0);
  const bool isCentered = a.flag("center_point_box", false);
  Ints rows;
  for (int64_t list = 0; list * count < allScores.count(); ++list) {
    const int64_t image = list / allScores.size(1);
    const double* scores = values.data() + list * count;
    Ints order;
    for (int64_t i = 0; i < count; ++i) {
      if (scores[i] > leastScore) order.push_back(i);
    }
    std::ranges::stable_sort(order, [&](int64_t first, int64_t second) { return scores[first] > scores[second]; });
    std::vector<Box> kept;
    for (size_t i = 0; i < order.size() && std::ssize(kept) < most; ++i) {
      const Box box(&corners[(image * count + order[i]) * 4], isCentered);
      if (std::ranges::any_of(kept, [&](const Box& other) { return box.overlapWith(other) > mostOverlap; })) continue;
      kept.push_back(box);
      rows.insert(rows.end(), {image, list % allScores.size(1), order[i]});
    }
  }
  return Tensor::fromInts(rows, {std::ssize(rows) / 3, 3});
}

}  // namespace

void addDetectionOps(OpTable& table) {
  table.add("RoiAlign", "roi_align", "X rois batch_indices", alignRegions);
  table.add("NonMaxSuppression", "nms", "boxes scores max_output_boxes_per_class iou_threshold score_threshold",
            suppressNonMaxima);
}

}  // namespace hookscope::onnx
