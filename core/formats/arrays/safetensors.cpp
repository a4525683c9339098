#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/formats/arrays/formats.h"
#include "core/formats/json_text.h"
#include "core/formats/little_endian.h"

namespace hookscope {
namespace {

using Json = nlohmann::json;

constexpr size_t kLengthWidth = 8;
constexpr std::string_view kMetadataKey = "__metadata__";
/// In the order of DType.
constexpr std::array<std::string_view, 13> kTypeNames{"BOOL", "U8",  "I8",  "U16",  "I16", "U32", "I32",
                                                      "U64",  "I64", "F16", "BF16", "F32", "F64"};

struct HeaderEntry {
  std::string name;
  std::string type;
  Shape shape;
  Ints offsets;
};

Ints sizesAt(const Json& entry, const std::string& name, const char* key) {
  const auto isSize = [](const Json& item) { return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX; };
  const auto found = entry.find(key);
  if (found == entry.end() || !found->is_array() || !std::all_of(found->begin(), found->end(), isSize)) {
    fail("the header is damaged: \"{}\" has no valid {}", name, key);
  }
  return found->get<Ints>();
}

HeaderEntry parseEntry(const std::string& name, const Json& entry) {
  const auto type = entry.find("dtype");
  if (type == entry.end() || !type->is_string()) fail("the header is damaged: \"{}\" has no dtype", name);
  HeaderEntry parsed{name, type->get<std::string>(), sizesAt(entry, name, "shape"),
                     sizesAt(entry, name, "data_offsets")};
  if (parsed.offsets.size() != 2 || parsed.offsets[0] > parsed.offsets[1]) {
    fail("the header is damaged: \"{}\" has data_offsets {}", name, toString(parsed.offsets));
  }
  return parsed;
}

StoredTensor readEntry(const HeaderEntry& entry, const Bytes& data) {
  const auto* const type = std::ranges::find(kTypeNames, entry.type);
  if (type == kTypeNames.end()) fail("dtype {} is not supported", entry.type);
  const auto dtype = static_cast<DType>(type - kTypeNames.begin());
  const int64_t needed = elementCount(entry.shape) * bytesInFile(dtype);
  const int64_t given = entry.offsets[1] - entry.offsets[0];
  if (needed != given) {
    fail("{} {} needs {} bytes, but the header gives it {}", nameOf(dtype), toString(entry.shape), needed, given);
  }
  if (entry.offsets[1] > data.size) fail("the file is cut short: it ends before this array does");
  return {dtype, entry.shape, data.slice(entry.offsets[0], given)};
}

}  // namespace

std::vector<ListedArray> listSafetensors(const Bytes& bytes) {
  const std::string_view file = bytes.view();
  if (file.size() <= kLengthWidth || file[kLengthWidth] != '{') fail("this is not a safetensors file");
  const uint64_t headerSize = fromLittleEndian(file.substr(0, kLengthWidth));
  if (headerSize > file.size() - kLengthWidth) fail("the file is cut short inside its header");
  const std::string_view text = file.substr(kLengthWidth, headerSize);
  checkJsonLimits(text);
  const Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) fail("the header is damaged: it is not valid JSON");

  std::vector<HeaderEntry> entries;
  for (const auto& item : header.items()) {
    if (item.key() != kMetadataKey) entries.push_back(parseEntry(item.key(), item.value()));
  }
  std::ranges::stable_sort(entries, {}, &HeaderEntry::offsets);
  const Bytes data = bytes.slice(kLengthWidth + headerSize, file.size() - kLengthWidth - headerSize);
  std::vector<ListedArray> arrays;
  arrays.reserve(entries.size());
  for (const HeaderEntry& entry : entries) {
    arrays.push_back({entry.name, [entry, data] { return readEntry(entry, data); }});
  }
  return arrays;
}

std::vector<NamedArray> readSafetensors(const Bytes& bytes) { return readAll(listSafetensors(bytes)); }

void writeSafetensors(AtomicFile& file, const std::vector<ArrayToWrite>& arrays) {
  std::vector<std::pair<std::string, Tensor>> tensors;
  tensors.reserve(arrays.size());
  for (const ArrayToWrite& array : arrays) tensors.emplace_back(array.name, array.load());
  // The format allows no gaps, so only the widest first keeps every array aligned for mapping.
  std::ranges::stable_sort(tensors, std::greater(), [](const auto& item) { return bytesInFile(item.second.dtype()); });

  // transformers refuses a file that names no framework.
  Json header = {{kMetadataKey, {{"format", "pt"}}}};
  int64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    if (header.contains(name)) fail("the name \"{}\" is already taken", name);
    const int64_t end = offset + tensor.count() * bytesInFile(tensor.dtype());
    header[name] = {{"dtype", kTypeNames[static_cast<size_t>(tensor.dtype())]},
                    {"shape", tensor.shape()},
                    {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  text.append((kLengthWidth - text.size() % kLengthWidth) % kLengthWidth, ' ');
  file.append(toLittleEndian(text.size(), kLengthWidth) + text);
  for (const auto& [name, tensor] : tensors) file.append(encodeElements(tensor));
}

}  // namespace hookscope
