#include <algorithm>
#include <charconv>

#include "core/base/text.h"
#include "core/formats/arrays/formats.h"
#include "core/formats/little_endian.h"

namespace hookscope {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

DType parseTypeCode(std::string_view code) {
  for (int i = 0; i <= static_cast<int>(DType::Float64); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (dtype != DType::BFloat16 && numpyTypeCode(dtype) == code) return dtype;
  }
  if (code.starts_with('O')) {
    throw error("it is an object array, whose pickled contents are never loaded")
        .withHint("Save an array of numbers. Rows of unequal length must be padded first.");
  }
  std::string what = fmt::format("values of NumPy type \"{}\"", code);
  if (code.starts_with('U') || code.starts_with('S')) what = "text";
  if (code.starts_with('c')) what = "complex numbers";
  if (code.starts_with('M') || code.starts_with('m')) what = "dates or times";
  throw error("it holds {}, which cannot be read", what).withHint("Save it as float32, float64, integers or bool.");
}

/// What follows `'key':` in the header, which is a Python dict.
std::string_view fieldOf(std::string_view header, std::string_view key) {
  const size_t name = header.find(key);
  const size_t colon = name == std::string_view::npos ? name : header.find(':', name);
  if (colon == std::string_view::npos) fail("the .npy header is damaged: it has no \"{}\"", key);
  return trimmed(header.substr(colon + 1));
}

std::string_view parseDescription(std::string_view field) {
  if (field.starts_with('[')) {
    throw error("it is a structured array, which cannot be read")
        .withHint("Convert it with numpy.lib.recfunctions.structured_to_unstructured.");
  }
  const size_t end = field.starts_with('\'') || field.starts_with('"') ? field.find(field[0], 1) : 0;
  if (end < 2 || end == std::string_view::npos) fail("the .npy header is damaged: its dtype cannot be read");
  return field.substr(1, end - 1);
}

Shape parseShape(std::string_view field) {
  const size_t end = field.find(')');
  if (!field.starts_with('(') || end == std::string_view::npos) fail("the .npy header is damaged: it has no shape");
  std::vector<std::string_view> parts = split(field.substr(1, end - 1), ',');
  if (trimmed(parts.back()).empty()) parts.pop_back();
  Shape shape;
  for (std::string_view part : parts) {
    part = trimmed(part);
    if (part.ends_with('L')) part.remove_suffix(1);  // Python 2's long integers.
    const auto parsed = std::from_chars(part.data(), part.data() + part.size(), shape.emplace_back());
    if (parsed.ec != std::errc() || parsed.ptr != part.data() + part.size()) {
      fail("the .npy header is damaged: its shape is {}", field.substr(0, end + 1));
    }
  }
  return shape;
}

Bytes swapByteOrder(const Bytes& bytes, int width) {
  std::string swapped(bytes.view());
  for (auto element = swapped.begin(); element != swapped.end(); element += width) {
    std::reverse(element, element + width);
  }
  return Bytes::from(std::move(swapped));
}

Ints columnMajorStrides(const Shape& shape) {
  const Ints reversed = rowMajorStrides({shape.rbegin(), shape.rend()});
  return {reversed.rbegin(), reversed.rend()};
}

}  // namespace

std::string numpyTypeCode(DType dtype) { return fmt::format("{}{}", nameOf(dtype).front(), bytesInFile(dtype)); }

StoredTensor numpyArray(std::string_view description, Shape shape, bool isColumnMajor, const Bytes& bytes) {
  const bool isBigEndian = description.starts_with('>');
  if (description.find_first_of("<>|=") == 0) description.remove_prefix(1);
  StoredTensor array{.dtype = parseTypeCode(description), .shape = std::move(shape)};
  const size_t needed = elementCount(array.shape) * bytesInFile(array.dtype);
  if (needed > bytes.size) {
    fail("the file is cut short: {} {} needs {} bytes, but only {} follow", nameOf(array.dtype), toString(array.shape),
         needed, bytes.size);
  }
  array.bytes = bytes.slice(0, needed);
  if (isBigEndian) array.bytes = swapByteOrder(array.bytes, bytesInFile(array.dtype));
  if (isColumnMajor) array.strides = columnMajorStrides(array.shape);
  return array;
}

StoredTensor readNpy(const Bytes& bytes) {
  const std::string_view file = bytes.view();
  if (!file.starts_with(kMagic)) throw error("this is not a NumPy file").withHint("Write it with numpy.save.");
  if (file.size() < kMagic.size() + 6) fail("the file is cut short inside its header");
  const int version = static_cast<uint8_t>(file[kMagic.size()]);
  if (version < 1 || version > 3) fail("version {} of the .npy format is not supported", version);
  const size_t lengthWidth = version == 1 ? 2 : 4;
  const size_t headerStart = kMagic.size() + 2 + lengthWidth;
  const size_t headerSize = fromLittleEndian(file.substr(headerStart - lengthWidth, lengthWidth));
  if (headerSize > file.size() - headerStart) fail("the file is cut short inside its header");
  const std::string_view header = file.substr(headerStart, headerSize);

  const std::string_view description = parseDescription(fieldOf(header, "descr"));
  const std::string_view order = fieldOf(header, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) {
    fail("the .npy header is damaged: fortran_order is neither True nor False");
  }
  const size_t dataStart = headerStart + headerSize;
  return numpyArray(description, parseShape(fieldOf(header, "shape")), order.starts_with("True"),
                    bytes.slice(dataStart, file.size() - dataStart));
}

std::string encodeNpy(const Tensor& tensor) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kPrefixSize = kMagic.size() + 4;
  const Tensor widened = tensor.dtype() == DType::BFloat16 ? tensor.labelled(DType::Float32) : tensor;
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", size);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   bytesInFile(widened.dtype()) == 1 ? '|' : '<', numpyTypeCode(widened.dtype()), sizes,
                                   tensor.rank() == 1 ? "," : "");
  header.append(kAlignment - 1 - (kPrefixSize + header.size()) % kAlignment, ' ');
  header += '\n';
  std::string file = std::string(kMagic) + toLittleEndian(1, 2) + toLittleEndian(header.size(), 2) + header;
  // In pieces, so that the bytes are never held twice.
  constexpr int64_t kPiece = 1 << 20;
  const Tensor flat = widened.contiguous();
  file.reserve(file.size() + flat.count() * bytesInFile(flat.dtype()));
  for (int64_t done = 0; done < flat.count(); done += kPiece) {
    file += encodeElements(flat.viewAs({std::min(kPiece, flat.count() - done)}, {1}, flat.offset() + done));
  }
  return file;
}

}  // namespace hookscope
