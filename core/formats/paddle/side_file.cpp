#include "core/formats/paddle/side_file.h"

#include <nlohmann/json.hpp>

#include "core/formats/json_integer.h"
#include "core/formats/json_text.h"
#include "core/formats/manifest.h"
#include "core/formats/model_folder.h"
#include "core/formats/zip.h"

namespace hookscope::paddle {
namespace {

using Json = nlohmann::json;

constexpr size_t kDeepestCall = 128;

/// Runs `read`, and blames what goes wrong on the side file.
template <class Read>
auto blaming(const Path& path, const Read& read) {
  constexpr const char* kHint = "Export the model again, or remove this file to open the program without it.";
  try {
    return read();
  } catch (const Json::exception& problem) {
    throw error("its manifest is malformed: {}", jsonFault(problem)).inFile(path.string()).withHint(kHint);
  } catch (Error& problem) {
    throw problem.inFile(path.string()).withHint(problem.hint().empty() ? kHint : problem.hint());
  }
}

uint32_t crc32(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320U);
  }
  return ~crc;
}

/// Parsing sorts an object's keys, so each weight first gets its `position`, which is that in the state dict.
Json parseManifest(std::string_view text) {
  checkJsonLimits(text);
  size_t next = 0;
  return Json::parse(text, [&](int depth, Json::parse_event_t event, Json& parsed) {
    if (event == Json::parse_event_t::object_end && depth == 2 && parsed.contains("role")) parsed["position"] = next++;
    return true;
  });
}

std::string idOf(const Json& number) { return fmt::format("%{}", integerIn(number)); }

/// The root's is empty.
std::string keyOfCall(size_t index) { return index == 0 ? "" : std::to_string(index); }

/// Trees of constants and of the program's values.
class TreeReader {
 public:
  explicit TreeReader(const Lowering& lowering) : lowering_(lowering) {}

  /// False once a tree has named a value that the graph lacks.
  bool isWhole() const { return isWhole_; }

  Operand list(const Json& items, int depth = 0) {
    Operand result = Operand::list();
    for (const Json& item : items) result.items.push_back(tree(item, depth + 1));
    return result;
  }

  Operand dict(const Json& pairs, int depth = 0) {
    Operand result = Operand::dict();
    for (const Json& pair : pairs) result.add(pair.at(0), tree(pair.at(1), depth + 1));
    return result;
  }

  Operand tree(const Json& json, int depth = 0) {
    if (depth > kMostNesting) fail("an argument is nested too deeply");
    if (json.contains("list")) return list(json.at("list"), depth);
    if (json.contains("dict")) return dict(json.at("dict"), depth);
    if (json.contains("float"))
      return Operand::literal(std::strtod(json.at("float").get<std::string>().c_str(), nullptr));
    if (json.contains("value")) {
      const ValueId value = lowering_.valueWithId(idOf(json.at("value")));
      isWhole_ = isWhole_ && value != kNone;
      return Operand::of(value);
    }
    const Json& constant = json.at("constant");
    if (constant.is_boolean()) return Operand::literal(constant.get<bool>());
    if (constant.is_number_integer()) return Operand::literal(constant.get<int64_t>());
    if (constant.is_number()) return Operand::literal(constant.get<double>());
    return constant.is_null() ? Operand() : Operand::literal(constant.get<std::string>());
  }

 private:
  const Lowering& lowering_;
  bool isWhole_ = true;
};

}  // namespace

std::unique_ptr<SideFile> SideFile::open(const MappedFile& program, Model& model) {
  const Path path = siblingOf(program.path(), ".hookscope.zip");
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return nullptr;
  return blaming(path, [&]() -> std::unique_ptr<SideFile> {
    const ZipReader zip(
        model.files.emplace_back(MappedFile::open(fileBeside(program.path(), path.filename())))->bytes());
    const Json manifest = parseManifest(zip.readChecked(kManifestEntry).view());
    checkManifestFormat(manifest);
    if (manifest.at("program_crc32") != crc32(program.bytes().view())) {
      model.notes.push_back(
          {"stale-export", path.filename().string() + " was written for another program, so it is not used."});
      return nullptr;
    }
    return std::make_unique<SideFile>(path, manifest,
                                      zip.contains(kManifestTensors) ? zip.read(kManifestTensors) : Bytes());
  });
}

SideFile::SideFile(Path path, const Json& manifest, Bytes tensors)
    : path_(std::move(path)), manifest_(std::make_unique<const Json>(manifest)), tensors_(std::move(tensors)) {}

SideFile::~SideFile() = default;

WeightNamings SideFile::weightNamings() const {
  return blaming(path_, [&] {
    WeightNamings namings;
    for (const auto& [name, facts] : manifest_->at("weights").items()) {
      const auto role = facts.at("role").get<std::string>();
      const ValueRole untrained = role == "buffer" ? ValueRole::Buffer : ValueRole::Constant;
      namings[name] = {facts.at("names").get<Names>(), role == "parameter" ? ValueRole::Parameter : untrained};
      namings[name].position = integerIn(facts.at("position"));
    }
    return namings;
  });
}

void SideFile::annotate(Program& program, GraphBuilder& builder) const {
  std::unordered_map<std::string, FileOp*> ops;
  forEachOp(program.main, [&](FileOp& op) { ops[op.id] = &op; });
  FileOp dropped;  // Stands for ops that the parser leaves out, such as `combine`.
  const auto opWith = [&](const Json& id) -> FileOp& { return ops.contains(idOf(id)) ? *ops[idOf(id)] : dropped; };

  blaming(path_, [&] {
    declareClasses(*manifest_, builder);
    std::vector<std::vector<CallScope>> stacks;
    for (const Json& call : manifest_->at("calls")) {
      std::vector<CallScope> stack;
      if (!stacks.empty()) {
        const size_t parent = integerIn(call.at("parent"));
        if (parent >= stacks.size()) fail("call {} comes before its parent", stacks.size());
        stack = stacks[parent];
        if (stack.size() == kDeepestCall) fail("its layers call one another more than {} deep", kDeepestCall);
        stack.push_back({keyOfCall(stacks.size()), call.at("path")});
      }
      for (const Json& id : call.at("ops")) opWith(id).calls = stack;
      stacks.push_back(std::move(stack));
    }
    for (const Json& id : manifest_->value("aliases", Json::array())) opWith(id).isAlias = true;
    for (const Json& pair : manifest_->value("dtype_of", Json::array()))
      opWith(pair.at(0)).dtypeSource = idOf(pair.at(1));
    for (const Json& source : manifest_->value("sources", Json::array())) {
      std::vector<SourceLine> frames;
      for (const Json& frame : source.at("frames"))
        frames.push_back({frame.at(0), static_cast<int>(integerIn(frame.at(1))), frame.at(2)});
      for (const Json& id : source.at("ops")) opWith(id).source = frames;
    }
  });
}

void SideFile::setSignatures(const Lowering& lowering, GraphBuilder& builder) const {
  blaming(path_, [&] {
    const Json& calls = manifest_->at("calls");
    for (size_t i = 0; i < calls.size(); ++i) {
      const Json& call = calls.at(i);
      if (!call.contains("result")) continue;
      TreeReader trees(lowering);
      CallSignature signature{call.at("path"), trees.list(call.at("args")), trees.dict(call.at("kwargs")),
                              trees.tree(call.at("result"))};
      // Otherwise the call goes by what crosses its boundary.
      if (trees.isWhole()) builder.setSignature(keyOfCall(i), std::move(signature));
    }
  });
}

void SideFile::applyTo(Model& model) const {
  blaming(path_, [&] { applyManifest(*manifest_, tensors_, model); });
}

}  // namespace hookscope::paddle
