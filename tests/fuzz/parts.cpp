#include "tests/fuzz/parts.h"

#include "core/formats/zip.h"
#include "core/formats/zip_writer.h"

namespace hookscope::fuzz {
namespace {

constexpr std::string_view kCut = "\n--8<-- ";

bool isPlainName(std::string_view name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
  constexpr size_t kLongest = 200;
  return !name.empty() && name.size() <= kLongest && name.front() != '/' && name.find("..") == std::string::npos &&
         name.find_first_not_of(kAllowed) == std::string::npos;
}

}  // namespace

Parts splitParts(std::string_view input) {
  Parts parts(1);
  size_t start = 0;
  for (size_t cut = input.find(kCut); cut != std::string::npos; cut = input.find(kCut, std::max(cut + 1, start))) {
    const size_t nameStart = cut + kCut.size();
    const size_t lineEnd = input.find('\n', nameStart);
    if (lineEnd == std::string::npos) break;
    const std::string_view name = input.substr(nameStart, lineEnd - nameStart);
    if (!isPlainName(name)) continue;
    parts.back().contents = input.substr(start, cut - start);
    parts.push_back({std::string(name)});
    start = lineEnd + 1;
  }
  parts.back().contents = input.substr(start);
  return parts;
}

std::string joinParts(const Parts& parts) {
  std::string input;
  for (const Part& part : parts) {
    if (!part.name.empty()) input += fmt::format("{}{}\n", kCut, part.name);
    input += part.contents;
  }
  return input;
}

Parts partsOfZip(const Bytes& archive) {
  const ZipReader zip(archive);
  Parts parts;
  for (const std::string& name : zip.names()) {
    const Bytes contents = zip.read(name);
    parts.push_back({name, std::string(contents.view())});
  }
  return parts;
}

Path InputFolder::writeParts(const Parts& parts, const std::string& mainName) const {
  for (const Part& part : parts) {
    const std::string& name = part.name.empty() ? mainName : part.name;
    std::error_code ignored;
    std::filesystem::create_directories((path() / name).parent_path(), ignored);
    write(name, part.contents);
  }
  return path() / mainName;
}

Path InputFolder::writeArchive(const std::string& name, const Parts& parts) const {
  std::vector<ZipEntryToWrite> entries;
  for (const Part& part : parts) {
    if (!part.name.empty()) entries.push_back({part.name, [&part] { return part.contents; }});
  }
  AtomicFile file(path() / name);
  writeZip(file, entries);
  file.commit();
  return path() / name;
}

}  // namespace hookscope::fuzz
