#include "core/tensor/copy.h"

#include <algorithm>
#include <cstring>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/tensor/loop.h"

namespace hookscope {
namespace {

constexpr int64_t kTile = 32;

template <class T>
void copyTyped(const T* __restrict from, int64_t fromStep, T* __restrict to, int64_t toStep, int64_t length) {
  if (toStep == 1 && fromStep == 1) {
    std::memcpy(to, from, length * sizeof(T));
  } else if (toStep == 1 && fromStep == 0) {
    std::fill_n(to, length, *from);
  } else {
    for (int64_t i = 0; i < length; ++i) to[i * toStep] = from[i * fromStep];
  }
}

void transposeFourByFour(const float* from, int64_t fromStride, float* to, int64_t toStride) {
  using Four = float __attribute__((vector_size(16)));
  // By memcpy, since neither side need be aligned.
  const auto row = [&](int i) {
    Four four;
    std::memcpy(&four, from + i * fromStride, sizeof four);
    return four;
  };
  const auto setColumn = [&](int i, Four four) { std::memcpy(to + i * toStride, &four, sizeof four); };
  const Four upperLeft = __builtin_shufflevector(row(0), row(1), 0, 4, 1, 5);
  const Four upperRight = __builtin_shufflevector(row(0), row(1), 2, 6, 3, 7);
  const Four lowerLeft = __builtin_shufflevector(row(2), row(3), 0, 4, 1, 5);
  const Four lowerRight = __builtin_shufflevector(row(2), row(3), 2, 6, 3, 7);
  setColumn(0, __builtin_shufflevector(upperLeft, lowerLeft, 0, 1, 4, 5));
  setColumn(1, __builtin_shufflevector(upperLeft, lowerLeft, 2, 3, 6, 7));
  setColumn(2, __builtin_shufflevector(upperRight, lowerRight, 0, 1, 4, 5));
  setColumn(3, __builtin_shufflevector(upperRight, lowerRight, 2, 3, 6, 7));
}

/// to[column][row] = from[row][column]
template <class T>
void transposeTile(const T* from, int64_t fromStride, T* to, int64_t toStride, int64_t rows, int64_t columns) {
  int64_t wholeRows = 0;
  int64_t wholeColumns = 0;
  if constexpr (std::is_same_v<T, float>) {
    wholeRows = rows / 4 * 4;
    wholeColumns = columns / 4 * 4;
    for (int64_t column = 0; column < wholeColumns; column += 4) {
      for (int64_t row = 0; row < wholeRows; row += 4) {
        transposeFourByFour(from + row * fromStride + column, fromStride, to + column * toStride + row, toStride);
      }
    }
  }
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = column < wholeColumns ? wholeRows : 0; row < rows; ++row) {
      to[column * toStride + row] = from[row * fromStride + column];
    }
  }
}

/// The target is contiguous along the loop's first axis, and the source along the axis `across`.
template <class T>
void copyTransposed(const T* from, T* to, const std::vector<StridedLoop::Axis>& axes, size_t across) {
  const StridedLoop::Axis& rows = axes[0];
  const StridedLoop::Axis& columns = axes[across];
  const int64_t rowTiles = (rows.size + kTile - 1) / kTile;
  const int64_t columnTiles = (columns.size + kTile - 1) / kTile;
  int64_t tiles = rowTiles * columnTiles;
  for (size_t axis = 1; axis < axes.size(); ++axis) tiles *= axis == across ? 1 : axes[axis].size;

  parallelFor(tiles, kElementsPerTask / (kTile * kTile), [&](int64_t begin, int64_t end) {
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t row = tile % rowTiles * kTile;
      const int64_t column = tile / rowTiles % columnTiles * kTile;
      T* target = to + column * columns.strides[0] + row;
      const T* source = from + row * rows.strides[1] + column;
      int64_t rest = tile / rowTiles / columnTiles;
      for (size_t axis = 1; axis < axes.size(); ++axis) {
        if (axis == across) continue;
        target += rest % axes[axis].size * axes[axis].strides[0];
        source += rest % axes[axis].size * axes[axis].strides[1];
        rest /= axes[axis].size;
      }
      transposeTile(source, rows.strides[1], target, columns.strides[0], std::min(kTile, rows.size - row),
                    std::min(kTile, columns.size - column));
    }
  });
}

}  // namespace

void copyRun(DType dtype, const void* from, int64_t fromStep, void* to, int64_t toStep, int64_t length) {
  visitElement(dtype, [&]<class T>(T) {
    copyTyped(static_cast<const T*>(from), fromStep, static_cast<T*>(to), toStep, length);
  });
}

void copyElements(const Tensor& from, const Tensor& to) {
  if (from.shape() != to.shape() || elementOf(from.dtype()) != elementOf(to.dtype())) {
    fail("{} {} cannot be copied into {} {}", nameOf(from.dtype()), toString(from.shape()), nameOf(to.dtype()),
         toString(to.shape()));
  }
  if (to.count() == 0) return;
  const StridedLoop loop(to.shape(), {to.strides(), from.strides()});
  const StridedLoop::Offsets& steps = loop.steps();
  const auto across = std::ranges::find_if(loop.axes(), [](const auto& axis) { return axis.strides[1] == 1; });
  visitElement(to.dtype(), [&]<class T>(T) {
    const T* source = from.data<T>();
    T* target = to.mutableData<T>();
    if (steps[0] == 1 && steps[1] > 1 && across != loop.axes().end()) {
      copyTransposed(source, target, loop.axes(), across - loop.axes().begin());
      return;
    }
    loop.forEachRunInParallel([&](const StridedLoop::Offsets& first, int64_t length) {
      copyTyped(source + first[1], steps[1], target + first[0], steps[0], length);
    });
  });
}

}  // namespace hookscope
