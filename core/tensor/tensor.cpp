#include "core/tensor/tensor.h"

#include <algorithm>

#include "core/base/cache.h"
#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/tensor/copy.h"

namespace hookscope {
namespace {

template <class Source>
Tensor fromVector(const std::vector<Source>& values, Shape shape, DType dtype) {
  if (elementCount(shape) != values.size()) fail("{} values do not fill shape {}", values.size(), toString(shape));
  const Tensor result = Tensor::empty(dtype, std::move(shape));
  visitElement(dtype, [&]<class T>(T) {
    std::ranges::transform(values, result.mutableData<T>(), [&](Source value) {
      return dtype == DType::Bool ? static_cast<T>(value != 0) : static_cast<T>(value);
    });
  });
  return result;
}

template <class T>
int64_t toInteger(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (!(value >= -0x1p63 && value < 0x1p63)) fail("an integer is needed here, not {}", value);
  }
  return static_cast<int64_t>(value);
}

bool fitsIn(size_t elements, const Shape& shape, const Ints& strides, int64_t offset) {
  int64_t last = offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    int64_t reach = 0;
    if (strides[axis] < 0 || __builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) ||
        __builtin_add_overflow(last, reach, &last)) {
      return false;
    }
  }
  return offset >= 0 && static_cast<size_t>(last) < elements;
}

}  // namespace

Storage::Storage(std::shared_ptr<const void> owner, const void* data, size_t bytes)
    : owner_(std::move(owner)), data_(data), bytes_(bytes), serial_(nextSerial()) {}

Storage::~Storage() {
  if (isWeight_) Cache::shared().dropOwner(serial_);
}

Tensor::Tensor(std::shared_ptr<const Storage> storage, DType dtype, Shape shape, Ints strides, int64_t offset)
    : dtype_(dtype) {
  const int64_t count = elementCount(shape);
  const size_t elements = storage->bytes() / bytesInMemory(dtype);
  if (strides.size() != shape.size() || (count > 0 && !fitsIn(elements, shape, strides, offset))) {
    fail("shape {} with strides {} at offset {} reaches outside its {} elements", toString(shape), toString(strides),
         offset, elements);
  }
  view_ = std::make_shared<const View>(
      View{std::move(storage), std::move(shape), std::move(strides), count > 0 ? offset : 0, count});
}

Tensor Tensor::empty(DType dtype, Shape shape) {
  Ints strides = rowMajorStrides(shape);
  return empty(dtype, std::move(shape), std::move(strides));
}

Tensor Tensor::empty(DType dtype, Shape shape, Ints strides) {
  const size_t bytes = elementCount(shape) * bytesInMemory(dtype);
  const std::shared_ptr<void> block = allocateBlock(bytes);
  return {std::make_shared<const Storage>(block, block.get(), bytes), dtype, std::move(shape), std::move(strides)};
}

Tensor Tensor::fromValues(const std::vector<double>& values, Shape shape, DType dtype) {
  return fromVector(values, std::move(shape), dtype);
}

Tensor Tensor::fromInts(const Ints& values, Shape shape, DType dtype) {
  return fromVector(values, std::move(shape), dtype);
}

Tensor Tensor::number(double value) { return fromValues({value}, {}, DType::Float64).asNumber(); }
Tensor Tensor::integer(int64_t value) { return fromInts({value}, {}).asNumber(); }
Tensor Tensor::boolean(bool value) { return fromInts({value ? 1 : 0}, {}, DType::Bool).asNumber(); }

int64_t Tensor::size(int64_t axis) const {
  const int index = normalizeAxis(axis, rank());
  return rank() == 0 ? 1 : shape()[index];
}

bool Tensor::isContiguous() const {
  int64_t expected = 1;
  for (int axis = rank(); axis-- > 0 && count() > 0;) {
    if (shape()[axis] != 1 && strides()[axis] != expected) return false;
    expected *= shape()[axis];
  }
  return true;
}

bool Tensor::isDense() const {
  if (isContiguous()) return true;
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape()[axis] != 1) axes.emplace_back(strides()[axis], shape()[axis]);
  }
  std::ranges::sort(axes);
  int64_t expected = 1;
  for (const auto& [stride, length] : axes) {
    if (stride != expected) return false;
    expected *= length;
  }
  return true;
}

bool Tensor::isSameAs(const Tensor& other) const {
  return view_ == other.view_ && dtype_ == other.dtype_ && slot_ == other.slot_;
}

Tensor Tensor::viewAs(Shape shape, Ints strides, int64_t offset) const {
  return {storage(), dtype_, std::move(shape), std::move(strides), offset};
}

Tensor Tensor::labelled(DType dtype) const {
  if (elementOf(dtype) != elementOf(dtype_)) fail("a {} tensor cannot be read as {}", nameOf(dtype_), nameOf(dtype));
  Tensor result = *this;
  result.dtype_ = dtype;
  return result;
}

Tensor Tensor::asNumber(bool isNumber) const {
  Tensor result = *this;
  result.isNumber_ = isNumber;
  return result;
}

Tensor Tensor::withSlot(uint32_t slot) const {
  Tensor result = *this;
  result.slot_ = slot;
  return result;
}

Tensor Tensor::contiguous() const {
  if (isContiguous()) return detached();
  const Tensor result = empty(dtype_, shape());
  copyElements(*this, result);
  return result;
}

int64_t Tensor::offsetOf(int64_t position) const {
  if (position < 0 || position >= count()) fail("element {} is outside shape {}", position, toString(shape()));
  int64_t result = 0;
  for (int axis = rank(); axis-- > 0;) {
    result += position % shape()[axis] * strides()[axis];
    position /= shape()[axis];
  }
  return result;
}

double Tensor::at(int64_t position) const {
  if (dtype_ == DType::UInt64) return static_cast<double>(static_cast<uint64_t>(integerAt(position)));
  return visitElement(dtype_, [&]<class T>(T) { return static_cast<double>(data<T>()[offsetOf(position)]); });
}

int64_t Tensor::integerAt(int64_t position) const {
  return visitElement(dtype_, [&]<class T>(T) { return toInteger(data<T>()[offsetOf(position)]); });
}

std::vector<double> Tensor::toValues() const {
  const Tensor flat = contiguous();
  if (dtype_ == DType::UInt64) {
    const auto* values = reinterpret_cast<const uint64_t*>(flat.data<int64_t>());
    return {values, values + count()};
  }
  return visitElement(dtype_,
                      [&]<class T>(T) { return std::vector<double>(flat.data<T>(), flat.data<T>() + count()); });
}

Ints Tensor::toInts() const {
  const Tensor flat = contiguous();
  Ints integers(count());
  visitElement(dtype_, [&]<class T>(T) {
    std::transform(flat.data<T>(), flat.data<T>() + count(), integers.begin(), toInteger<T>);
  });
  return integers;
}

double Tensor::item() const {
  if (count() != 1) fail("one number is needed here, not a tensor of shape {}", toString(shape()));
  return at(0);
}

}  // namespace hookscope
