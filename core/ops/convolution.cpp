#include "core/ops/convolution.h"

#include <algorithm>
#include <numeric>

#include "core/ops/autograd.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"
#include "core/ops/onednn.h"
#include "core/ops/patches.h"
#include "core/ops/reduce.h"
#include "core/ops/working_type.h"

namespace hookscope::ops {
namespace {

/// A convolution and its two gradients, none of them recorded. What oneDNN cannot take is a product of patches.
class Kernels {
 public:
  Kernels(onednn::Convolution problem, DType dtype)
      : problem_(std::move(problem)),
        dtype_(dtype),
        sizes_(lastSizes(problem_.input, problem_.window.axes())),
        places_(lastSizes(problem_.output, problem_.window.axes())) {}

  Tensor forward(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
    const Recording none(nullptr);
    if (suitsOneDnn() && isFasterAsRows()) return forwardByRows(asWorking(x, dtype_), weight, bias);
    if (suitsOneDnn()) return onednn::convolve(problem_, asWorking(x, dtype_), weight, bias);
    return addBias(reshape(matmul(groupedWeight(weight), groupedPatches(x)), problem_.output), bias);
  }

  Tensor inputGradient(const Tensor& grad, const Tensor& weight) const {
    const Recording none(nullptr);
    if (suitsOneDnn()) return onednn::inputGradient(problem_, asWorking(grad, dtype_), weight);
    const Tensor patches = matmul(transpose(groupedWeight(weight), -1, -2), groupedOutput(grad));
    return foldPatches(reshape(patches, {batch(), problem_.groups * patchSize(), elementCount(places_)}),
                       problem_.window, places_, sizes_);
  }

  Tensor weightGradient(const Tensor& grad, const Tensor& x) const {
    if (suitsOneDnn()) return onednn::weightGradient(problem_, asWorking(grad, dtype_), asWorking(x, dtype_));
    return reshape(sum(matmul(groupedOutput(grad), transpose(groupedPatches(x), -1, -2)), {0}), problem_.weight);
  }

  static Tensor addBias(const Tensor& images, const Tensor& bias) {
    if (!bias.defined()) return images;
    Shape shape(images.rank() - 1, 1);
    shape[0] = bias.count();
    return images + reshape(bias, shape);
  }

 private:
  bool suitsOneDnn() const {
    const Window& window = problem_.window;
    if (dtype_ != DType::Float32 || window.axes() > 3) return false;
    if (elementCount(problem_.input) == 0 || elementCount(problem_.output) == 0) return false;
    for (int axis = 0; axis < window.axes(); ++axis) {
      if (std::max(window.padBefore[axis], window.padAfter[axis]) >= window.reach(axis)) return false;
    }
    // oneDNN 2.6 writes past its scratch memory in a strided 1×1 kernel whose channels do not fill whole vectors.
    const bool isStridedPoint = elementCount(window.kernel) == 1 && std::ranges::max(window.stride) > 1;
    if (isStridedPoint && problem_.weight[1] % 16 != 0) return false;
    return window.placesIn(sizes_) == places_;
  }

  bool isFasterAsRows() const {
    constexpr int64_t kFewestChannels = 128;
    constexpr int64_t kMostPatchElements = 8 << 20;
    return onednn::isSlowOnWideWindows() && problem_.groups == 1 && elementCount(problem_.window.kernel) > 1 &&
           problem_.input[1] >= kFewestChannels && batch() * elementCount(places_) * patchSize() <= kMostPatchElements;
  }

  Tensor forwardByRows(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
    Ints channelsLast(weight.rank(), 1);
    std::iota(channelsLast.begin() + 1, channelsLast.end() - 1, 2);
    channelsLast[0] = 0;
    return onednn::multiplyByWeight(patchRows(x, problem_.window, places_), permute(weight, channelsLast), bias)
        .viewAs(problem_.output, channelsLastStrides(problem_.output), 0);
  }

  int64_t batch() const { return problem_.input[0]; }
  int64_t patchSize() const { return problem_.weight[1] * elementCount(problem_.window.kernel); }
  int64_t filtersPerGroup() const { return problem_.weight[0] / problem_.groups; }

  Tensor groupedWeight(const Tensor& weight) const {
    return reshape(weight, {problem_.groups, filtersPerGroup(), patchSize()});
  }
  Tensor groupedPatches(const Tensor& x) const {
    return reshape(unfoldPatches(x, problem_.window, places_),
                   {batch(), problem_.groups, patchSize(), elementCount(places_)});
  }
  Tensor groupedOutput(const Tensor& grad) const {
    return reshape(grad, {batch(), problem_.groups, filtersPerGroup(), elementCount(places_)});
  }

  onednn::Convolution problem_;
  DType dtype_;
  Shape sizes_;
  Shape places_;
};

/// The checked arguments of either kind of convolution, batched and in their working dtype.
struct Operands {
  Operands(const Tensor& input, const Tensor& filters, const Tensor& offsets, int64_t groups, bool isTransposed)
      : dtype(productType(input, filters)), lacksBatch(input.rank() == filters.rank() - 1) {
    if (!lacksBatch && input.rank() != filters.rank()) {
      fail("a weight of shape {} needs an input with {} or {} axes, not {}", toString(filters.shape()),
           filters.rank() - 1, filters.rank(), toString(input.shape()));
    }
    if (groups < 1 || groups > INT32_MAX || filters.size(0) % groups != 0) {
      fail("a weight of shape {} does not divide into {} groups", toString(filters.shape()), groups);
    }
    x = asWorking(lacksBatch ? unsqueeze(input, 0) : input, dtype);
    weight = asWorking(filters, dtype);
    bias = asWorking(offsets, dtype);
    int64_t inputChannels = weight.size(1) * groups;
    outputChannels = weight.size(0);
    if (isTransposed) std::swap(inputChannels, outputChannels);
    if (x.size(1) != inputChannels) {
      fail("a weight of shape {} needs {} input channels, but shape {} has {}", toString(weight.shape()), inputChannels,
           toString(input.shape()), x.size(1));
    }
    if (bias.defined() && bias.shape() != Shape{outputChannels}) {
      fail("the bias has shape {}, but there are {} output channels", toString(bias.shape()), outputChannels);
    }
  }

  Shape outputShape(const Shape& sizes) const {
    Shape shape = withLastSizes(x.shape(), sizes);
    shape[1] = outputChannels;
    return shape;
  }
  /// Only the weight's gradient needs the input, which is large.
  Tensor inputToKeep() const { return isRecording({weight}) ? x : Tensor(); }
  Tensor finish(const Tensor& result) const { return castUnrounded(lacksBatch ? squeeze(result, {0}) : result, dtype); }

  DType dtype;
  bool lacksBatch;
  int64_t outputChannels;
  Tensor x, weight, bias;
};

Tensor biasGradient(const Tensor& grad) {
  Ints axes{0};
  for (int axis = 2; axis < grad.rank(); ++axis) axes.push_back(axis);
  return sum(asWorking(grad), axes);
}

}  // namespace

Window windowOf(const Tensor& weight, Window window) {
  if (weight.rank() < 3) fail("a convolution's weight needs three axes or more, not {}", toString(weight.shape()));
  window.kernel = lastSizes(weight.shape(), weight.rank() - 2);
  return window.completed(weight.rank() - 2);
}

Tensor convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Window& window, int64_t groups) {
  const Window whole = windowOf(weight, window);
  const Operands in(x, weight, bias, groups, false);
  const Shape output = in.outputShape(whole.placesIn(lastSizes(x.shape(), whole.axes())));
  const Kernels kernels({in.x.shape(), weight.shape(), output, whole, groups}, in.x.dtype());
  const auto rule = [kernels, images = in.inputToKeep(), filters = in.weight](const Tensor& grad, const Needs& needs) {
    return Tensors{needs[0] ? kernels.inputGradient(grad, filters) : Tensor(),
                   needs[1] ? kernels.weightGradient(grad, images) : Tensor(),
                   needs[2] ? biasGradient(grad) : Tensor()};
  };
  return in.finish(recordGradient(kernels.forward(in.x, in.weight, in.bias), {in.x, in.weight, in.bias}, rule));
}

Tensor transposedConvolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Window& window,
                             const Ints& outputPadding, int64_t groups) {
  const Window whole = windowOf(weight, window);
  const Operands in(x, weight, bias, groups, true);
  const Ints extra = perAxis(outputPadding, whole.axes(), 0, "output padding");
  Shape sizes = lastSizes(x.shape(), whole.axes());
  for (int axis = 0; axis < whole.axes(); ++axis) {
    if (extra[axis] < 0 || extra[axis] >= std::max(whole.stride[axis], whole.dilation[axis])) {
      fail("the output padding {} must be smaller than the stride or the dilation", toString(extra));
    }
    sizes[axis] = (sizes[axis] - 1) * whole.stride[axis] + whole.reach(axis) + extra[axis] - whole.padBefore[axis] -
                  whole.padAfter[axis];
    if (sizes[axis] < 1) {
      fail("padding {} leaves nothing of an input of shape {}", toString(whole.padBefore), toString(x.shape()));
    }
  }
  // This is the input gradient of the convolution that leads from the result back to x.
  const Kernels kernels({in.outputShape(sizes), weight.shape(), in.x.shape(), whole, groups}, in.x.dtype());
  const auto rule = [kernels, images = in.inputToKeep(), filters = in.weight](const Tensor& grad, const Needs& needs) {
    return Tensors{needs[0] ? kernels.forward(grad, filters, {}) : Tensor(),
                   needs[1] ? kernels.weightGradient(images, grad) : Tensor()};
  };
  const Tensor result = recordGradient(kernels.inputGradient(in.x, in.weight), {in.x, in.weight}, rule);
  return in.finish(Kernels::addBias(result, in.bias));
}

}  // namespace hookscope::ops
