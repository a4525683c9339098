#include "core/formats/arrays.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/arrays/formats.h"

namespace hookscope {
namespace {

std::vector<ListedArray> listArrays(const Path& path, int64_t columns) {
  const Bytes bytes = MappedFile::open(path)->bytes();
  const std::string extension = extensionOf(path);
  if (extension == ".npy" || extension == ".npz") {
    // As in numpy.load, the contents tell these two apart.
    if (bytes.view().starts_with("PK")) return listNpz(bytes);
    return {{"", [bytes] { return readNpy(bytes); }}};
  }
  if (extension == ".safetensors") return listSafetensors(bytes);
  if (extension == ".pdparams") return listPdparams(bytes);
  if (extension == ".pt" || extension == ".pth" || extension == ".bin" || extension == ".ckpt") {
    return listTorchSave(bytes);
  }
  if (isTableFile(path)) return {{"", [bytes, path, columns] { return readCsv(bytes, path.string(), columns); }}};
  throw error("cannot read arrays from a file {}", extension.empty() ? "with no extension" : "ending in " + extension)
      .withHint("Use .npy, .npz, .safetensors, .pdparams, .csv or .pt.");
}

StoredTensor readListed(const ListedArray& listed) {
  try {
    return listed.read();
  } catch (Error& failure) {
    if (!listed.name.empty()) failure.within(fmt::format("array \"{}\"", listed.name));
    throw;
  }
}

const ListedArray& choose(const std::vector<ListedArray>& listed, const std::string& key) {
  if (listed.empty()) fail("the file holds no arrays");
  if (listed.size() == 1 && (key.empty() || listed[0].name.empty())) return listed[0];
  std::vector<std::string> names;
  for (const ListedArray& array : listed) {
    if (array.name == key) return array;
    names.push_back(array.name);
  }
  if (!key.empty()) throw error("there is no array \"{}\"", key).withHint(suggestion(key, names));
  constexpr size_t kMostListed = 12;
  if (names.size() > kMostListed) {
    names.resize(kMostListed);
    names.emplace_back("…");
  }
  throw error("the file holds {} arrays", listed.size()).withHint("Set `key` to one of: " + join(names, ", "));
}

}  // namespace

bool isTableFile(const Path& path) {
  const std::string extension = extensionOf(path);
  return extension == ".csv" || extension == ".tsv" || extension == ".txt";
}

std::string nestedName(const std::string& outer, std::string_view key) {
  constexpr size_t kLongestName = 1024;
  if (outer.size() + key.size() >= kLongestName) fail("the name of an array has {} bytes or more", kLongestName);
  return outer.empty() ? std::string(key) : fmt::format("{}.{}", outer, key);
}

std::vector<NamedArray> readAll(const std::vector<ListedArray>& listed) {
  std::vector<NamedArray> arrays;
  arrays.reserve(listed.size());
  for (const ListedArray& array : listed) arrays.push_back({array.name, readListed(array), array.parameterName});
  return arrays;
}

std::vector<NamedArray> readArrays(const Path& path) {
  try {
    return readAll(listArrays(path, 0));
  } catch (Error& failure) {
    failure.inFile(path.string());
    throw;
  }
}

StoredTensor readArray(const Path& path, const std::string& key, int64_t columns) {
  try {
    return readListed(choose(listArrays(path, columns), key));
  } catch (Error& failure) {
    failure.inFile(path.string());
    throw;
  }
}

void writeArrays(const Path& path, const std::vector<ArrayToWrite>& arrays) {
  try {
    const std::string extension = extensionOf(path);
    AtomicFile file(path);
    if (extension == ".npz") {
      writeNpz(file, arrays);
    } else if (extension == ".safetensors") {
      writeSafetensors(file, arrays);
    } else if (extension == ".pdparams") {
      writePdparams(file, arrays);
    } else if (extension != ".npy") {
      throw error("cannot write arrays in this format").withHint("End the name in .npy, .npz or .safetensors.");
    } else if (arrays.size() != 1) {
      throw error("a .npy file holds one array, not {}", arrays.size()).withHint("Use .npz or .safetensors.");
    } else {
      file.append(encodeNpy(arrays[0].load()));
    }
    file.commit();
  } catch (Error& failure) {
    failure.inFile(path.string());
    throw;
  }
}

}  // namespace hookscope
