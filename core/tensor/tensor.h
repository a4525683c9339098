#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace hookscope {

/// Elements that one or more tensors look at.
class Storage {
 public:
  Storage(std::shared_ptr<const void> owner, const void* data, size_t bytes);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  const void* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  uint64_t serial() const { return serial_; }

  /// A weight outlives the run, so what is made from it (packed, rounded) is worth keeping in the Cache,
  /// under its serial. Those entries go when it does.
  bool isWeight() const { return isWeight_; }
  void markAsWeight() const { isWeight_ = true; }

 private:
  std::shared_ptr<const void> owner_;
  const void* data_;
  size_t bytes_;
  uint64_t serial_;
  mutable std::atomic<bool> isWeight_{false};
};

/// An immutable strided view of shared storage; cheap to copy. Strides count elements and are never negative.
/// The methods here record no gradient: the functions in core/ops do.
class Tensor {
 public:
  /// No tensor, as for an absent bias.
  Tensor() = default;
  /// A view that reaches outside the storage is an Error.
  Tensor(std::shared_ptr<const Storage> storage, DType dtype, Shape shape, Ints strides, int64_t offset = 0);

  /// Uninitialised and row-major, or dense in the given strides. Its maker fills it through mutableData().
  static Tensor empty(DType dtype, Shape shape);
  static Tensor empty(DType dtype, Shape shape, Ints strides);
  /// The values are not rounded to a 16-bit dtype.
  static Tensor fromValues(const std::vector<double>& values, Shape shape, DType dtype = DType::Float32);
  static Tensor fromInts(const Ints& values, Shape shape, DType dtype = DType::Int64);
  /// Python numbers: 0-d, exact, and never the cause of a wider dtype within their kind.
  static Tensor number(double value);
  static Tensor integer(int64_t value);
  static Tensor boolean(bool value);

  bool defined() const { return view_ != nullptr; }
  DType dtype() const { return dtype_; }
  bool isNumber() const { return isNumber_; }
  const Shape& shape() const { return view_->shape; }
  const Ints& strides() const { return view_->strides; }
  int64_t offset() const { return view_->offset; }
  int rank() const { return static_cast<int>(view_->shape.size()); }
  /// A negative axis counts from the end.
  int64_t size(int64_t axis) const;
  int64_t count() const { return view_->count; }
  const std::shared_ptr<const Storage>& storage() const { return view_->storage; }

  /// Row-major without gaps.
  bool isContiguous() const;
  /// Without gaps or overlap in some order of the axes, as a transpose or a channels-last image is.
  bool isDense() const;
  /// The same view of the same storage, with the same dtype and place on the tape.
  bool isSameAs(const Tensor& other) const;

  /// The first element, as the type that elementOf(dtype()) names.
  template <class T>
  const T* data() const {
    return static_cast<const T*>(view_->storage->data()) + view_->offset;
  }
  /// Only for a tensor that nobody else has seen yet.
  template <class T>
  T* mutableData() const {
    return const_cast<T*>(data<T>());
  }

  /// Another view of the same storage.
  Tensor viewAs(Shape shape, Ints strides, int64_t offset) const;
  /// The same elements under another dtype that is held alike. Nothing is rounded.
  Tensor labelled(DType dtype) const;
  Tensor asNumber(bool isNumber = true) const;
  /// Itself if it is row-major, else a copy that is.
  Tensor contiguous() const;

  /// One element by its row-major position, and all of them in that order: for small tensors and for display.
  double at(int64_t position) const;
  int64_t integerAt(int64_t position) const;
  std::vector<double> toValues() const;
  Ints toInts() const;
  /// The only element; more or fewer is an Error.
  double item() const;

  /// Its entry on the gradient tape, or 0 when no gradient flows through it.
  uint32_t slot() const { return slot_; }
  Tensor withSlot(uint32_t slot) const;
  Tensor detached() const { return withSlot(0); }

 private:
  struct View {
    std::shared_ptr<const Storage> storage;
    Shape shape;
    Ints strides;
    int64_t offset;
    int64_t count;
  };
  int64_t offsetOf(int64_t position) const;

  std::shared_ptr<const View> view_;
  DType dtype_ = DType::Float32;
  bool isNumber_ = false;
  uint32_t slot_ = 0;
};

using Tensors = std::vector<Tensor>;

/// Neither absent nor a Python number.
inline bool isTensor(const Tensor& tensor) { return tensor.defined() && !tensor.isNumber(); }

}  // namespace hookscope
