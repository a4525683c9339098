#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/base/files.h"
#include "core/graph/tree.h"
#include "core/tensor/stored_tensor.h"

namespace hookscope {

struct NamedArray {
  std::string name;  ///< Empty in a file that holds one array without a name.
  StoredTensor array;
  std::string parameterName;  ///< In a Paddle checkpoint, what a saved program calls it.
};

/// `.npy`, `.npz`, `.safetensors`, `.pdparams`, `.csv` or a tensor file of `torch.save`, by extension. Errors name the
/// file.
std::vector<NamedArray> readArrays(const Path& path);
/// The array of that name, whatever else the file holds; with no `key`, the only one. `columns` is the width that
/// the caller expects, or 0: it settles whether `1,5` in a CSV file is one number or two.
StoredTensor readArray(const Path& path, const std::string& key, int64_t columns = 0);
/// True for the extensions of text tables, whose one array always has rows and columns.
bool isTableFile(const Path& path);

std::vector<NamedArray> readSafetensors(const Bytes& bytes);
/// What `torch.save` wrote, parsed as data: tensors in lists and dicts.
Tree<StoredTensor> readTorchSave(const Bytes& bytes);

/// A tensor that is fetched only when it is written.
struct ArrayToWrite {
  std::string name;
  std::function<Tensor()> load;
};

/// Atomically, as `.npy`, `.npz`, `.pdparams` or `.safetensors` by extension. NumPy's formats widen bfloat16 to
/// float32.
void writeArrays(const Path& path, const std::vector<ArrayToWrite>& arrays);

}  // namespace hookscope
