#include <algorithm>

#include "core/base/error.h"
#include "core/formats/paddle/families.h"
#include "core/ops/convolution.h"
#include "core/ops/grid_sample.h"
#include "core/ops/padding.h"
#include "core/ops/patches.h"
#include "core/ops/pooling.h"
#include "core/ops/resize.h"
#include "core/ops/window.h"

namespace hookscope::paddle {
namespace {

ops::Window windowFor(const Tensor& x, const Ints& kernel, const Arguments& a) {
  const Shape sizes = imageSizes(x);
  ops::Window window{.kernel = kernel, .stride = a.ints("strides", Ints()), .dilation = a.ints("dilations", Ints())};
  const std::string algorithm = a.text("padding_algorithm", "EXPLICIT");
  const Ints paddings = algorithm == "EXPLICIT" ? a.ints("paddings", Ints()) : Ints();
  window.padBefore = window.padAfter = paddings;
  if (paddings.size() == 2 * sizes.size()) {
    window.padBefore.resize(sizes.size());
    window.padAfter.resize(sizes.size());
    for (size_t i = 0; i < paddings.size(); ++i) (i % 2 == 0 ? window.padBefore : window.padAfter)[i / 2] = paddings[i];
  }
  if (algorithm == "SAME") window.dilation.clear();
  window = window.completed(x.rank() - 2);
  return algorithm == "SAME" ? window.paddedToSame(sizes) : window;
}

Tensor convolution(const Tensor& x, const Arguments& a) {
  const Tensor filter = a["filter"];
  return ops::convolution(x, filter, a.optionalTensor("bias"), windowFor(x, imageSizes(filter), a),
                          a.integer("groups", 1));
}

Tensor transposedConvolution(const Tensor& x, const Arguments& a) {
  const Tensor filter = a["filter"];
  const ops::Window window = windowFor(x, imageSizes(filter), a);
  Ints extra = a.ints("output_padding", Ints());
  if (const Ints wanted = sizesIn(a, "output_size", Ints()); !wanted.empty()) {
    extra = ops::perAxis(wanted, window.axes(), 0, "output_size");
    for (int axis = 0; axis < window.axes(); ++axis) {
      extra[axis] -= (x.size(axis + 2) - 1) * window.stride[axis] + window.reach(axis) - window.padBefore[axis] -
                     window.padAfter[axis];
    }
  }
  return ops::transposedConvolution(x, filter, a.optionalTensor("bias"), window, extra, a.integer("groups", 1));
}

ops::Pooling poolingFor(const Tensor& x, const Arguments& a) {
  return {x.rank() - 2, windowFor(x, a.ints("kernel_size"), a), a.flag("ceil_mode", false)};
}

/// The output's sizes, if they are given in place of a window.
std::optional<Shape> adaptiveSizes(const Tensor& x, const Arguments& a) {
  if (a.flag("global_pooling", false)) return Shape(imageSizes(x).size(), 1);
  return a.flag("adaptive", false) ? std::optional(a.ints("kernel_size")) : std::nullopt;
}

Tensor pool(const Tensor& x, const Arguments& a) {
  const bool isMax = a.text("pooling_type") == "max";
  if (const std::optional<Shape> sizes = adaptiveSizes(x, a)) {
    return isMax ? ops::adaptiveMaxPool(x, *sizes).values : ops::adaptiveAveragePool(x, *sizes);
  }
  ops::Pooling pooling = poolingFor(x, a);
  // Paddle cuts a window that is larger than the image down to it, where PyTorch refuses.
  for (int axis = 0; axis < pooling.axes; ++axis) {
    const int64_t padded = x.size(axis + 2) + pooling.window.padBefore[axis] + pooling.window.padAfter[axis];
    int64_t& kernel = pooling.window.kernel[axis];
    if (kernel > padded && kernel - padded < pooling.window.stride[axis]) kernel = padded;
  }
  return isMax ? ops::maxPool(x, pooling) : ops::averagePool(x, pooling, !a.flag("exclusive", true));
}

Tensors maxPoolWithIndex(const Arguments& a) {
  const Tensor x = a["x"];
  const std::optional<Shape> sizes = adaptiveSizes(x, a);
  const ops::Maxima maxima = sizes ? ops::adaptiveMaxPool(x, *sizes) : ops::maxPoolWithIndices(x, poolingFor(x, a));
  return {maxima.values, ops::cast(maxima.indices, DType::Int32)};
}

std::vector<ops::Margin> marginsOf(const Ints& paddings) {
  std::vector<ops::Margin> margins;
  for (size_t i = 0; i + 1 < paddings.size(); i += 2) margins.push_back({paddings[i], paddings[i + 1]});
  return margins;
}

template <bool kLastAxisFirst>
Tensor padImage(const Tensor& x, const Arguments& a) {
  static const std::map<std::string, ops::PadMode> kModes = {{"constant", ops::PadMode::Constant},
                                                             {"reflect", ops::PadMode::Reflect},
                                                             {"replicate", ops::PadMode::Replicate},
                                                             {"edge", ops::PadMode::Replicate},
                                                             {"circular", ops::PadMode::Circular}};
  const auto mode = kModes.find(a.text("mode", "constant"));
  if (mode == kModes.end()) fail("it cannot pad in the mode \"{}\"", a.text("mode"));
  std::vector<ops::Margin> margins = marginsOf(a.ints("paddings"));
  if (kLastAxisFirst) std::ranges::reverse(margins);
  return ops::pad(x, margins, mode->second, Tensor::number(a.number("pad_value", 0)));
}

/// Sizes given as tensors come first, then a scale, then the sizes among the attributes.
Shape resizedSizes(const Tensor& x, const Arguments& a, std::vector<double>& scales) {
  Shape sizes = imageSizes(x);
  if (a.has("size_tensor") || a.has("out_size")) return a.ints(a.has("size_tensor") ? "size_tensor" : "out_size");
  scales = a.numbers("scale", std::vector<double>());
  if (a.has("scale_tensor")) scales = a.numbers("scale_tensor");
  if (scales.size() == 1) scales.resize(sizes.size(), scales[0]);
  if (scales.size() == sizes.size() && scales[0] > 0) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      const float size = static_cast<float>(sizes[i]) * static_cast<float>(scales[i]);
      if (!(size >= 0 && size < 0x1p31F)) fail("size {} cannot be scaled by {}", sizes[i], scales[i]);
      sizes[i] = static_cast<int64_t>(size);
    }
    return sizes;
  }
  scales.clear();
  return ops::lastSizes({a.integer("out_d", 0), a.integer("out_h", 0), a.integer("out_w", 0)}, x.rank() - 2);
}

Tensor interpolate(const Tensor& x, const Arguments& a) {
  ops::Resizing resizing;
  const Shape sizes = resizedSizes(x, a, resizing.scales);
  const std::string method = a.text("interp_method");
  if (method != "nearest")
    resizing.interpolation = method == "bicubic" ? ops::Interpolation::Cubic : ops::Interpolation::Linear;
  if (a.flag("align_corners", true)) {
    resizing.alignment = ops::Alignment::Corners;
  } else if (method == "bicubic" || (method != "nearest" && a.integer("align_mode", 1) == 0)) {
    resizing.alignment = ops::Alignment::Centers;
  }
  return ops::resize(x, sizes, resizing);
}

Tensor gridSample(const Arguments& a) {
  const std::string padding = a.text("padding_mode", "zeros");
  const ops::Outside beyond = padding == "border" ? ops::Outside::Border : ops::Outside::Reflection;
  return ops::gridSample(
      a["x"], a["grid"],
      a.text("mode", "bilinear") == "nearest" ? ops::Interpolation::Nearest : ops::Interpolation::Linear,
      padding == "zeros" ? ops::Outside::Zeros : beyond, a.flag("align_corners", true));
}

Tensor pixelShuffle(const Tensor& x, const Arguments& a) { return ops::pixelShuffle(x, a.integer("upscale_factor")); }
Tensor pixelUnshuffle(const Tensor& x, const Arguments& a) {
  return ops::pixelUnshuffle(x, a.integer("downscale_factor"));
}
Tensor channelShuffle(const Tensor& x, const Arguments& a) { return ops::channelShuffle(x, a.integer("groups")); }

}  // namespace

void addImageOps(OpTable& table) {
  table.add("conv2d,depthwise_conv2d x=Input filter bias >Output", inAnyFormat<convolution>);
  table.add("conv3d x=Input filter >Output", inAnyFormat<convolution>);
  table.add("conv2d_transpose,depthwise_conv2d_transpose x=Input filter *output_size bias >Output ~conv_transpose2d",
            inAnyFormat<transposedConvolution>);
  table.add("conv3d_transpose x=Input filter >Output ~conv_transpose3d", inAnyFormat<transposedConvolution>);
  table.add("pool2d x *kernel_size=ksize", inAnyFormat<pool>);
  table.add("pool3d x *kernel_size=ksize", inAnyFormat<pool>);
  table.add("max_pool2d_with_index,max_pool3d_with_index x .kernel_size=ksize >Out >Mask ~max_pool2d",
            maxPoolWithIndex);
  table.add("pad x *pad_value", [](const Arguments& a) {
    return ops::pad(a["x"], marginsOf(a.ints("paddings")), ops::PadMode::Constant,
                    Tensor::number(a.number("pad_value", 0)));
  });
  table.add("pad3d x *paddings .pad_value=value ~pad", inAnyFormat<padImage<true>>);
  table.add("/pad2d x *paddings ~pad", inAnyFormat<padImage<false>>);
  for (const auto& [method, canonical] : {std::pair{"nearest", "nearest2d"},
                                          {"linear", "linear1d"},
                                          {"bilinear", "bilinear2d"},
                                          {"trilinear", "trilinear3d"},
                                          {"bicubic", "bicubic2d"}}) {
    table.add(fmt::format("{0}_interp/{0}_interp_v2,{0}_interp x *out_size *size_tensor *scale_tensor=Scale "
                          ".data_format=data_layout ~upsample_{1}",
                          method, canonical),
              inAnyFormat<interpolate>);
  }
  table.add("grid_sample/grid_sampler x grid >Output ~grid_sampler", gridSample);
  table.add("affine_grid input=Theta *output_shape >Output", [](const Arguments& a) {
    return ops::affineGrid(a["input"], a.ints("output_shape"), a.flag("align_corners", true));
  });
  table.add("pixel_shuffle x", inAnyFormat<pixelShuffle>);
  table.add("pixel_unshuffle x", inAnyFormat<pixelUnshuffle>);
  table.add("channel_shuffle/channel_shuffle,shuffle_channel x .groups=group", inAnyFormat<channelShuffle>);
}

}  // namespace hookscope::paddle
