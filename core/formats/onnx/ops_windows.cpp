#include <algorithm>
#include <numeric>
#include <utility>

#include "core/formats/onnx/families.h"
#include "core/ops/convolution.h"
#include "core/ops/create.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/padding.h"
#include "core/ops/patches.h"
#include "core/ops/pooling.h"
#include "core/ops/reduce.h"
#include "core/ops/window.h"

namespace hookscope::onnx {
namespace {

enum AutoPad : uint8_t { NotSet, SameUpper, SameLower, Valid };

AutoPad autoPadOf(const Arguments& a) {
  return a.text("auto_pad", "").empty()
             ? NotSet
             : static_cast<AutoPad>(choice(a, "auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
}

Ints imageAxes(const Tensor& x) {
  Ints axes(std::max(x.rank() - 2, 1));
  std::iota(axes.begin(), axes.end(), 2);
  return axes;
}

ops::Window explicitWindow(const Arguments& a, const Ints& kernel, int axes) {
  if (axes > 3) unsupported("images of more than three axes");
  const Ints pads = autoPadOf(a) == NotSet ? a.ints("pads", Ints()) : Ints();
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  return ops::Window{
      kernel, a.ints("strides", Ints()), a.ints("dilations", Ints()), {pads.begin(), middle}, {middle, pads.end()}}
      .completed(axes);
}

ops::Window windowOver(const Arguments& a, const Tensor& x, const Ints& kernel) {
  const Shape sizes = imageSizes(x);
  const ops::Window window = explicitWindow(a, kernel, static_cast<int>(sizes.size()));
  const AutoPad padding = autoPadOf(a);
  return padding == SameUpper || padding == SameLower ? window.paddedToSame(sizes, padding == SameLower) : window;
}

Tensor convolveTransposed(const Arguments& a) {
  const Tensor x = a["X"];
  const Shape sizes = imageSizes(x);
  const int axes = static_cast<int>(sizes.size());
  ops::Window window = explicitWindow(a, imageSizes(a["W"]), axes);
  const Ints extra = ops::perAxis(sizesIn(a, "output_padding", Ints()), axes, 0, "output padding");
  const AutoPad padding = autoPadOf(a);
  // The whole result is computed, and then cut or grown, since either margin may be negative.
  std::vector<ops::Margin> margins;
  for (int axis = 0; axis < axes; ++axis) {
    int64_t before = std::exchange(window.padBefore[axis], 0);
    int64_t after = std::exchange(window.padAfter[axis], 0);
    if (a.has("output_shape") || padding == SameUpper || padding == SameLower) {
      const int64_t wanted = a.has("output_shape") ? ops::lastSizes(sizesIn(a, "output_shape"), axes)[axis]
                                                   : sizes[axis] * window.stride[axis];
      const int64_t surplus = (sizes[axis] - 1) * window.stride[axis] + window.reach(axis) + extra[axis] - wanted;
      before = std::max<int64_t>(padding == SameUpper ? surplus / 2 : surplus - surplus / 2, 0);
      after = surplus - before;
    }
    margins.push_back({-before, extra[axis] - after});
  }
  const Tensor result = ops::pad(ops::transposedConvolution(x, a["W"], {}, window, {}, a.integer("group", 1)), margins);
  return a.has("B") ? result + alongAxis(a["B"], 1, result.rank()) : result;
}

Tensor fusedConvolution(const Arguments& a) {
  const Tensor result = convolve(a, a["X"], a["W"], a.optionalTensor("B"));
  std::vector<double> alphas = a.numbers("activation_params", std::vector<double>());
  std::vector<double> betas(alphas.begin() + (alphas.empty() ? 0 : 1), alphas.end());
  const Tensor sum = a.has("Z") ? result + a["Z"] : result;
  return a.has("activation") ? takeActivation(a.text("activation"), alphas, betas)(sum) : sum;
}

ops::Pooling poolingOf(const Arguments& a) {
  const ops::Window window = windowOver(a, a["X"], a.ints("kernel_shape"));
  return {window.axes(), window, a.flag("ceil_mode", false)};
}

/// Where each image starts, in a row-major batch of images with these sizes.
Tensor imageStarts(const Tensor& x, const Shape& sizes) {
  Shape shape(x.rank(), 1);
  std::copy_n(x.shape().begin(), 2, shape.begin());
  return ops::positions(shape) * Tensor::integer(elementCount(sizes));
}

Tensors maxPool(const Arguments& a, const Usage& usage) {
  const Tensor x = isFloat(a["X"].dtype()) ? a["X"] : ops::cast(a["X"], DType::Float32);
  if (usage.outputs == 1) return {ops::cast(ops::maxPool(x, poolingOf(a)), a["X"].dtype())};
  const ops::Maxima maxima = ops::maxPoolWithIndices(x, poolingOf(a));
  const Shape sizes = imageSizes(x);
  Tensor indices = maxima.indices;
  if (a.flag("storage_order", false)) {
    Ints backwards(sizes.size());
    std::iota(backwards.rbegin(), backwards.rend(), 0);
    const Tensor columnMajor = ops::permute(ops::positions({sizes.rbegin(), sizes.rend()}), backwards);
    indices = ops::indexSelect(ops::flatten(columnMajor), 0, indices);
  }
  return {ops::cast(maxima.values, a["X"].dtype()), indices + imageStarts(x, sizes)};
}

Tensor maxUnpool(const Arguments& a) {
  const Tensor x = a["X"];
  Shape sizes = imageSizes(x);
  const ops::Window window = explicitWindow(a, a.ints("kernel_shape"), static_cast<int>(sizes.size()));
  for (int axis = 0; axis < window.axes(); ++axis) {
    sizes[axis] =
        (sizes[axis] - 1) * window.stride[axis] + window.kernel[axis] - window.padBefore[axis] - window.padAfter[axis];
  }
  const Shape shape = ops::withLastSizes(x.shape(), sizes);
  // The standard places the values in the shape above and then pads; ONNX Runtime places them in the given one.
  if (a.ints("output_shape", shape) != shape)
    unsupported("an output_shape that differs from the pooling's, on which runtimes disagree");
  return ops::reshape(ops::indexPut(ops::zeros({elementCount(shape)}, x.dtype()), {a["I"]}, x), shape);
}

Tensor columnsToImage(const Arguments& a) {
  const Shape sizes = sizesIn(a, "image_shape");
  const ops::Window window = explicitWindow(a, a.ints("block_shape"), static_cast<int>(sizes.size()));
  return ops::foldPatches(a["input"], window, window.placesIn(sizes), sizes);
}

}  // namespace

Tensor convolve(const Arguments& a, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return ops::convolution(x, weight, bias, windowOver(a, x, imageSizes(weight)), a.integer("group", 1));
}

void addWindowOps(OpTable& table) {
  table.add("Conv", "conv2d", "X W B",
            [](const Arguments& a) { return convolve(a, a["X"], a["W"], a.optionalTensor("B")); });
  table.add("ConvTranspose", "conv_transpose2d", "X W B", convolveTransposed);
  table.add("com.microsoft.FusedConv", "conv2d", "X W B Z", fusedConvolution);
  table.add("MaxPool", "max_pool2d", "X", maxPool);
  table.add("MaxUnpool", "max_unpool2d", "X I output_shape", maxUnpool);
  table.add("AveragePool", "avg_pool2d", "X", [](const Arguments& a) {
    return ops::averagePool(a["X"], poolingOf(a), a.flag("count_include_pad", false));
  });
  table.add("LpPool", "lp_pool2d", "X", [](const Arguments& a) {
    const double p = a.number("p", 2.0);
    return ops::pow(ops::averagePool(ops::pow(ops::abs(a["X"]), Tensor::number(p)), poolingOf(a), true, 1),
                    Tensor::number(1 / p));
  });
  table.add("GlobalAveragePool", "adaptive_avg_pool2d", "X",
            [](const Arguments& a) { return ops::mean(a["X"], imageAxes(a["X"]), true); });
  table.add("GlobalMaxPool", "adaptive_max_pool2d", "X",
            [](const Arguments& a) { return ops::amax(a["X"], imageAxes(a["X"]), true); });
  table.add("GlobalLpPool", "lp_pool2d", "X",
            [](const Arguments& a) { return ops::vectorNorm(a["X"], a.number("p", 2.0), imageAxes(a["X"]), true); });
  table.add("Col2Im", "col2im", "input image_shape block_shape", columnsToImage);
}

}  // namespace hookscope::onnx
