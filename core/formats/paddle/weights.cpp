#include "core/formats/paddle/weights.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/little_endian.h"
#include "core/formats/model_folder.h"
#include "core/formats/pickle.h"

namespace hookscope::paddle {
namespace {

constexpr const char* kPairHint = "The program and its weights must come from one save, and be copied whole.";

bool isFile(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

/// Tensors back to back, without names.
class RecordReader {
 public:
  explicit RecordReader(Bytes bytes) : bytes_(std::move(bytes)) {}

  StoredTensor next(const Variable& declared) {
    expectVersion();
    for (uint64_t levels = number(8); levels > 0; --levels) take(number(8));
    expectVersion();
    const Variable found = parseTensorDescription(take(number(4)).view());
    if (!found.dtype) fail("it has a dtype that Hookscope does not compute in");
    StoredTensor stored{*found.dtype, found.shape.value_or(Shape())};
    if (!fits(stored.shape, declared.shape.value_or(stored.shape))) {
      fail("its shape is {}, and the program expects {}", toString(stored.shape),
           toString(declared.shape.value_or(Shape())));
    }
    const auto count = static_cast<uint64_t>(elementCount(stored.shape));
    stored.bytes = take(std::min<uint64_t>(count, bytes_.size + 1) * bytesInFile(stored.dtype));
    return stored;
  }

  size_t left() const { return bytes_.size - offset_; }

 private:
  static bool fits(const Shape& shape, const Shape& declared) {
    const auto matches = [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; };
    const bool isOneNumber = declared.size() <= 1 && (declared.empty() || declared[0] == 1) && elementCount(shape) == 1;
    return isOneNumber || std::ranges::equal(shape, declared, matches);
  }

  Bytes take(uint64_t size) {
    if (size > left()) fail("the file ends too early, at byte {}", bytes_.size);
    offset_ += size;
    return bytes_.slice(offset_ - size, size);
  }
  uint64_t number(int width) { return fromLittleEndian(take(width).view()); }
  void expectVersion() {
    if (number(4) != 0) fail("byte {} does not begin one of Paddle's tensor records", offset_ - 4);
  }

  Bytes bytes_;
  size_t offset_ = 0;
};

void readRecords(const Path& path, const Names& names, const Program& program, Model& model,
                 std::map<std::string, StoredTensor>& weights) {
  RecordReader records(model.files.emplace_back(MappedFile::open(path))->bytes());
  for (const std::string& name : names) {
    try {
      weights[name] = records.next(program.main.variables.at(name));
    } catch (Error& problem) {
      throw problem.within(fmt::format("weight \"{}\"", name)).inFile(path.string()).withHint(kPairHint);
    }
  }
  if (records.left() > 0) {
    throw error("{} bytes are left after the {} weights that the program has", records.left(), names.size())
        .inFile(path.string())
        .withHint(kPairHint);
  }
}

}  // namespace

Path siblingOf(const Path& file, const std::string& extension) {
  Path plain = Path(file).replace_extension(extension);
  if (isFile(plain)) return plain;
  std::error_code ignored;
  for (const auto& entry :
       std::filesystem::directory_iterator(file.has_parent_path() ? file.parent_path() : ".", ignored)) {
    if (lowerCase(entry.path().filename().string()) == lowerCase(plain.filename().string())) return entry.path();
  }
  return plain;
}

WeightNamings readWeightInfo(const Path& programFile, Model& model) {
  const Path path = siblingOf(programFile, ".pdiparams.info");
  WeightNamings namings;
  if (!isFile(path)) return namings;
  try {
    const Pickle pickle(MappedFile::open(fileBeside(programFile, path.filename()))->bytes(),
                        [](std::string_view global) { return global == "collections.OrderedDict"; });
    for (const auto& [name, facts] : pickle.root().entries) {
      WeightNaming& naming = namings[std::string(name->asText())];
      naming.position = namings.size();
      if (const PickleValue* dotted = facts->find("structured_name")) naming.names.emplace_back(dotted->asText());
      const PickleValue* trainable = facts->find("trainable");
      naming.role = trainable != nullptr ? ValueRole::Parameter : ValueRole::Buffer;
      naming.isFrozen = trainable == nullptr || trainable->integer == 0;
    }
    return namings;
  } catch (const Error& problem) {
    model.notes.push_back({"no-names", fmt::format("{} cannot be read, so weights lack their dotted names: {}.",
                                                   path.filename().string(), problem.message())});
    return {};
  }
}

std::map<std::string, StoredTensor> readWeights(const Program& program, const Path& programFile, Model& model) {
  Names names;
  for (const auto& [name, variable] : program.main.variables) {
    if (variable.isPersistable) names.push_back(name);
  }
  std::map<std::string, StoredTensor> weights;
  if (names.empty()) return weights;

  const Path folder = programFile.parent_path();
  const Path usual = siblingOf(programFile, ".pdiparams");
  std::vector<Path> combined = {usual};
  if (program.isLegacy)
    combined.insert(combined.end(), {folder / "__params__", folder / "params", folder / "__variables__"});
  // Paddle 1 can also save each weight under its own name.
  const auto hasOwnFile = [&](const std::string& name) {
    return Path(name).filename() == name && isFile(folder / name);
  };
  if (const auto found = std::ranges::find_if(combined, isFile); found != combined.end()) {
    readRecords(fileBeside(programFile, found->filename()), names, program, model, weights);
  } else if (program.isLegacy && std::ranges::all_of(names, hasOwnFile)) {
    for (const std::string& name : names) readRecords(fileBeside(programFile, name), {name}, program, model, weights);
  } else {
    throw error("its weights are missing: there is no {} beside it", usual.filename().string())
        .withHint("Keep the files that Paddle saved together, under one name.");
  }
  return weights;
}

}  // namespace hookscope::paddle
