#include "core/base/error.h"
#include "core/formats/common_ops.h"
#include "core/formats/pt2/aten_network.h"
#include "core/ops/convolution.h"
#include "core/ops/layout.h"
#include "core/ops/patches.h"

namespace hookscope::pt2 {
namespace {

ops::Window unpaddedWindow(const Arguments& a) {
  return {.kernel = a.ints("kernel_size", Ints{}),
          .stride = a.ints("stride", Ints{}),
          .dilation = a.ints("dilation", Ints{})};
}

ops::Window paddedWindow(const Arguments& a) {
  ops::Window window = unpaddedWindow(a);
  window.padBefore = window.padAfter = a.ints("padding", Ints{});
  return window;
}

Tensor convolveWith(const Arguments& a, const ops::Window& window) {
  return ops::convolution(a["input"], a["weight"], a.optionalTensor("bias"), window, a.integer("groups", 1));
}

Tensor convolveTransposed(const Arguments& a) {
  return ops::transposedConvolution(a["input"], a["weight"], a.optionalTensor("bias"), paddedWindow(a),
                                    a.ints("output_padding", Ints{}), a.integer("groups", 1));
}

Tensor convolve(const Arguments& a) {
  return a.flag("transposed", false) ? convolveTransposed(a) : convolveWith(a, paddedWindow(a));
}

Tensor convolveWithNamedPadding(const Arguments& a) {
  const ops::Window window = ops::windowOf(a["weight"], unpaddedWindow(a));
  const std::string padding = a.text("padding", "valid");
  if (padding == "valid") return convolveWith(a, window);
  if (padding != "same") fail(R"(the padding must be "valid" or "same", not "{}")", padding);
  return convolveWith(a, window.paddedToSame(ops::lastSizes(a["input"].shape(), window.axes())));
}

/// The input is [time, batch, channels], and the weight [kernel, input channels, output channels].
Tensor convolveTimeFirst(const Arguments& a) {
  const Ints padding{a.integer("pad", 0)};
  const Tensor result = ops::convolution(ops::permute(a["self"], {1, 2, 0}), ops::permute(a["weight"], {2, 1, 0}),
                                         a["bias"], {.padBefore = padding, .padAfter = padding});
  return ops::permute(result, {2, 0, 1});
}

/// Runs `op`, which needs a batch of `rank` axes, on a tensor that may lack the batch axis.
template <class Batched>
Tensor withBatch(const Tensor& x, int rank, const Batched& op) {
  return x.rank() == rank - 1 ? ops::squeeze(op(ops::unsqueeze(x, 0)), {0}) : op(x);
}

Tensor im2col(const Arguments& a) {
  const ops::Window window = paddedWindow(a).completed(2);
  return withBatch(a["self"], 4, [&](const Tensor& x) {
    return ops::unfoldPatches(x, window, window.placesIn(ops::lastSizes(x.shape(), 2)));
  });
}

Tensor col2im(const Arguments& a) {
  const ops::Window window = paddedWindow(a).completed(2);
  const Shape sizes = ops::perAxis(sizesIn(a, "output_size"), 2, 0, "output size");
  return withBatch(a["self"], 3,
                   [&](const Tensor& x) { return ops::foldPatches(x, window, window.placesIn(sizes), sizes); });
}

}  // namespace

void addConvolutions(AtenTable& table) {
  table.add({"conv1d", "conv2d", "conv3d", "convolution", "_convolution"}, convolve);
  table.add({"conv1d.padding", "conv2d.padding", "conv3d.padding", "_convolution_mode"}, convolveWithNamedPadding);
  table.add({"conv_transpose1d", "conv_transpose2d", "conv_transpose3d"}, convolveTransposed);
  table.add("conv_tbc", convolveTimeFirst);
  table.add("im2col", im2col);
  table.add("col2im", col2im);
}

}  // namespace hookscope::pt2
