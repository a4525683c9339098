#include "core/ops/matmul.h"

#include <algorithm>

#include "core/base/threads.h"
#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/layout.h"
#include "core/ops/onednn.h"
#include "core/ops/row_multiplier.h"
#include "core/ops/working_type.h"
#include "core/tensor/copy.h"

namespace hookscope::ops {
namespace {

/// With fewer rows the time goes into reading the weight, and packing it gains nothing.
constexpr int64_t kFewestRowsToPack = 4;

Shape batchOf(const Tensor& x) { return {x.shape().begin(), x.shape().end() - 2}; }

Tensor flipped(const Tensor& x) { return transpose(x, -1, -2); }

/// All the matrices of a batch, one under the other.
Tensor stackedRows(const Tensor& x) {
  return reshape(x, {elementCount({x.shape().begin(), x.shape().end() - 1}), x.size(-1)});
}

/// True if GEMM can read each matrix as lines that run along the axis `inner`.
bool hasLinesAlong(const Tensor& x, int inner, int outer) {
  const int64_t* strides = x.strides().data() + x.rank();
  return (x.size(inner) == 1 || strides[inner] == 1) && (x.size(outer) == 1 || strides[outer] >= x.size(inner));
}
bool hasRows(const Tensor& x) { return hasLinesAlong(x, -1, -2); }
bool hasColumns(const Tensor& x) { return hasLinesAlong(x, -2, -1); }

/// The matrices of an operand, broadcast over a batch and without a copy where the strides allow it.
class Matrices {
 public:
  Matrices(const Tensor& x, Shape batch) {
    batch.insert(batch.end(), {x.size(-2), x.size(-1)});
    const bool isReadable = hasRows(x) || (x.dtype() == DType::Float32 && hasColumns(x));
    all_ = expand(isReadable ? x : x.contiguous(), batch);
    isTransposed_ = !hasRows(all_);
    const int outer = isTransposed_ ? -1 : -2;
    pitch_ = all_.size(outer) == 1 ? all_.size(-3 - outer) : all_.strides()[all_.rank() + outer];
  }

  template <class T>
  const T* start(int64_t index) const {
    const T* data = all_.data<T>();
    for (int axis = all_.rank() - 2; axis-- > 0; index /= all_.size(axis)) {
      data += index % all_.size(axis) * all_.strides()[axis];
    }
    return data;
  }
  int64_t pitch() const { return pitch_; }
  onednn::Matrix operator[](int64_t index) const { return {start<float>(index), pitch_, isTransposed_}; }

 private:
  Tensor all_;
  bool isTransposed_;
  int64_t pitch_;
};

/// For float64 and integers, which oneDNN lacks. Adds to `out`.
template <class T>
void multiplyPlainly(const Matrices& a, const Matrices& b, int64_t depth, const Tensor& out) {
  const int64_t rows = out.size(-2);
  const int64_t columns = out.size(-1);
  parallelFor(out.count() / columns, grainFor(columns * depth), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* left = a.start<T>(row / rows) + row % rows * a.pitch();
      const T* right = b.start<T>(row / rows);
      T* sums = out.mutableData<T>() + row * columns;
      for (int64_t k = 0; k < depth; ++k, right += b.pitch()) {
        const T factor = left[k];
        for (int64_t column = 0; column < columns; ++column) sums[column] += factor * right[column];
      }
    }
  });
}

/// A large weight, such as a vocabulary's, is packed band by band, so that it is never in memory twice.
Tensor multiplyInBands(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  constexpr int64_t kMostElementsAtOnce = int64_t{1} << 24;
  constexpr int64_t kElementsPerBand = int64_t{1} << 21;
  constexpr int64_t kColumnsPerPanel = 64;
  if (weight.count() <= kMostElementsAtOnce) return onednn::multiplyByWeight(x, weight, bias);
  const int64_t columns = weight.size(0);
  const int64_t width = (kElementsPerBand / weight.size(1) / kColumnsPerPanel + 1) * kColumnsPerPanel;
  Tensor out = Tensor::empty(DType::Float32, {x.size(0), columns});
  for (int64_t first = 0; first < columns; first += width) {
    const auto band = [&](const Tensor& whole, int axis) {
      return whole.defined() ? slice(whole, axis, first, first + width) : whole;
    };
    copyElements(onednn::multiplyByWeight(x, band(weight, 0), band(bias, 0)), band(out, 1));
  }
  return out;
}

/// Both have two axes or more and one working dtype. The bias is undefined or has one value a column.
Tensor product(const Tensor& a, const Tensor& b, const Tensor& bias, bool mayPack) {
  const Recording none(nullptr);
  const int64_t rows = a.size(-2);
  const int64_t depth = a.size(-1);
  const int64_t columns = b.size(-1);
  const Shape batch = broadcastShapes(batchOf(a), batchOf(b));
  Shape shape = batch;
  shape.insert(shape.end(), {rows, columns});
  if (a.rank() > 2 && b.rank() == 2) return reshape(product(stackedRows(a), b, bias, mayPack), shape);

  const bool usesGemm = a.dtype() == DType::Float32 && a.count() > 0 && b.count() > 0;
  if (usesGemm && mayPack && shape.size() == 2 && rows >= kFewestRowsToPack && b.storage()->isWeight()) {
    return multiplyInBands(a, flipped(b), bias);
  }
  Tensor out = Tensor::empty(a.dtype(), shape);
  if (usesGemm && shape.size() == 2 && RowMultiplier::isQuickFor(b, rows)) {
    RowMultiplier(b, bias, rows)(a.contiguous().data<float>(), out.mutableData<float>());
    return out;
  }
  if (bias.defined() || !usesGemm) copyElements(expand(bias.defined() ? bias : zeros({}, a.dtype()), shape), out);
  if (out.count() == 0 || depth == 0) return out;

  const Matrices left(a, batch);
  const Matrices right(b, batch);
  if (usesGemm) {
    // A lone product runs outside any parallel region, and oneDNN divides it among the threads.
    parallelFor(elementCount(batch), grainFor(rows * columns * depth / 16), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        onednn::multiply(left[i], right[i], out.mutableData<float>() + i * rows * columns, rows, columns, depth,
                         bias.defined());
      }
    });
  } else if (isFloat(a.dtype())) {
    multiplyPlainly<double>(left, right, depth, out);
  } else {
    multiplyPlainly<uint64_t>(left, right, depth, out);  // Unsigned, so that an overflow wraps.
  }
  return out;
}

/// For one matrix under a batch, the product also sums over the batch.
Tensor rightGradient(const Tensor& a, const Tensor& grad, bool isOneMatrix, bool byRows) {
  const Tensor left = isOneMatrix ? stackedRows(a) : a;
  const Tensor right = isOneMatrix ? stackedRows(grad) : grad;
  return byRows ? product(flipped(left), right, {}, false) : flipped(product(flipped(right), left, {}, false));
}

Tensor recordedProduct(const Tensor& a, const Tensor& b, const Tensor& bias) {
  // Only the gradient of b needs a, which under a frozen weight need not stay alive.
  const auto rule = [kept = isRecording({b}) ? a : Tensor(), b](const Tensor& arriving, const Needs& needs) {
    const Tensor grad = asWorking(arriving, b.dtype());
    return Tensors{needs[0] ? product(grad, flipped(b), {}, false) : Tensor(),
                   needs[1] ? rightGradient(kept, grad, b.rank() == 2, hasRows(b)) : Tensor(), grad};
  };
  return recordGradient(product(a, b, bias, true), {a, b, bias}, rule);
}

void checkFactors(const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    fail("shapes {} and {} cannot be multiplied: each needs an axis", toString(a.shape()), toString(b.shape()));
  }
  const int64_t rows = b.size(b.rank() == 1 ? 0 : -2);
  if (a.size(-1) != rows) {
    fail("shapes {} and {} cannot be multiplied: {} columns meet {} rows", toString(a.shape()), toString(b.shape()),
         a.size(-1), rows);
  }
}

Tensor scaled(const Tensor& x, double factor) {
  if (factor == 1) return x;
  return isFloat(x.dtype()) ? x * factor : x * Tensor::integer(static_cast<int64_t>(factor));
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) { return matmulAdd(a, b, {}); }

Tensor matmulAdd(const Tensor& a, const Tensor& b, const Tensor& addend, double alpha, double beta) {
  checkFactors(a, b);
  const DType dtype = productType(a, b);
  const Tensor left = asWorking(a.rank() == 1 ? unsqueeze(a, 0) : a, dtype);
  const Tensor right = asWorking(b.rank() == 1 ? unsqueeze(b, 1) : b, dtype);
  Tensor term = asWorking(addend, dtype);
  if (term.defined()) {
    term = beta == 0 ? where(Tensor::boolean(false), term, zeros({}, term.dtype())) : scaled(term, beta);
  }
  const bool fuses = term.defined() && alpha == 1 && b.rank() > 1 && term.shape() == Shape{b.size(-1)};

  Tensor result = scaled(recordedProduct(left, right, fuses ? term : Tensor()), alpha);
  if (a.rank() == 1) result = squeeze(result, {-2});
  if (b.rank() == 1) result = squeeze(result, {-1});
  if (term.defined() && !fuses) {
    if (broadcastShapes(term.shape(), result.shape()) != result.shape()) {
      fail("shape {} cannot be added to a product of shape {}", toString(term.shape()), toString(result.shape()));
    }
    result = result + term;
  }
  return castUnrounded(result, dtype);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (x.rank() == 0 || weight.rank() == 0 || weight.rank() > 2 || x.size(-1) != weight.size(-1)) {
    fail("an input of shape {} does not fit a weight of shape {}: their last sizes must be equal", toString(x.shape()),
         toString(weight.shape()));
  }
  return matmulAdd(x, weight.rank() == 2 ? flipped(weight) : weight, bias);
}

}  // namespace hookscope::ops
