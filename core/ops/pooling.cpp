#include "core/ops/pooling.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/base/threads.h"
#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/working_type.h"

namespace hookscope::ops {
namespace {

/// The taps of one window along one axis that lie inside the input.
struct Span {
  int64_t first = 0;
  int64_t count = 1;
  int64_t paddedCount = 1;
};

struct Axis {
  int64_t size = 1;
  int64_t step = 1;
  std::vector<Span> spans{Span{}};
};

Axis slidingAxis(const Window& window, int axis, int64_t size, int64_t places) {
  Axis result{size, window.dilation[axis], {}};
  for (int64_t place = 0; place < places; ++place) {
    const int64_t start = place * window.stride[axis] - window.padBefore[axis];
    const auto tapsBefore = [&](int64_t end) {
      return std::clamp<int64_t>((end - start + result.step - 1) / result.step, 0, window.kernel[axis]);
    };
    result.spans.push_back({start + tapsBefore(0) * result.step, tapsBefore(size) - tapsBefore(0),
                            tapsBefore(size + window.padAfter[axis])});
  }
  return result;
}

Axis adaptiveAxis(int64_t size, int64_t places) {
  Axis result{size, 1, {}};
  for (int64_t place = 0; place < places; ++place) {
    const int64_t first = place * size / places;
    const int64_t count = ((place + 1) * size + places - 1) / places - first;
    result.spans.push_back({first, count, count});
  }
  return result;
}

/// One window. Its offsets lead to `lanes` neighbouring elements, which are pooled side by side.
struct Cell {
  int64_t input;     ///< Where its image starts.
  int64_t output;    ///< Where its results go.
  const Ints& taps;  ///< Row-major positions in the image.
  int64_t paddedCount;
};

/// The windows over a tensor. In a channels-last one the channels are lanes; otherwise each is an image.
class Grid {
 public:
  Grid(const Tensor& x, const Pooling& pooling) : Grid(x, pooling.axes) {
    const Window window = pooling.window.completed(pooling.axes);
    const Shape sizes = lastSizes(input_, pooling.axes);
    for (int axis = 0; axis < pooling.axes; ++axis) {
      if (std::max(window.padBefore[axis], window.padAfter[axis]) >= window.reach(axis)) {
        fail("the padding of a pool must be smaller than its kernel, {}", toString(window.kernel));
      }
    }
    const Shape places = window.placesIn(sizes, pooling.roundUp);
    output_ = withLastSizes(input_, places);
    for (int axis = 0; axis < pooling.axes; ++axis) axes_[axis] = slidingAxis(window, axis, sizes[axis], places[axis]);
  }

  Grid(const Tensor& x, const Shape& places) : Grid(x, static_cast<int>(places.size())) {
    const Shape sizes = lastSizes(input_, static_cast<int>(places.size()));
    output_ = withLastSizes(input_, places);
    if (elementCount(output_) == 0) return;
    for (size_t axis = 0; axis < places.size(); ++axis) axes_[axis] = adaptiveAxis(sizes[axis], places[axis]);
  }

  int64_t lanes() const { return lanes_; }
  Tensor arrange(const Tensor& x) const { return lanes_ > 1 ? toChannelsLast(x) : x.contiguous(); }
  Tensor emptyOutput(DType dtype) const { return Tensor::empty(dtype, output_, stridesOf(output_)); }
  Tensor zeroInput(DType dtype) const { return zeros(input_, dtype).viewAs(input_, stridesOf(input_), 0); }

  /// With `byImage`, one thread takes all the cells of an image, so they may add to shared elements.
  void forEachCell(bool byImage, const std::function<void(const Cell&)>& visit) const {
    const int64_t cells = elementCount(output_) / lanes_;
    if (cells == 0) return;
    const auto& [outer, middle, inner] = axes_;
    const int64_t perImage = outer.spans.size() * middle.spans.size() * inner.spans.size();
    const int64_t area = outer.size * middle.size * inner.size;
    const int64_t grain = byImage ? perImage * grainFor(area * lanes_) : grainFor(area * lanes_ / perImage);
    parallelFor(cells, grain, [&](int64_t begin, int64_t end) {
      Ints taps;
      for (int64_t cell = begin; cell < end; ++cell) {
        const int64_t row = cell % perImage / inner.spans.size();
        const Span& a = outer.spans[row / middle.spans.size()];
        const Span& b = middle.spans[row % middle.spans.size()];
        const Span& c = inner.spans[cell % inner.spans.size()];
        taps.clear();
        for (int64_t i = 0; i < a.count; ++i) {
          for (int64_t j = 0; j < b.count; ++j) {
            const int64_t line = (a.first + i * outer.step) * middle.size + b.first + j * middle.step;
            for (int64_t k = 0; k < c.count; ++k) taps.push_back(line * inner.size + c.first + k * inner.step);
          }
        }
        visit({cell / perImage * area * lanes_, cell * lanes_, taps, a.paddedCount * b.paddedCount * c.paddedCount});
      }
    });
  }

 private:
  Grid(const Tensor& x, int axes) : input_(x.shape()) {
    if (axes < 1 || axes > 3 || x.rank() <= axes || elementCount(lastSizes(input_, axes)) == 0) {
      fail("shape {} cannot be pooled over {} axes", toString(input_), axes);
    }
    if (x.rank() == axes + 2 && x.count() > 0 && isChannelsLast(x)) lanes_ = x.size(1);
  }
  Ints stridesOf(const Shape& shape) const { return lanes_ > 1 ? channelsLastStrides(shape) : rowMajorStrides(shape); }

  Shape input_;
  Shape output_;
  int64_t lanes_ = 1;
  std::array<Axis, 3> axes_;
};

template <class T>
void findMaxima(const Cell& cell, int64_t lanes, const T* in, T* __restrict best, int64_t* __restrict indices) {
  using Limits = std::numeric_limits<T>;
  std::fill_n(best, lanes, Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
  if (indices != nullptr) std::fill_n(indices, lanes, cell.taps.empty() ? 0 : cell.taps[0]);
  for (const int64_t tap : cell.taps) {
    const T* values = in + tap * lanes;
    const auto wins = [&](int64_t lane) { return (values[lane] > best[lane]) | isNanValue(values[lane]); };
    if (indices != nullptr) {
      for (int64_t lane = 0; lane < lanes; ++lane) indices[lane] += wins(lane) * (tap - indices[lane]);
    }
    for (int64_t lane = 0; lane < lanes; ++lane) best[lane] = wins(lane) ? values[lane] : best[lane];
  }
}

Tensor maximaGradient(const Grid& grid, const Tensor& indices, const Tensor& arriving) {
  const Tensor grad = grid.arrange(asWorking(arriving));
  Tensor result = grid.zeroInput(grad.dtype());
  visitFloat(grad.dtype(), [&]<class T>(T) {
    grid.forEachCell(true, [&](const Cell& cell) {
      if (cell.taps.empty()) return;
      const int64_t* winners = indices.data<int64_t>() + cell.output;
      const T* in = grad.data<T>() + cell.output;
      T* out = result.mutableData<T>() + cell.input;
      for (int64_t lane = 0; lane < grid.lanes(); ++lane) out[winners[lane] * grid.lanes() + lane] += in[lane];
    });
  });
  return result;
}

Maxima maximaOver(const Grid& grid, const Tensor& x, bool needsIndices) {
  if (x.dtype() == DType::Bool) fail("pooling needs numbers, not bool");
  const Tensor images = grid.arrange(x);
  const Tensor values = grid.emptyOutput(x.dtype());
  const Tensor indices = needsIndices || isRecording({x}) ? grid.emptyOutput(DType::Int64) : Tensor();
  visitWorking(x.dtype(), [&]<class T>(T) {
    grid.forEachCell(false, [&](const Cell& cell) {
      findMaxima(cell, grid.lanes(), images.data<T>() + cell.input, values.mutableData<T>() + cell.output,
                 indices.defined() ? indices.mutableData<int64_t>() + cell.output : nullptr);
    });
  });
  const auto rule = [grid, indices](const Tensor& grad, const Needs&) {
    return Tensors{maximaGradient(grid, indices, grad)};
  };
  return {recordGradient(values, {x}, rule), indices};
}

struct Divisor {
  bool countsPadding = false;
  std::optional<int64_t> fixed;

  int64_t of(const Cell& cell) const {
    return fixed.value_or(std::max<int64_t>(countsPadding ? cell.paddedCount : cell.taps.size(), 1));
  }
};

Tensor averageGradient(const Grid& grid, const Divisor& divisor, const Tensor& arriving) {
  const Tensor grad = grid.arrange(asWorking(arriving));
  const int64_t lanes = grid.lanes();
  Tensor result = grid.zeroInput(grad.dtype());
  visitFloat(grad.dtype(), [&]<class T>(T) {
    grid.forEachCell(true, [&](const Cell& cell) {
      const T* in = grad.data<T>() + cell.output;
      const T count = divisor.of(cell);
      for (const int64_t tap : cell.taps) {
        T* out = result.mutableData<T>() + cell.input + tap * lanes;
        for (int64_t lane = 0; lane < lanes; ++lane) out[lane] += in[lane] / count;
      }
    });
  });
  return result;
}

Tensor averagesOver(const Grid& grid, const Tensor& x, const Divisor& divisor) {
  if (x.dtype() == DType::Bool) fail("pooling needs numbers, not bool");
  const Tensor images = grid.arrange(x);
  const Tensor result = grid.emptyOutput(x.dtype());
  visitWorking(x.dtype(), [&]<class T>(T) {
    grid.forEachCell(false, [&](const Cell& cell) {
      // A global pool sums many thousands of values, more than float32 adds up well.
      using Sum = std::conditional_t<std::is_integral_v<T>, T, double>;
      const int64_t lanes = grid.lanes();
      thread_local std::vector<Sum> buffer;
      buffer.assign(lanes, 0);
      Sum* sums = buffer.data();
      for (const int64_t tap : cell.taps) {
        const T* in = images.data<T>() + cell.input + tap * lanes;
        for (int64_t lane = 0; lane < lanes; ++lane) sums[lane] += in[lane];
      }
      T* out = result.mutableData<T>() + cell.output;
      const T count = divisor.of(cell);
      for (int64_t lane = 0; lane < lanes; ++lane) out[lane] = static_cast<T>(sums[lane]) / count;
    });
  });
  return recordGradient(result, {x}, [grid, divisor](const Tensor& grad, const Needs&) {
    return Tensors{averageGradient(grid, divisor, grad)};
  });
}

}  // namespace

Tensor maxPool(const Tensor& x, const Pooling& pooling) { return maximaOver(Grid(x, pooling), x, false).values; }

Maxima maxPoolWithIndices(const Tensor& x, const Pooling& pooling) { return maximaOver(Grid(x, pooling), x, true); }

Tensor averagePool(const Tensor& x, const Pooling& pooling, bool countsPadding, std::optional<int64_t> divisor) {
  if (divisor == 0) fail("the divisor of an average must not be 0");
  return averagesOver(Grid(x, pooling), x, {countsPadding, divisor});
}

Maxima adaptiveMaxPool(const Tensor& x, const Shape& sizes) { return maximaOver(Grid(x, sizes), x, true); }

Tensor adaptiveAveragePool(const Tensor& x, const Shape& sizes) { return averagesOver(Grid(x, sizes), x, {}); }

Tensor maxUnpool(const Tensor& x, const Tensor& indices, const Shape& sizes) {
  if (indices.shape() != x.shape()) {
    fail("the indices have shape {}, but the values {}", toString(indices.shape()), toString(x.shape()));
  }
  const Shape shape = withLastSizes(x.shape(), sizes);
  const int64_t images = elementCount({shape.begin(), shape.end() - sizes.size()});
  const Shape rows{images, elementCount(lastSizes(x.shape(), static_cast<int>(sizes.size())))};
  const Tensor blank = zeros({images, elementCount(sizes)}, x.dtype());
  return reshape(indexPut(blank, {positions({images, 1}), reshape(indices, rows)}, reshape(x, rows)), shape);
}

}  // namespace hookscope::ops
