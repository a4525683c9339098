#include "core/formats/pt2/reader.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/formats/arrays.h"
#include "core/formats/json_integer.h"
#include "core/formats/json_text.h"
#include "core/formats/pt2/manifest.h"

namespace hookscope::pt2 {
namespace {

constexpr int kSchemaMajor = 8;

/// Parameters, buffers and constants, of which those that share memory become one.
class WeightReader {
 public:
  WeightReader(const Archive& archive, ProgramReader& program, GraphBuilder& builder, Weights& weights)
      : archive_(archive), program_(program), builder_(builder), weights_(weights) {
    for (const std::string kind : {"weights", "constants"}) {
      const std::string config = fmt::format("data/{0}/{1}_{0}_config.json", kind, archive.programName());
      if (archive.contains(config)) configs_.emplace_back("data/" + kind + "/", archive.readJson(config).at("config"));
    }
  }

  void read(const std::string& nameInGraph, const std::string& name, ValueRole role, bool isPersistent) {
    const auto holder =
        std::ranges::find_if(configs_, [&](const auto& config) { return config.second.contains(name); });
    if (holder == configs_.end()) fail("the file does not hold it");
    const Json& entry = holder->second.at(name);
    if (entry.value("use_pickle", false)) {
      throw Error("it is a tensor subclass, which only Python can read")
          .withHint("Export the model with plain tensors.");
    }
    const Json& meta = entry.at("tensor_meta");
    const std::optional<DType> dtype = dtypeOf(meta.at("dtype"));
    if (!dtype) fail("it is {}, which Hookscope does not compute in", dtypeNameOf(meta.at("dtype")));
    const std::string file = holder->first + entry.at("path_name").get<std::string>();
    StoredTensor stored{*dtype, exportedSizes(meta.at("sizes")), storage(file), exportedSizes(meta.at("strides")),
                        integerIn(meta.at("storage_offset").at("as_int"))};

    const std::string memory =
        fmt::format("{} {} {} {}", file, stored.offset, toString(stored.shape), toString(stored.strides));
    if (const auto tied = byMemory_.find(memory); tied != byMemory_.end() && stored.bytes.size > 0) {
      program_.redirect(nameInGraph, tied->second);
      builder_.addAlias(tied->second, name);
      return;
    }
    const ValueId id = byMemory_[memory] = program_.defineInput(nameInGraph, name, role);
    builder_.graph().values[id].isPersistent = isPersistent;
    builder_.graph().values[id].isTrainable = meta.value("requires_grad", true);
    weights_.set(id, std::move(stored));
  }

 private:
  /// Many weights can share one, which a compressed archive would unpack for each.
  const Bytes& storage(const std::string& file) {
    const auto [entry, isNew] = storages_.try_emplace(file);
    if (isNew) entry->second = archive_.read(file);
    return entry->second;
  }

  const Archive& archive_;
  ProgramReader& program_;
  GraphBuilder& builder_;
  Weights& weights_;
  std::vector<std::pair<std::string, Json>> configs_;
  std::map<std::string, ValueId> byMemory_;
  std::map<std::string, Bytes> storages_;
};

/// Defines the graph's inputs, and gives the user's own, flattened.
std::vector<Operand> readInputs(const Json& specs, ProgramReader& program, WeightReader& weights, Graph& graph) {
  struct WeightKind {
    std::string_view type;
    const char* nameKey;
    ValueRole role;
  };
  constexpr WeightKind kWeightKinds[] = {{"parameter", "parameter_name", ValueRole::Parameter},
                                         {"buffer", "buffer_name", ValueRole::Buffer},
                                         {"tensor_constant", "tensor_constant_name", ValueRole::Constant}};
  std::vector<Operand> inputs;
  for (const Json& wrapped : specs) {
    if (!wrapped.is_object() || wrapped.empty()) fail("an input of the program has no type");
    const std::string& type = wrapped.begin().key();
    const Json& spec = wrapped.begin().value();
    if (const auto* kind = std::ranges::find(kWeightKinds, type, &WeightKind::type); kind != std::end(kWeightKinds)) {
      const auto name = spec.at(kind->nameKey).get<std::string>();
      try {
        weights.read(spec.at("arg").at("name"), name, kind->role, spec.value("persistent", true));
      } catch (Error& problem) {
        throw problem.within(fmt::format("{} \"{}\"", type, name));
      }
    } else if (type == "user_input") {
      inputs.push_back(operandOf(spec.at("arg"), [&](const std::string& name) {
        return graph.main.inputs.emplace_back(program.defineInput(name, name, ValueRole::Input));
      }));
    } else if (type == "constant_input") {
      inputs.push_back(program.operand(spec.at("value")));
    }
  }
  return inputs;
}

std::vector<Operand> readOutputs(const Json& specs, const ProgramReader& program, Graph& graph) {
  std::vector<Operand> outputs;
  for (const Json& spec : specs) {
    const char* type = spec.contains("loss_output") ? "loss_output" : "user_output";
    if (spec.contains(type)) outputs.push_back(program.operand(spec.at(type).at("arg")));
  }
  graph.main.outputs = Operand::list(outputs).leaves();
  return outputs;
}

void readSampleInputs(const Archive& archive, Model& model) {
  const std::string name = "data/sample_inputs/" + archive.programName() + ".pt";
  if (!archive.contains(name) || archive.read(name).size == 0) return;
  std::vector<ValueId> inputs = model.graph.main.inputs;
  std::erase_if(inputs, [&](ValueId input) { return model.graph.values[input].isNumber; });
  try {
    const std::vector<StoredTensor> samples = readTorchSave(archive.read(name)).leaves();
    if (samples.size() != inputs.size()) return;
    for (size_t i = 0; i < inputs.size(); ++i)
      model.exampleInputs[model.graph.values[inputs[i]].name] = samples[i].decode();
  } catch (const Error& problem) {
    model.notes.push_back(
        {"no-example", "The example inputs cannot be read, so made-up ones are the default: " + problem.message()});
  }
}

/// Export's symbols (`s72`) say nothing, so those of the inputs become B for a batch, L for a length, or N.
void nameDynamicSizes(Graph& graph) {
  std::map<std::string, std::string> names;
  std::map<std::string, int> uses;
  for (const ValueId input : graph.main.inputs) {
    const std::vector<Dimension> shape = graph.values[input].shape.value_or(std::vector<Dimension>());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!shape[axis].isDynamic() || shape[axis].symbol.ends_with(')') || names.contains(shape[axis].symbol)) continue;
      const std::string later = shape.size() == 2 && graph.values[input].dtype == DType::Int64 ? "L" : "N";
      const std::string name = axis == 0 && shape.size() > 1 ? "B" : later;
      names[shape[axis].symbol] = ++uses[name] == 1 ? name : name + std::to_string(uses[name]);
    }
  }
  for (Value& value : graph.values) {
    for (size_t axis = 0; value.shape && axis < value.shape->size(); ++axis) {
      std::string& symbol = (*value.shape)[axis].symbol;
      if (const auto name = names.find(symbol); name != names.end()) symbol = name->second;
    }
  }
}

void notePlainExport(Model& model) {
  const bool lacksSignatures =
      std::ranges::any_of(model.graph.calls, [](const ModuleCall& call) { return !call.hasSignature; });
  model.notes.push_back(
      {"plain-export",
       fmt::format(
           "Saved by torch.export alone: {}an edit at a module that returns its input (dropout in eval mode) reaches "
           "all later readers of that input, a custom autograd.Function would have lost its backward unnoticed, "
           "and there are no answers to check against. hookscope.export mends this.",
           lacksSignatures ? "modules without a signature have no kwargs, " : "")});
}

Model readProgram(const Archive& archive) {
  const Json json = archive.readJson("models/" + archive.programName() + ".json");
  const std::string version = json.value("torch_version", "");
  if (const int64_t major = integerIn(json.at("schema_version").at("major")); major != kSchemaMajor) {
    throw error("PyTorch {} saved it in schema {}, and Hookscope reads schema {}", version, major, kSchemaMajor)
        .withHint("Export it again with PyTorch 2.10.");
  }
  const Json manifest = readManifest(archive);

  Model model{.format = fmt::format("PyTorch {} export", version.substr(0, version.find('+')))};
  GraphBuilder builder;
  ProgramReader program(json, builder);
  WeightReader weights(archive, program, builder, model.weights);
  const Json& signature = json.at("graph_module").at("signature");
  const std::vector<Operand> inputs = readInputs(signature.at("input_specs"), program, weights, builder.graph());
  program.readNodes();
  program.readSignatures(inputs, readOutputs(signature.at("output_specs"), program, builder.graph()));
  applyManifestToGraph(manifest, program, builder);
  nameDynamicSizes(builder.graph());

  builder.nestCalls();
  // hookscope.export keeps such names apart while it traces.
  if (manifest.empty()) restoreEscapedNames(builder.graph(), program.aliasFacts());
  resolveWrites(builder, program.aliasFacts());
  model.graph = builder.finish();
  model.isTraining = program.isTraining();

  applyManifestToModel(manifest, archive, model);
  if (model.exampleInputs.empty()) readSampleInputs(archive, model);
  if (manifest.empty()) notePlainExport(model);
  return model;
}

}  // namespace

Model read(const std::shared_ptr<const MappedFile>& file) {
  try {
    return readProgram(Archive(file->bytes()));
  } catch (const Json::exception& problem) {
    fail("its program is malformed: {}", jsonFault(problem));
  }
}

}  // namespace hookscope::pt2
