#include "core/base/text.h"
#include "core/formats/arrays/formats.h"
#include "core/formats/zip.h"
#include "core/formats/zip_writer.h"

namespace hookscope {
namespace {

constexpr std::string_view kSuffix = ".npy";

}  // namespace

std::vector<ListedArray> listNpz(const Bytes& bytes) {
  const auto zip = std::make_shared<const ZipReader>(bytes);
  std::vector<ListedArray> arrays;
  for (const std::string& entry : zip->names()) {
    if (!lowerCase(entry).ends_with(kSuffix) || entry.starts_with("__MACOSX/")) continue;
    arrays.push_back(
        {entry.substr(0, entry.size() - kSuffix.size()), [zip, entry] { return readNpy(zip->readChecked(entry)); }});
  }
  return arrays;
}

void writeNpz(AtomicFile& file, const std::vector<ArrayToWrite>& arrays) {
  std::vector<ZipEntryToWrite> entries;
  entries.reserve(arrays.size());
  for (const ArrayToWrite& array : arrays) {
    const std::string name = array.name.empty() ? fmt::format("arr_{}", entries.size()) : array.name;
    entries.push_back({name + std::string(kSuffix), [&array] { return encodeNpy(array.load()); }});
  }
  writeZip(file, entries);
}

}  // namespace hookscope
