#include "core/ops/patches.h"

#include <algorithm>
#include <span>

#include "core/base/threads.h"
#include "core/ops/autograd.h"
#include "core/ops/layout.h"
#include "core/ops/working_type.h"

namespace hookscope::ops {
namespace {

constexpr int64_t kPadding = -1;

/// For each tap and then each place, the row-major position that it reads within one channel.
Ints patchSources(const Window& window, const Shape& places, const Shape& sizes) {
  Ints sources{0};
  int64_t placeCount = 1;
  for (int axis = 0; axis < window.axes(); ++axis) {
    Ints deeper;
    deeper.reserve(elementCount({static_cast<int64_t>(sources.size()), window.kernel[axis], places[axis]}));
    for (size_t start = 0; start < sources.size(); start += placeCount) {
      for (int64_t tap = 0; tap < window.kernel[axis]; ++tap) {
        for (const int64_t outer : std::span(sources).subspan(start, placeCount)) {
          for (int64_t place = 0; place < places[axis]; ++place) {
            const int64_t at = place * window.stride[axis] + tap * window.dilation[axis] - window.padBefore[axis];
            deeper.push_back(outer == kPadding || at < 0 || at >= sizes[axis] ? kPadding : outer * sizes[axis] + at);
          }
        }
      }
    }
    sources = std::move(deeper);
    placeCount *= places[axis];
  }
  return sources;
}

void checkShuffle(const Tensor& x, int64_t factor) {
  if (x.rank() < 3 || factor < 1 || factor > INT32_MAX) {
    fail("a pixel shuffle needs three axes and a positive factor, not {} and {}", toString(x.shape()), factor);
  }
}

int64_t imageCount(const Tensor& x) { return elementCount({x.shape().begin(), x.shape().end() - 3}); }

}  // namespace

Tensor unfoldPatches(const Tensor& x, const Window& window, const Shape& places) {
  if (x.rank() != window.axes() + 2) fail("shape {} is no batch of {}-d images", toString(x.shape()), window.axes());
  const Shape sizes = lastSizes(x.shape(), window.axes());
  const Tensor result =
      Tensor::empty(x.dtype(), {x.size(0), x.size(1) * elementCount(window.kernel), elementCount(places)});
  const Ints sources = patchSources(window, places, sizes);
  const Tensor images = x.contiguous();
  visitElement(x.dtype(), [&]<class T>(T) {
    parallelFor(x.size(0) * x.size(1), grainFor(sources.size()), [&](int64_t begin, int64_t end) {
      for (int64_t plane = begin; plane < end; ++plane) {
        const T* in = images.data<T>() + plane * elementCount(sizes);
        std::ranges::transform(sources, result.mutableData<T>() + plane * sources.size(),
                               [in](int64_t source) { return source == kPadding ? T{} : in[source]; });
      }
    });
  });
  return recordGradient(result, {x}, [window, places, sizes](const Tensor& grad, const Needs&) {
    return Tensors{foldPatches(grad, window, places, sizes)};
  });
}

Tensor foldPatches(const Tensor& patches, const Window& window, const Shape& places, const Shape& sizes) {
  const int64_t taps = elementCount(window.kernel);
  if (patches.rank() != 3 || patches.size(1) % taps != 0 || patches.size(2) != elementCount(places)) {
    fail("shape {} does not hold patches of {} at {} places", toString(patches.shape()), toString(window.kernel),
         toString(places));
  }
  Shape shape{patches.size(0), patches.size(1) / taps};
  shape.insert(shape.end(), sizes.begin(), sizes.end());
  const Tensor result = Tensor::empty(patches.dtype(), shape);
  const Ints sources = patchSources(window, places, sizes);
  const Tensor columns = patches.contiguous();
  const int64_t area = elementCount(sizes);
  visitElement(patches.dtype(), [&]<class T>(T) {
    parallelFor(shape[0] * shape[1], grainFor(sources.size()), [&](int64_t begin, int64_t end) {
      const T* in = columns.data<T>() + begin * sources.size();
      for (int64_t plane = begin; plane < end; ++plane) {
        T* out = result.mutableData<T>() + plane * area;
        std::fill_n(out, area, T{});
        for (const int64_t source : sources) {
          if (source != kPadding) out[source] = std::is_same_v<T, uint8_t> ? out[source] || *in : out[source] + *in;
          ++in;
        }
      }
    });
  });
  return recordGradient(result, {patches}, [window, places](const Tensor& grad, const Needs&) {
    return Tensors{unfoldPatches(grad, window, places)};
  });
}

Tensor patchRows(const Tensor& x, const Window& window, const Shape& places) {
  const Shape sizes = lastSizes(x.shape(), window.axes());
  const Ints sources = patchSources(window, places, sizes);
  const Tensor images = toChannelsLast(x);
  const int64_t channels = x.size(1);
  const int64_t placeCount = elementCount(places);
  const int64_t imageSize = elementCount(sizes) * channels;
  Tensor result = Tensor::empty(x.dtype(), {x.size(0) * placeCount, elementCount(window.kernel) * channels});
  parallelFor(result.size(0), grainFor(result.size(1)), [&](int64_t begin, int64_t end) {
    float* out = result.mutableData<float>() + begin * result.size(1);
    for (int64_t row = begin; row < end; ++row) {
      const float* image = images.data<float>() + row / placeCount * imageSize;
      for (size_t i = row % placeCount; i < sources.size(); i += placeCount) {
        out = sources[i] == kPadding ? std::fill_n(out, channels, 0.0F)
                                     : std::copy_n(image + sources[i] * channels, channels, out);
      }
    }
  });
  return result;
}

Tensor pixelShuffle(const Tensor& x, int64_t factor, BlockOrder order) {
  checkShuffle(x, factor);
  if (x.size(-3) % (factor * factor) != 0) {
    fail("the channels of shape {} do not divide by {}²", toString(x.shape()), factor);
  }
  const int64_t channels = x.size(-3) / (factor * factor);
  const int64_t height = x.size(-2);
  const int64_t width = x.size(-1);
  const Tensor blocks =
      order == BlockOrder::ChannelFirst
          ? permute(reshape(x, {imageCount(x), channels, factor, factor, height, width}), {0, 1, 4, 2, 5, 3})
          : permute(reshape(x, {imageCount(x), factor, factor, channels, height, width}), {0, 3, 4, 1, 5, 2});
  return reshape(blocks, withLastSizes(x.shape(), {channels, height * factor, width * factor}));
}

Tensor pixelUnshuffle(const Tensor& x, int64_t factor, BlockOrder order) {
  checkShuffle(x, factor);
  if (x.size(-2) % factor != 0 || x.size(-1) % factor != 0) {
    fail("the height and width of shape {} do not divide by {}", toString(x.shape()), factor);
  }
  const int64_t height = x.size(-2) / factor;
  const int64_t width = x.size(-1) / factor;
  const Tensor blocks = permute(reshape(x, {imageCount(x), x.size(-3), height, factor, width, factor}),
                                order == BlockOrder::ChannelFirst ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4});
  return reshape(blocks, withLastSizes(x.shape(), {x.size(-3) * factor * factor, height, width}));
}

Tensor channelShuffle(const Tensor& x, int64_t groups) {
  if (x.rank() < 3 || groups < 1 || x.size(1) % groups != 0) {
    fail("the channels of shape {} do not divide into {} groups", toString(x.shape()), groups);
  }
  Shape split = x.shape();
  split[1] /= groups;
  split.insert(split.begin() + 1, groups);
  return reshape(transpose(reshape(x, split), 1, 2), x.shape());
}

}  // namespace hookscope::ops
