#include "core/base/error.h"
#include "core/formats/pt2/aten_network.h"
#include "core/ops/grid_sample.h"
#include "core/ops/patches.h"
#include "core/ops/resize.h"
#include "core/ops/window.h"

namespace hookscope::pt2 {
namespace {

using ops::Alignment;
using ops::Interpolation;

/// The `.vec` overloads have a list of scales, and the others one argument an axis.
std::vector<double> scalesOf(const Arguments& a, int axes) {
  if (a.has("scale_factors")) return a.numbers("scale_factors");
  if (axes == 1) return {a.number("scales", 0)};
  const std::vector<double> all{a.number("scales_d", 0), a.number("scales_h", 0), a.number("scales_w", 0)};
  return {all.end() - axes, all.end()};
}

Shape scaledSizes(Shape sizes, const std::vector<double>& scales) {
  if (scales.size() != sizes.size()) fail("{} scale factors do not fit sizes {}", scales.size(), toString(sizes));
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const double size = sizes[axis] * scales[axis];
    if (!(size >= 1 && size <= INT32_MAX)) fail("size {} cannot be scaled by {}", sizes[axis], scales[axis]);
    sizes[axis] = static_cast<int64_t>(size);
  }
  return sizes;
}

auto upsample(int axes, Interpolation interpolation, Alignment alignment = Alignment::Centers, bool antialias = false) {
  return [=](const Arguments& a) {
    const Tensor x = a[a.has("input") ? "input" : "self"];
    const ops::Resizing resizing{interpolation, a.flag("align_corners", false) ? Alignment::Corners : alignment,
                                 antialias, scalesOf(a, axes)};
    const Shape sizes = a.has("output_size") ? ops::perAxis(a.ints("output_size"), axes, 0, "output size")
                                             : scaledSizes(ops::lastSizes(x.shape(), axes), resizing.scales);
    return ops::resize(x, sizes, resizing);
  };
}

Tensor gridSample(const Arguments& a) {
  constexpr Interpolation kInterpolations[] = {Interpolation::Linear, Interpolation::Nearest, Interpolation::Cubic};
  constexpr ops::Outside kOutsides[] = {ops::Outside::Zeros, ops::Outside::Border, ops::Outside::Reflection};
  const auto mode = [&](const char* name) {
    const int64_t number = a.integer(name);
    if (number < 0 || number > 2) fail("argument {} must be 0, 1 or 2, not {}", name, number);
    return number;
  };
  return ops::gridSample(a["input"], a["grid"], kInterpolations[mode("interpolation_mode")],
                         kOutsides[mode("padding_mode")], a.flag("align_corners"));
}

}  // namespace

void addResizing(AtenTable& table) {
  for (const int axes : {1, 2, 3}) {
    table.add(fmt::format("upsample_nearest{}d", axes), upsample(axes, Interpolation::Nearest, Alignment::Starts));
    table.add(fmt::format("_upsample_nearest_exact{}d", axes), upsample(axes, Interpolation::Nearest));
  }
  table.add("upsample_linear1d", upsample(1, Interpolation::Linear));
  table.add("upsample_bilinear2d", upsample(2, Interpolation::Linear));
  table.add("upsample_trilinear3d", upsample(3, Interpolation::Linear));
  table.add("upsample_bicubic2d", upsample(2, Interpolation::Cubic));
  table.add("_upsample_bilinear2d_aa", upsample(2, Interpolation::Linear, Alignment::Centers, true));
  table.add("_upsample_bicubic2d_aa", upsample(2, Interpolation::Cubic, Alignment::Centers, true));

  table.add({"grid_sampler", "grid_sampler_2d", "grid_sampler_3d"}, gridSample);
  table.add("affine_grid_generator",
            [](const Arguments& a) { return ops::affineGrid(a["theta"], a.ints("size"), a.flag("align_corners")); });

  table.add("pixel_shuffle",
            [](const Arguments& a) { return ops::pixelShuffle(a["self"], a.integer("upscale_factor")); });
  table.add("pixel_unshuffle",
            [](const Arguments& a) { return ops::pixelUnshuffle(a["self"], a.integer("downscale_factor")); });
  table.add("channel_shuffle", [](const Arguments& a) { return ops::channelShuffle(a["self"], a.integer("groups")); });
}

}  // namespace hookscope::pt2
