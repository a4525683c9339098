#include "core/tensor/map.h"

#include <algorithm>

#include "core/base/threads.h"
#include "core/tensor/copy.h"
#include "core/tensor/loop.h"

namespace hookscope {
namespace {

constexpr int kMostInputs = StridedLoop::kMostOperands - 1;
constexpr int64_t kBufferLength = 512;

const char* firstByte(const Tensor& tensor) {
  return static_cast<const char*>(tensor.storage()->data()) + tensor.offset() * bytesInMemory(tensor.dtype());
}

bool fills(const Tensor& input, const Shape& shape) {
  return input.shape() == shape && withoutRepeats(input).count() == input.count();
}

Ints resultStrides(const Shape& shape, const Tensors& inputs) {
  const auto model = std::ranges::find_if(inputs, [&](const Tensor& input) { return fills(input, shape); });
  if (model == inputs.end() || model->isContiguous()) return rowMajorStrides(shape);
  return denseStrides(shape, memoryOrder(model->strides()));
}

/// Hands out an input's elements side by side, through a buffer if they do not lie so.
class SpanReader {
 public:
  void open(const Tensor& input, int64_t step) {
    data_ = firstByte(input);
    dtype_ = input.dtype();
    step_ = step;
  }

  const void* read(int64_t offset, int64_t length) {
    const char* first = data_ + offset * bytesInMemory(dtype_);
    if (step_ == 1) return first;
    if (first != buffered_ || length > bufferedLength_) {
      copyRun(dtype_, first, step_, buffer_.data(), 1, length);
      buffered_ = first;
      bufferedLength_ = length;
    }
    return buffer_.data();
  }

 private:
  const char* data_ = nullptr;
  DType dtype_ = DType::Float32;
  int64_t step_ = 1;
  const char* buffered_ = nullptr;
  int64_t bufferedLength_ = 0;
  alignas(64) std::array<char, kBufferLength * sizeof(double)> buffer_;
};

StridedLoop loopOver(const Tensor& result, const Tensors& inputs) {
  std::vector<Ints> strides{result.strides()};
  for (const Tensor& input : inputs) strides.push_back(broadcastStrides(input, result.shape()));
  return {result.shape(), strides};
}

void fillResult(const Tensor& result, const Tensors& inputs, const StridedLoop& loop, const SpanKernel& kernel) {
  const StridedLoop::Offsets& steps = loop.steps();
  const int count = static_cast<int>(inputs.size());
  const bool direct = std::all_of(steps.begin(), steps.begin() + count + 1, [](int64_t step) { return step == 1; });
  const int64_t longest = direct ? kElementsPerTask : kBufferLength;
  char* out = const_cast<char*>(firstByte(result));
  const int width = bytesInMemory(result.dtype());
  parallelFor(loop.count(), kElementsPerTask, [&](int64_t begin, int64_t end) {
    std::array<SpanReader, kMostInputs> readers;
    for (int i = 0; i < count; ++i) readers[i].open(inputs[i], steps[i + 1]);
    loop.forEachRun(begin, end, [&](const StridedLoop::Offsets& first, int64_t length) {
      for (int64_t done = 0; done < length; done += longest) {
        const int64_t piece = std::min(longest, length - done);
        std::array<const void*, kMostInputs> spans{};
        for (int i = 0; i < count; ++i) spans[i] = readers[i].read(first[i + 1] + done * steps[i + 1], piece);
        kernel(out + (first[0] + done) * width, spans.data(), piece);
      }
    });
  });
}

}  // namespace

Tensor mapSpans(DType dtype, const Tensors& inputs, const SpanKernel& kernel) {
  Shape shape = inputs.front().shape();
  for (const Tensor& input : inputs) {
    if (input.shape() != shape) shape = broadcastShapes(shape, input.shape());
  }
  Tensor result = Tensor::empty(dtype, shape, resultStrides(shape, inputs));
  const StridedLoop loop = loopOver(result, inputs);

  // Reading a large input across its layout misses the cache at every element; a tiled copy does not.
  Tensors aligned;
  for (size_t i = 0; i < inputs.size() && result.count() > kElementsPerTask; ++i) {
    if (loop.steps()[i + 1] < 16 || !fills(inputs[i], shape)) continue;
    if (aligned.empty()) aligned = inputs;
    aligned[i] = Tensor::empty(inputs[i].dtype(), shape, result.strides());
    copyElements(inputs[i], aligned[i]);
  }
  if (aligned.empty()) {
    fillResult(result, inputs, loop, kernel);
  } else {
    fillResult(result, aligned, loopOver(result, aligned), kernel);
  }
  return result;
}

}  // namespace hookscope
