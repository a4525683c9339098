#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/base/atomic_file.h"
#include "core/formats/arrays.h"

// The formats behind arrays.h.
namespace hookscope {

/// An array that is read only if it is wanted, so that one of an unsupported kind does not hide the others.
struct ListedArray {
  std::string name;
  std::function<StoredTensor()> read;
  std::string parameterName;
};

/// `outer.key`, for an array in nested dicts. A long one is an Error, since each array below it would repeat it.
std::string nestedName(const std::string& outer, std::string_view key);

std::vector<NamedArray> readAll(const std::vector<ListedArray>& listed);

/// NumPy's name for a dtype, without the byte order: `f4`.
std::string numpyTypeCode(DType dtype);
/// `description` is a type code with its byte order: `<f4`. `bytes` may go on after the array.
StoredTensor numpyArray(std::string_view description, Shape shape, bool isColumnMajor, const Bytes& bytes);

StoredTensor readNpy(const Bytes& bytes);
std::string encodeNpy(const Tensor& tensor);

std::vector<ListedArray> listNpz(const Bytes& bytes);
void writeNpz(AtomicFile& file, const std::vector<ArrayToWrite>& arrays);

std::vector<ListedArray> listSafetensors(const Bytes& bytes);
void writeSafetensors(AtomicFile& file, const std::vector<ArrayToWrite>& arrays);

std::vector<ListedArray> listPdparams(const Bytes& bytes);
void writePdparams(AtomicFile& file, const std::vector<ArrayToWrite>& arrays);

/// Nested tensors are named by their keys and positions, joined with dots.
std::vector<ListedArray> listTorchSave(const Bytes& bytes);

/// Rows by columns: int64 if every cell is written as a whole number, else float64. For `columns`, see readArray().
StoredTensor readCsv(const Bytes& bytes, const std::string& fileName, int64_t columns);

}  // namespace hookscope
