#include "core/formats/paddle/reader.h"

#include <algorithm>
#include <fstream>

#include "core/base/text.h"
#include "core/formats/paddle/layers.h"
#include "core/formats/paddle/side_file.h"

namespace hookscope::paddle {
namespace {

namespace fs = std::filesystem;

bool isProgram(const Path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return false;
  if (extensionOf(path) != ".json") return extensionOf(path) == ".pdmodel" || path.filename() == kOldProgramName;
  std::string start(256, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start.find("\"base_code\"") != std::string::npos;
}

/// PIR, where a model was saved in both formats.
std::optional<Path> programBeside(const Path& file) {
  for (const char* extension : {".json", ".pdmodel"}) {
    if (Path program = siblingOf(file, extension); isProgram(program)) return program;
  }
  return std::nullopt;
}

Path programIn(const Path& folder) {
  std::set<Path> programs;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (isProgram(entry.path())) programs.insert(programBeside(entry.path()).value_or(entry.path()));
  }
  if (programs.size() == 1) return *programs.begin();
  Names names;
  for (const Path& program : programs) names.push_back(program.filename().string());
  throw(programs.empty() ? Error("this is a folder, and holds no Paddle program (.json or .pdmodel)")
                         : error("this folder holds several Paddle programs: {}", join(names, ", ")))
      .inFile(folder.string())
      .withHint("Name the model's file.");
}

/// Paddle counts a batch norm's statistics among its parameters, but no gradient trains them.
std::set<std::string> storedStatistics(const Program& program) {
  std::set<std::string> statistics;
  forEachOp(program.main, [&](const FileOp& op) {
    if (op.plainType.find("batch_norm") == std::string::npos) return;
    for (const BoundOp::Input& input : bindOp(op, program.isLegacy).inputs) {
      if (input.name == "mean" || input.name == "variance")
        statistics.insert(input.slot->variables.begin(), input.slot->variables.end());
    }
  });
  return statistics;
}

void defineWeights(const Program& program, const Path& file, const WeightNamings& namings, Lowering& lowering,
                   GraphBuilder& builder, Model& model) {
  const std::set<std::string> statistics = storedStatistics(program);
  std::multimap<size_t, std::pair<std::string, StoredTensor>> inOrder;
  for (auto& entry : readWeights(program, file, model)) {
    inOrder.emplace(namings.contains(entry.first) ? namings.at(entry.first).position : SIZE_MAX, entry);
  }
  for (auto& [position, entry] : inOrder) {
    auto& [name, stored] = entry;
    WeightNaming naming = namings.contains(name) ? namings.at(name) : WeightNaming();
    if (naming.names.empty()) naming.names = {name};
    const bool isFrozen = naming.isFrozen || program.main.variables.at(name).stopsGradient;
    const bool seemsBuffer = !isFloat(stored.dtype) || (isFrozen && !isParameterName(name));
    ValueRole role = naming.role.value_or(seemsBuffer ? ValueRole::Buffer : ValueRole::Parameter);
    if (statistics.contains(name) && role == ValueRole::Parameter) role = ValueRole::Buffer;

    const ValueId weight = lowering.defineInput(name, naming.names[0], role);
    builder.graph().values[weight].isTrainable = !isFrozen;
    for (size_t i = 1; i < naming.names.size(); ++i) builder.addAlias(weight, naming.names[i]);
    model.weights.set(weight, std::move(stored));
  }
}

/// The file says only that a size is open. Each gets a name, and a size for the default input.
void nameOpenSizes(Model& model) {
  // Networks for images commonly halve their input five times.
  constexpr int64_t kUsualSize = 32;
  for (const ValueId id : model.graph.main.inputs) {
    Value& input = model.graph.values[id];
    const auto example = model.exampleInputs.find(input.name);
    for (int axis = 0; input.shape && axis < std::ssize(*input.shape); ++axis) {
      Dimension& size = (*input.shape)[axis];
      if (!size.isDynamic()) continue;
      size.symbol = fmt::format("{}_{}", input.name, axis);
      size.size = axis == 0 ? 1 : kUsualSize;
      if (example != model.exampleInputs.end() && axis < example->second.rank()) size.size = example->second.size(axis);
    }
  }
}

ModelNote findLayers(Program& program, const WeightNamings& namings, GraphBuilder& builder) {
  std::string what = "it has no layers";
  if (findLayersByClass(program, builder)) {
    what = "layers go by their class and have no kwargs, and a layer that is called twice looks like two";
  } else if (findLayersByWeight(program, namings, builder)) {
    what = "only the innermost layers that have weights can be hooked, each being the ops that read those weights";
  }
  return {"plain-export", fmt::format("Saved by Paddle alone: {}. There are no answers to check against. "
                                      "hookscope.export mends this.",
                                      what)};
}

}  // namespace

std::optional<Path> programNamedBy(const Path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return programIn(path);
  if (!fs::exists(path, ignored)) return programBeside(path.string() + ".prefix");
  const std::string name = lowerCase(path.filename().string());
  if (name == "__params__") return programIn(path.has_parent_path() ? path.parent_path() : ".");
  const bool hasTwoExtensions = name.ends_with(".pdiparams.info") || name.ends_with(".hookscope.zip");
  if (!hasTwoExtensions && !name.ends_with(".pdiparams")) return std::nullopt;
  const Path file = hasTwoExtensions ? Path(path).replace_extension() : path;
  if (std::optional<Path> program = programBeside(file)) return program;
  throw error("it holds no program, and there is no {0}.json or {0}.pdmodel beside it", file.stem().string())
      .inFile(path.string())
      .withHint("Keep the files that Paddle saved together, under one name.");
}

Model read(const std::shared_ptr<const MappedFile>& file) {
  Program program = extensionOf(file->path()) == ".json" ? parsePir(file->bytes()) : parseLegacy(file->bytes());
  if (program.outputs.empty()) {
    throw Error("the program has no outputs")
        .withHint("Save it with paddle.jit.save or paddle.static.save_inference_model.");
  }
  Model model{.format = program.format};
  GraphBuilder builder;
  const std::unique_ptr<SideFile> sideFile = program.isLegacy ? nullptr : SideFile::open(*file, model);
  const WeightNamings namings = sideFile ? sideFile->weightNamings() : readWeightInfo(file->path(), model);
  if (sideFile) {
    sideFile->annotate(program, builder);
  } else {
    model.notes.push_back(findLayers(program, namings, builder));
  }

  Lowering lowering(program, builder);
  for (const std::string& name : program.inputs) lowering.defineInput(name, name, ValueRole::Input);
  defineWeights(program, file->path(), namings, lowering, builder, model);
  lowering.lowerProgram();
  if (sideFile) sideFile->setSignatures(lowering, builder);
  builder.nestCalls();
  model.graph = builder.finish();
  model.isTraining = lowering.isTraining();

  if (sideFile) {
    sideFile->applyTo(model);
    model.graph.knownPrecisions = {Respelling::Under::Autocast};
  } else {
    moveSitesIntoLayers(model.graph, lowering.holders());
  }
  nameOpenSizes(model);
  for (const NodeId id : lowering.recurrentNodes()) {
    const Node& node = model.graph.nodes[id];
    model.notes.push_back({"recurrent",
                           node.name + " is a `recurrent` op, which Paddle 3 no longer has. It is lowered to a Loop "
                                       "over its steps, and hooks in its body fire at each.",
                           node.site});
  }
  return model;
}

}  // namespace hookscope::paddle
