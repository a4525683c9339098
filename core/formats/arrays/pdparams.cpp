#include <algorithm>
#include <map>

#include "core/formats/arrays/formats.h"
#include "core/formats/little_endian.h"
#include "core/formats/pickle.h"

namespace hookscope {
namespace {

using Kind = PickleValue::Kind;

constexpr std::string_view kNames = "StructuredToParameterName@@";
constexpr std::string_view kSplitArrays = "UnpackBigParamInfor@@";

bool isNumpy(std::string_view global, std::string_view function) {
  return (global.starts_with("numpy.core.") || global.starts_with("numpy._core.")) && global.ends_with(function);
}

bool isKnown(std::string_view global) {
  constexpr std::string_view kOthers[] = {
      "numpy.ndarray",           "numpy.dtype",
      "collections.OrderedDict", "_codecs.encode",
      "builtins.bytes",          "builtins.tuple",
      "builtins.eval",           "paddle.framework.io_utils._reconstruct_dense_tensor_data"};
  return isNumpy(global, "multiarray._reconstruct") || isNumpy(global, "multiarray.scalar") ||
         std::ranges::count(kOthers, global) > 0;
}

/// Protocol 2 has no bytes, and spells them as Latin-1 text.
Bytes bytesOf(const PickleValue& value) {
  if (value.kind == Kind::Binary) return value.bytes;
  if (value.isCallOf("builtins.bytes") && value.items.empty()) return Bytes::from({});
  if (!value.isCallOf("_codecs.encode")) fail("its elements are not plain bytes");
  const std::string_view text = value.item(0).asText();
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto lead = static_cast<uint8_t>(text[i]);
    bytes += lead < 0x80 || i + 1 == text.size() ? text[i] : static_cast<char>((lead << 6) | (text[++i] & 0x3F));
  }
  return Bytes::from(std::move(bytes));
}

StoredTensor arrayOf(const PickleValue& value) {
  if (value.state == nullptr) fail("it has no contents");
  const PickleValue& state = *value.state;
  const PickleValue& type = state.item(2);
  const std::string_view order = type.state != nullptr ? type.state->item(1).asText() : "<";
  StoredTensor array = numpyArray(fmt::format("{}{}", order, type.item(0).asText()), state.item(1).asIntegers(),
                                  state.item(3).integer != 0, bytesOf(state.item(4)));
  if (array.dtype == DType::UInt16) array.dtype = DType::BFloat16;  // NumPy has none, so Paddle stores it so.
  return array;
}

/// The array that a saved tensor stands for, with the name that it had in its program; or null.
const PickleValue* unwrap(const PickleValue& value, std::string& parameterName) {
  if (value.kind == Kind::Call && isNumpy(value.bytes.view(), "_reconstruct")) return &value;
  if (value.isCallOf("builtins.eval")) {
    if (value.item(0).asText() != "data") fail("it holds code, which is never run");
    const PickleValue* data = value.item(1).find("data");
    return data != nullptr ? unwrap(*data, parameterName) : nullptr;
  }
  if (value.kind == Kind::Call && !value.items.empty() && !value.isCallOf("collections.OrderedDict")) {
    return unwrap(value.item(0), parameterName);
  }
  if (value.kind != Kind::Tuple || value.items.size() != 2 || value.item(0).kind != Kind::Text) return nullptr;
  parameterName = value.item(0).asText();
  return unwrap(value.item(1), parameterName);
}

/// Old protocols cannot hold a gigabyte at once, so Paddle splits such an array.
void joinSplitArrays(const PickleValue& splits, std::vector<NamedArray>& arrays) {
  for (const auto& [key, info] : splits.entries) {
    const PickleValue* shape = info->find("OriginShape");
    const PickleValue* slices = info->find("slices");
    if (shape == nullptr || slices == nullptr) fail("the parts of \"{}\" are not listed", key->asText());
    StoredTensor whole{.shape = shape->asIntegers()};
    std::string bytes;
    for (const PickleValue* slice : slices->items) {
      const auto part = std::ranges::find(arrays, slice->asText(), &NamedArray::name);
      if (part == arrays.end()) fail("the part \"{}\" is missing", slice->asText());
      whole.dtype = part->array.dtype;
      bytes += part->array.bytes.view();
      arrays.erase(part);
    }
    whole.bytes = Bytes::from(std::move(bytes));
    whole.check();
    arrays.push_back({std::string(key->asText()), std::move(whole)});
  }
}

void collect(const PickleValue& dict, const std::string& prefix, std::vector<NamedArray>& result) {
  std::vector<NamedArray> arrays;
  for (const auto& [key, value] : dict.entries) {
    if (key->kind != Kind::Text || key->asText() == kNames || key->asText() == kSplitArrays) continue;
    NamedArray entry{std::string(key->asText())};
    try {
      const PickleValue* array = unwrap(*value, entry.parameterName);
      if (array == nullptr) {
        collect(*value, entry.name, arrays);
        continue;
      }
      entry.array = arrayOf(*array);
    } catch (Error& problem) {
      throw problem.within(fmt::format("array \"{:.200}\"", entry.name));
    }
    arrays.push_back(std::move(entry));
  }
  if (const PickleValue* splits = dict.find(kSplitArrays)) joinSplitArrays(*splits, arrays);
  const PickleValue* names = dict.find(kNames);
  for (NamedArray& entry : arrays) {
    if (const PickleValue* name = names != nullptr ? names->find(entry.name) : nullptr)
      entry.parameterName = name->asText();
    entry.name = nestedName(prefix, entry.name);
    result.push_back(std::move(entry));
  }
}

std::string pickled(std::string_view text) { return "X" + toLittleEndian(text.size(), 4) + std::string(text); }

/// As protocol 4 of Python's pickle spells a NumPy array.
void appendArray(AtomicFile& file, const Tensor& tensor) {
  const DType dtype = tensor.dtype() == DType::BFloat16 ? DType::UInt16 : tensor.dtype();
  const std::string minusOne = "J" + toLittleEndian(UINT32_MAX, 4);
  const std::string zero = "K" + toLittleEndian(0, 1);
  std::string head = "cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\n" + zero +
                     "\x85"
                     "C\x01"
                     "b\x87R(K\x01(";
  for (const int64_t size : tensor.shape()) head += "\x8a\x08" + toLittleEndian(size, 8);
  head += "tcnumpy\ndtype\n" + pickled(numpyTypeCode(dtype)) + "\x89\x88\x87R(K\x03" +
          pickled(bytesInFile(dtype) == 1 ? "|" : "<") + "NNN" + minusOne + minusOne + zero + "tb\x89";
  const std::string elements = encodeElements(tensor);
  file.append(head + "\x8e" + toLittleEndian(elements.size(), 8));
  file.append(elements);
  file.append("tb");
}

}  // namespace

std::vector<ListedArray> listPdparams(const Bytes& bytes) {
  const Pickle pickle(bytes, isKnown);
  std::vector<NamedArray> arrays;
  collect(pickle.root(), "", arrays);
  std::vector<ListedArray> listed;
  listed.reserve(arrays.size());
  for (const NamedArray& entry : arrays)
    listed.push_back({entry.name, [array = entry.array] { return array; }, entry.parameterName});
  return listed;
}

void writePdparams(AtomicFile& file, const std::vector<ArrayToWrite>& arrays) {
  file.append("\x80\x04}(");
  for (const ArrayToWrite& array : arrays) {
    file.append(pickled(array.name));
    appendArray(file, array.load());
  }
  file.append("u.");
}

}  // namespace hookscope
