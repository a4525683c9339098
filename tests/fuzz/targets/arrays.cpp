#include <nlohmann/json.hpp>

#include "core/formats/arrays/formats.h"
#include "core/formats/json_text.h"
#include "core/formats/pickle.h"
#include "core/formats/zip.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/target.h"

namespace hookscope::fuzz {
namespace {

constexpr size_t kSmall = 4 << 10;

/// Reads every element, unless strides of 0 make them too many.
void walk(const StoredTensor& stored) {
  const Tensor tensor = stored.decode();
  if (tensor.count() <= 1 << 16) encodeElements(tensor);
}

/// As for a user, an array that is refused does not hide the others.
void walk(const std::vector<ListedArray>& listed) {
  size_t refused = 0;
  for (const ListedArray& array : listed) {
    try {
      walk(array.read());
    } catch (const Error&) {
      if (++refused == listed.size()) throw;
    }
  }
}

std::function<Seeds()> smallFixtures(std::vector<std::string> endings) {
  return [endings = std::move(endings)] { return contentsOf(fixturesEnding(endings, kSmall)); };
}

Seeds npySeeds() {
  Seeds seeds = contentsOf(fixturesEnding({".npy"}, kSmall));
  for (Part& part : partsOfZip(Bytes::from(readFile("tests/fixtures/arrays/dtypes.npz")))) {
    seeds.push_back(std::move(part.contents));
  }
  return seeds;
}

void readTorchParts(std::string_view input) {
  const InputFolder folder;
  walk(listTorchSave(exactCopy(readFile(folder.writeArchive("tensors.pt", splitParts(input))))));
}

Seeds torchSeeds() {
  Seeds seeds;
  for (const std::string& file : contentsOf(fixturesEnding({".pt"}, kSmall))) {
    seeds.push_back(joinParts(partsOfZip(Bytes::from(file))));
  }
  return seeds;
}

void readZip(std::string_view input) {
  const ZipReader zip(exactCopy(input));
  for (const std::string& name : zip.names()) {
    if (zip.sizeOf(name) > 1 << 24) continue;
    exactCopy(zip.read(name).view());
    zip.readChecked(name);
    zip.readInPieces(name, exactCopy);
  }
}

void readTable(std::string_view input) {
  for (const int64_t columns : {0, 1, 2}) walk(readCsv(exactCopy(input), "table.csv", columns));
}

Seeds tableSeeds() {
  using namespace std::string_literals;
  return {"1,2\n3,4\n", "\xEF\xBB\xBF\"a\";\"b \"\"c\"\"\"\r\n1,5;-2e3\r\n1.234,5;nan\r\n",
          "sep=\t\n# note\nx\ty\ntrue\t-inf\n", "1 2  3\r4 5 6%\n", "\xFF\xFE"s + "1\0,\0002\0\n\0"s};
}

const AddTarget kTargets[] = {
    {"npy", {[](std::string_view input) { walk(readNpy(exactCopy(input))); }, npySeeds}},
    {"npz", {[](std::string_view input) { walk(listNpz(exactCopy(input))); }, smallFixtures({"mixed.npz", "s.npz"})}},
    {"safetensors",
     {[](std::string_view input) { walk(listSafetensors(exactCopy(input))); }, smallFixtures({".safetensors"})}},
    {"pdparams", {[](std::string_view input) { walk(listPdparams(exactCopy(input))); }, smallFixtures({".pdparams"})}},
    {"pickle",
     {[](std::string_view input) { const Pickle pickle(exactCopy(input), [](std::string_view) { return true; }); },
      smallFixtures({".pickle", ".pdiparams.info"})}},
    {"torch-save", {readTorchParts, torchSeeds}},
    {"zip", {readZip, smallFixtures({".zip", "mixed.npz", "bomb.hookscope"})}},
    {"csv", {readTable, tableSeeds}},
    {"json", {[](std::string_view input) { parseJsonText(exactCopy(input).view()); }, smallFixtures({"config.json"})}},
};

}  // namespace
}  // namespace hookscope::fuzz
