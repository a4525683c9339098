#include "core/ops/lstm.h"

#include <algorithm>

#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"
#include "core/ops/rearrange.h"
#include "core/ops/reduce.h"
#include "core/ops/row_multiplier.h"
#include "core/ops/vector_math.h"

namespace hookscope::ops {
namespace {

/// One run, and what its gradient needs of it. Everything is in the order of the iterations.
class Unrolled {
 public:
  Unrolled(const LstmSteps& lstm, bool keepsSteps)
      : lstm_(lstm),
        steps_(lstm.inputs.size(0)),
        batch_(lstm.inputs.size(1)),
        size_(lstm.hidden.size(1)),
        input_(offsetOf('i')),
        forget_(offsetOf('f')),
        candidate_(offsetOf('g')),
        output_(offsetOf('o')),
        keptSteps_(keepsSteps ? steps_ : 1),
        hiddens_(Tensor::empty(DType::Float32, {steps_ + 2, batch_, size_})),
        cells_(Tensor::empty(DType::Float32, {keptSteps_ + 1, batch_, size_})),
        squashed_(Tensor::empty(DType::Float32, {keptSteps_, batch_, size_})),
        gates_(Tensor::empty(DType::Float32, {keptSteps_, batch_, 4 * size_})) {}

  Tensor forward() {
    const Tensor inputs = std::exchange(lstm_.inputs, {}).contiguous();
    const RowMultiplier recall(transpose(lstm_.weight, 0, 1), lstm_.bias, batch_);
    std::copy_n(lstm_.hidden.contiguous().data<float>(), batch_ * size_, at(hiddens_, 0));
    std::copy_n(lstm_.cell.contiguous().data<float>(), batch_ * size_, at(cells_, 0));
    for (int64_t step = 0; step < steps_; ++step) {
      recall(at(hiddens_, step), at(gates_, step));
      const float* const given = at(inputs, lstm_.isReversed ? steps_ - 1 - step : step);
      for (int64_t row = 0; row < batch_; ++row) advance(step, row, given + row * 4 * size_);
    }
    std::copy_n(at(cells_, steps_), batch_ * size_, at(hiddens_, steps_ + 1));
    return narrow(hiddens_, 0, 1, steps_ + 1);
  }

  /// For the inputs, hidden, cell, weight and bias.
  Tensors backward(const Tensor& arriving, const Needs& needs) const {
    const Tensor grad = arriving.contiguous();
    const Tensor sums = Tensor::empty(DType::Float32, gates_.shape());
    const Tensor hidden = zeros({batch_, size_}, DType::Float32);
    const Tensor cell = Tensor::empty(DType::Float32, {batch_, size_});
    std::copy_n(at(grad, steps_), batch_ * size_, cell.mutableData<float>());
    const RowMultiplier handBack(lstm_.weight, {}, batch_);
    for (int64_t step = steps_; step-- > 0;) {
      for (int64_t row = 0; row < batch_; ++row) {
        retreat(step, row, at(grad, step, row), at(hidden, row), at(cell, row), at(sums, step, row));
      }
      handBack(at(sums, step), hidden.mutableData<float>());
    }
    const Tensor rows = reshape(sums, {-1, 4 * size_});
    return {lstm_.isReversed && needs[0] ? flip(sums, {0}) : sums, hidden, cell,
            needs[3] ? matmul(transpose(rows, 0, 1), reshape(narrow(hiddens_, 0, 0, steps_), {-1, size_})) : Tensor(),
            needs[4] ? sum(rows, {0}) : Tensor()};
  }

 private:
  int64_t offsetOf(char gate) const { return size_ * static_cast<int64_t>(lstm_.gateOrder.find(gate)); }

  /// A buffer with fewer steps than the run is used round and round.
  static float* at(const Tensor& buffer, int64_t step, int64_t row = 0) {
    const int64_t steps = buffer.shape()[0];
    return buffer.mutableData<float>() + step % steps * (buffer.count() / steps) + row * buffer.shape().back();
  }

  void advance(int64_t step, int64_t row, const float* given) {
    const int64_t size = size_;
    float* const gates = at(gates_, step, row);
    for (int64_t i = 0; i < 4 * size; ++i) gates[i] += given[i];
    for (const int64_t gate : {input_, forget_, output_}) spans::sigmoid(gates + gate, gates + gate, size);
    spans::tanh(gates + candidate_, gates + candidate_, size);
    const float* const before = at(cells_, step, row);
    float* const cell = at(cells_, step + 1, row);
    for (int64_t i = 0; i < size; ++i) {
      cell[i] = gates[forget_ + i] * before[i] + gates[input_ + i] * gates[candidate_ + i];
    }
    float* const squashed = at(squashed_, step, row);
    spans::tanh(cell, squashed, size);
    float* const hidden = at(hiddens_, step + 1, row);
    for (int64_t i = 0; i < size; ++i) hidden[i] = gates[output_ + i] * squashed[i];
  }

  /// From the gradients of one row's output and states, to those of its earlier cell state and its gates' sums.
  void retreat(int64_t step, int64_t row, const float* output, const float* hidden, float* cell, float* sums) const {
    const float* const gates = at(gates_, step, row);
    const float* const before = at(cells_, step, row);
    const float* const squashed = at(squashed_, step, row);
    const int64_t size = size_;
#pragma omp simd
    for (int64_t i = 0; i < size; ++i) {
      const float in = gates[input_ + i];
      const float forget = gates[forget_ + i];
      const float candidate = gates[candidate_ + i];
      const float out = gates[output_ + i];
      const float arrived = output[i] + hidden[i];
      const float total = cell[i] + arrived * out * (1 - squashed[i] * squashed[i]);
      sums[input_ + i] = total * candidate * (1 - in) * in;
      sums[forget_ + i] = total * before[i] * (1 - forget) * forget;
      sums[candidate_ + i] = total * in * (1 - candidate * candidate);
      sums[output_ + i] = arrived * squashed[i] * (1 - out) * out;
      cell[i] = total * forget;
    }
  }

  LstmSteps lstm_;
  int64_t steps_, batch_, size_;
  int64_t input_, forget_, candidate_, output_;
  int64_t keptSteps_;
  Tensor hiddens_;  ///< The first state, each later one, and then the last cell state.
  Tensor cells_;
  Tensor squashed_;
  Tensor gates_;
};

}  // namespace

Tensor LstmSteps::run() const {
  const Tensors sources{inputs, hidden, cell, weight, bias};
  const auto unrolled = std::make_shared<Unrolled>(*this, isRecording(sources));
  const Tensor result = [&] {
    const Recording none(nullptr);
    return unrolled->forward();
  }();
  return recordGradient(result, sources,
                        [unrolled](const Tensor& grad, const Needs& needs) { return unrolled->backward(grad, needs); });
}

}  // namespace hookscope::ops
