#pragma once

#include <string>

#include "core/base/bytes.h"
#include "core/tensor/tensor.h"

namespace hookscope {

/// A tensor as a file holds it: little-endian elements of bytesInFile(dtype) each.
struct StoredTensor {
  DType dtype = DType::Float32;
  Shape shape;
  Bytes bytes;
  Ints strides;  ///< Empty for row-major.
  int64_t offset = 0;

  /// Fails, allocating nothing, if the bytes do not hold the shape.
  void check() const;
  /// True if decode() only points at the bytes.
  bool decodesInPlace() const;
  Tensor decode() const;
};

/// Row-major and little-endian, in the tensor's own dtype.
std::string encodeElements(const Tensor& tensor);

}  // namespace hookscope
