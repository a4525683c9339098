#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/formats/onnx/families.h"
#include "core/ops/create.h"
#include "core/ops/grid_sample.h"
#include "core/ops/indexing.h"
#include "core/ops/patches.h"
#include "core/ops/resize.h"

namespace hookscope::onnx {
namespace {

using ops::Interpolation;

Interpolation interpolationOf(const Arguments& a, const char* fallback) {
  const std::string mode = a.text("mode", fallback);
  if (mode == "nearest") return Interpolation::Nearest;
  if (mode.ends_with("linear")) return Interpolation::Linear;
  if (!mode.ends_with("cubic")) unsupported(fmt::format("mode = \"{}\"", mode));
  return Interpolation::Cubic;
}

struct ResizedAxis {
  int axis;
  int64_t from;
  int64_t to;
  double scale;
  double cropStart = 0;
  double cropEnd = 1;
};

class Resizer {
 public:
  Resizer(const Arguments& a, bool isOld)
      : a_(a),
        isOld_(isOld),
        interpolation_(interpolationOf(a, "nearest")),
        mapping_(isOld ? Asymmetric
                       : choice(a, "coordinate_transformation_mode",
                                {"half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel",
                                 "half_pixel_symmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(choice(a, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})) {}

  Tensor resize() const {
    const Tensor given = a_["X"];
    const bool blends = interpolation_ != Interpolation::Nearest;
    if (blends && !isFloat(given.dtype())) unsupported("interpolation between integers");
    Tensor x = given;
    Tensor isOutside = Tensor::boolean(false);
    for (const ResizedAxis& axis : axesOf(given)) {
      if (axis.from == axis.to && axis.scale == 1 && axis.cropStart == 0 && axis.cropEnd == 1) continue;
      if (axis.from == 0) fail("an empty axis cannot be resized");
      std::vector<ops::Taps> taps;
      Ints nearest;
      Ints outside;
      for (int64_t i = 0; i < axis.to; ++i) {
        const double at = sourceOf(static_cast<double>(i), axis);
        if (!(std::abs(at) < kLongestAxis)) fail("its region or scale reaches position {}", at);
        outside.push_back(at < 0 || at > static_cast<double>(axis.from - 1) ? 1 : 0);
        nearest.push_back(nearestTo(at, axis));
        if (blends) taps.push_back(tapsAround(at, axis));
      }
      x = blends ? ops::resampleAxis(x, axis.axis, taps)
                 : ops::indexSelect(x, axis.axis, Tensor::fromInts(nearest, {axis.to}));
      if (mapping_ == Crop)
        isOutside = ops::bitwiseOr(isOutside,
                                   alongAxis(Tensor::fromInts(outside, {axis.to}, DType::Bool), axis.axis, x.rank()));
    }
    return mapping_ == Crop ? ops::where(isOutside, ops::full({}, a_.number("extrapolation_value", 0.0), x.dtype()), x)
                            : x;
  }

 private:
  enum Mapping : uint8_t { HalfPixel, Asymmetric, Corners, TorchHalfPixel, Symmetric, HalfPixelNearest, Crop };

  std::vector<ResizedAxis> axesOf(const Tensor& x) const {
    const Ints axes = a_.ints("axes", countTo(x.rank()));
    const Ints sizes = a_.ints("sizes", Ints());
    // Before opset 11 there is no `roi`, and the scales stand in its place.
    std::vector<double> scales = a_.numbers(isOld_ && a_.has("roi") ? "roi" : "scales", std::vector<double>());
    const std::vector<double> crop = mapping_ == Crop ? a_.numbers("roi") : std::vector<double>();
    if ((sizes.empty() ? scales.size() : sizes.size()) != axes.size() ||
        (mapping_ == Crop && crop.size() != 2 * axes.size())) {
      fail("its scales, sizes or roi do not fit {} axes", axes.size());
    }
    const int policy =
        sizes.empty() ? 0 : choice(a_, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (!sizes.empty()) scales.clear();
    for (size_t i = 0; i < sizes.size(); ++i)
      scales.push_back(static_cast<double>(sizes[i]) / std::max<double>(x.size(axes[i]), 1));
    if (policy != 0) scales.assign(scales.size(), policy == 1 ? std::ranges::min(scales) : std::ranges::max(scales));

    std::vector<ResizedAxis> result;
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t from = x.size(axes[i]);
      // In float32, as runtimes do it: 10 × 0.7f must come to 7.
      const double exact = static_cast<float>(from) * static_cast<float>(scales[i]);
      if (!(exact >= 0 && exact < kLongestAxis)) fail("axis {} cannot be scaled by {}", axes[i], scales[i]);
      const int64_t to = sizes.empty() ? static_cast<int64_t>(exact) : (policy == 0 ? sizes[i] : std::llround(exact));
      result.push_back({normalizeAxis(axes[i], x.rank()), from, to, scales[i]});
      if (mapping_ == Crop)
        std::tie(result.back().cropStart, result.back().cropEnd) = std::pair(crop[i], crop[i + axes.size()]);
    }
    return result;
  }

  /// In float32, since the nearest element depends on how a runtime rounds here.
  double sourceOf(double position, const ResizedAxis& axis) const {
    const auto i = static_cast<float>(position);
    const auto scale = static_cast<float>(axis.scale);
    const auto last = static_cast<float>(axis.from - 1);
    const auto lastResult = static_cast<float>(axis.to - 1);
    const float centered = (i + 0.5F) / scale - 0.5F;
    switch (mapping_) {
      case Asymmetric:
        return i / scale;
      case Corners:
        return axis.to == 1 ? 0 : i * last / lastResult;
      case TorchHalfPixel:
        return axis.to == 1 ? 0 : centered;
      case Symmetric:
        return centered + (last + 1 - (lastResult + 1) / scale) / 2;
      case HalfPixelNearest:
        return (i + 0.5F) / scale;
      case Crop:
        return static_cast<float>(
            (axis.cropStart + (axis.cropEnd - axis.cropStart) * (axis.to == 1 ? 0.5 : position / lastResult)) * last);
      default:
        return centered;
    }
  }

  int64_t nearestTo(double at, const ResizedAxis& axis) const {
    const double rounded[] = {std::ceil(at - 0.5), std::floor(at + 0.5), std::floor(at), std::ceil(at)};
    return std::clamp<int64_t>(static_cast<int64_t>(rounded[isOld_ ? (axis.scale < 1 ? 3 : 2) : rounding_]), 0,
                               axis.from - 1);
  }

  ops::Taps tapsAround(double at, const ResizedAxis& axis) const {
    const bool isCubic = interpolation_ == Interpolation::Cubic;
    const double shrink = a_.flag("antialias", false) ? std::min(axis.scale, 1.0) : 1;
    const double reach = (isCubic ? 2 : 1) / shrink;
    const double bend = a_.number("cubic_coeff_a", -0.75);
    const bool excludesOutside = a_.flag("exclude_outside", false);
    ops::Taps taps;
    double total = 0;
    for (auto i = static_cast<int64_t>(std::floor(at - reach)) + 1; static_cast<double>(i) < at + reach; ++i) {
      const double d = std::abs(static_cast<double>(i) - at) * shrink;
      const double cubic = d <= 1 ? ((bend + 2) * d - (bend + 3)) * d * d + 1 : bend * (((d - 5) * d + 8) * d - 4);
      const int64_t inside = std::clamp<int64_t>(i, 0, axis.from - 1);
      if (excludesOutside && inside != i) continue;
      taps.push_back({inside, isCubic ? cubic : 1 - d});
      total += taps.back().weight;
    }
    for (ops::Tap& tap : taps) tap.weight /= total;
    return taps;
  }

  const Arguments& a_;
  bool isOld_;
  Interpolation interpolation_;
  int mapping_;
  int rounding_;
};

}  // namespace

void addImageOps(OpTable& table) {
  table.add("Resize", "upsample_bilinear2d", "X roi scales sizes",
            [](const Arguments& a, const Usage& usage) { return Resizer(a, usage.opset < 11).resize(); });
  table.add("Upsample", "upsample_bilinear2d", "X scales",
            [](const Arguments& a) { return Resizer(a, true).resize(); });
  table.add("GridSample", "grid_sampler", "X grid", [](const Arguments& a) {
    const auto outside = static_cast<ops::Outside>(choice(a, "padding_mode", {"zeros", "border", "reflection"}));
    return ops::gridSample(a["X"], a["grid"], interpolationOf(a, "linear"), outside, a.flag("align_corners", false));
  });
  table.add("AffineGrid", "affine_grid_generator", "theta size", [](const Arguments& a) {
    return ops::affineGrid(a["theta"], a.ints("size"), a.flag("align_corners", false));
  });
  table.add("DepthToSpace", "pixel_shuffle", "input", [](const Arguments& a) {
    const bool isBlockFirst = choice(a, "mode", {"DCR", "CRD"}) == 0;
    return ops::pixelShuffle(a["input"], a.integer("blocksize"),
                             isBlockFirst ? ops::BlockOrder::BlockFirst : ops::BlockOrder::ChannelFirst);
  });
  table.add("SpaceToDepth", "pixel_unshuffle", "input", [](const Arguments& a) {
    return ops::pixelUnshuffle(a["input"], a.integer("blocksize"), ops::BlockOrder::BlockFirst);
  });
}

}  // namespace hookscope::onnx
