#include "core/tensor/stored_tensor.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/base/threads.h"
#include "core/tensor/convert.h"
#include "core/tensor/loop.h"

namespace hookscope {
namespace {

static_assert(std::endian::native == std::endian::little, "Files are read without swapping bytes");

/// Calls `visitor(Stored{}, Held{})` with the types of an element in a file and in memory.
template <class Visitor>
void visitStored(DType dtype, const Visitor& visitor) {
  switch (dtype) {
    case DType::Bool:
      return visitor(uint8_t{}, uint8_t{});
    case DType::UInt8:
      return visitor(uint8_t{}, int64_t{});
    case DType::Int8:
      return visitor(int8_t{}, int64_t{});
    case DType::UInt16:
      return visitor(uint16_t{}, int64_t{});
    case DType::Int16:
      return visitor(int16_t{}, int64_t{});
    case DType::UInt32:
      return visitor(uint32_t{}, int64_t{});
    case DType::Int32:
      return visitor(int32_t{}, int64_t{});
    case DType::UInt64:
    case DType::Int64:
      return visitor(int64_t{}, int64_t{});
    case DType::Float16:
    case DType::BFloat16:
      return visitor(uint16_t{}, float{});
    case DType::Float32:
      return visitor(float{}, float{});
    case DType::Float64:
      return visitor(double{}, double{});
  }
}

template <class Stored, class Held>
constexpr bool kIsHalf = std::is_same_v<Stored, uint16_t> && std::is_same_v<Held, float>;

Ints stridesOf(const StoredTensor& stored) {
  return stored.strides.empty() ? rowMajorStrides(stored.shape) : stored.strides;
}

/// How many elements lie from the first to the last, both included. Fails unless the bytes hold them.
int64_t checkedExtent(const StoredTensor& stored) {
  constexpr size_t kMostAxes = 64;
  constexpr int64_t kMostRepeated = int64_t{1} << 32;
  if (stored.shape.size() > kMostAxes) fail("a tensor has more than {} axes", kMostAxes);
  const Ints strides = stridesOf(stored);
  const bool empty = elementCount(stored.shape) == 0;
  if (strides.size() != stored.shape.size() || stored.offset < 0 ||
      std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; })) {
    fail("shape {} cannot have strides {} and offset {}", toString(stored.shape), toString(strides), stored.offset);
  }
  if (empty) return 0;
  int64_t extent = 1;
  bool overflows = false;
  for (size_t axis = 0; axis < strides.size() && !overflows; ++axis) {
    int64_t reach = 0;
    overflows = __builtin_mul_overflow(stored.shape[axis] - 1, strides[axis], &reach) ||
                __builtin_add_overflow(extent, reach, &extent);
  }
  const auto available = static_cast<int64_t>(stored.bytes.size / bytesInFile(stored.dtype));
  if (overflows || extent > available - stored.offset) {
    fail("{} bytes are too few for a {} tensor of shape {}", stored.bytes.size, nameOf(stored.dtype),
         toString(stored.shape));
  }
  // With strides of 0, a few bytes can stand for more elements than any op could walk.
  if (elementCount(stored.shape) - extent > kMostRepeated) {
    fail("shape {} repeats its {} elements too often", toString(stored.shape), extent);
  }
  return extent;
}

}  // namespace

void StoredTensor::check() const { checkedExtent(*this); }

bool StoredTensor::decodesInPlace() const {
  // A file's booleans may be any byte, and kernels rely on 0 and 1.
  const int width = bytesInMemory(dtype);
  return dtype != DType::Bool && bytesInFile(dtype) == width && reinterpret_cast<uintptr_t>(bytes.data) % width == 0;
}

Tensor StoredTensor::decode() const {
  const int64_t extent = checkedExtent(*this);
  if (extent == 0) return Tensor::empty(dtype, shape);
  const char* first = bytes.data + offset * bytesInFile(dtype);
  if (decodesInPlace()) {
    return {std::make_shared<const Storage>(bytes.owner, first, extent * bytesInFile(dtype)), dtype, shape,
            stridesOf(*this)};
  }
  const Tensor flat = Tensor::empty(dtype, {extent});
  visitStored(dtype, [&]<class Stored, class Held>(Stored, Held) {
    Held* values = flat.mutableData<Held>();
    parallelFor(extent, kElementsPerTask, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        Stored value;
        std::memcpy(&value, first + i * sizeof(Stored), sizeof(Stored));
        if constexpr (kIsHalf<Stored, Held>) {
          values[i] = fromBits(value, dtype);
        } else if constexpr (std::is_same_v<Held, uint8_t>) {
          values[i] = value != 0;
        } else {
          values[i] = value;  // NOLINT(bugprone-signed-char-misuse): int8 is a number here.
        }
      }
    });
  });
  return flat.viewAs(shape, stridesOf(*this), 0);
}

std::string encodeElements(const Tensor& tensor) {
  const Tensor flat = tensor.contiguous();
  const DType dtype = tensor.dtype();
  std::string bytes(flat.count() * bytesInFile(dtype), '\0');
  visitStored(dtype, [&]<class Stored, class Held>(Stored, Held) {
    const Held* values = flat.data<Held>();
    char* out = bytes.data();
    parallelFor(flat.count(), kElementsPerTask, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        Stored value;
        if constexpr (kIsHalf<Stored, Held>) {
          value = toBits(values[i], dtype);
        } else {
          value = static_cast<Stored>(values[i]);
        }
        std::memcpy(out + i * sizeof(Stored), &value, sizeof(Stored));
      }
    });
  });
  return bytes;
}

}  // namespace hookscope
