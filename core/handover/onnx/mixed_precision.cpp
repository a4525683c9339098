#include "core/handover/onnx/mixed_precision.h"

#include <algorithm>

#include "core/analysis/diagnose/diagnose.h"
#include "core/analysis/diagnose/outcome.h"
#include "core/analysis/session_variants.h"
#include "core/base/text.h"
#include "core/engine/engine.h"
#include "core/engine/shared_inputs.h"
#include "core/formats/load_model.h"
#include "core/formats/onnx/passes.h"
#include "core/handover/onnx/cast_insertion.h"
#include "core/handover/onnx/writer.h"
#include "core/tensor/statistics.h"
#include "core/trace/kept_tensor.h"

namespace hookscope {
namespace {

using namespace onnx;

constexpr int64_t kFirstBFloat16Opset = 13;
/// From here on an initializer need not be an input too.
constexpr int64_t kLeastIrVersion = 4;

bool uses(const PrecisionSpec& spec, DType dtype) {
  return (spec.policy != Policy::None && spec.dtype == dtype) ||
         std::ranges::count(spec.overrides, dtype, &PrecisionOverride::dtype) > 0;
}

void checkTarget(const Model& model, const Path& file) {
  if (extensionOf(file) != ".onnx") throw Error("an ONNX model's name must end in .onnx").inFile(file.string());
  std::vector<Path> sources{model.path};
  for (const auto& mapped : model.files) sources.push_back(mapped->path());
  for (const Path& target : {file, Path(file) += ".data"}) {
    std::error_code missing;
    if (std::ranges::any_of(sources,
                            [&](const Path& source) { return std::filesystem::equivalent(source, target, missing); }))
      throw Error("it would replace the model that it is made from")
          .inFile(target.string())
          .withHint("Choose another name.");
  }
}

/// Some exporters list weights among the inputs, where their types could not change.
void unlistWeights(ModelProto& proto, const Graph& graph) {
  std::erase_if(proto.graph.inputs, [&](const ValueProto& input) {
    return std::ranges::none_of(graph.main.inputs, [&](ValueId id) { return graph.values[id].name == input.name; });
  });
  proto.irVersion = std::max(proto.irVersion, kLeastIrVersion);
}

void replaceWeights(ModelProto& proto, const ConstantEdits& edits) {
  forEachGraph(proto.graph, [&](GraphProto& graph) {
    for (TensorProto& tensor : graph.initializers) {
      if (const auto edited = edits.weights.find(tensor.name); edited != edits.weights.end())
        tensor.stored = tensorOf(tensor.name, edited->second).stored;
    }
  });
}

std::string summaryOf(const ModelProto& proto, const Path& file, const std::optional<Path>& data) {
  size_t casts = 0;
  size_t floats = 0;
  size_t low = 0;
  forEachGraph(proto.graph, [&](const GraphProto& graph) {
    casts += std::ranges::count(graph.nodes, "Cast", &NodeProto::type);
    for (const TensorProto& tensor : graph.initializers) {
      floats += tensor.foreignType.empty() && isFloat(tensor.stored.dtype) ? 1 : 0;
      low += isLowPrecision(tensor.stored.dtype) ? 1 : 0;
    }
  });
  return fmt::format("Wrote {}{}, with {} cast{}, and {} of {} float tensors stored in 16 bits.", file.string(),
                     data ? " and " + data->filename().string() : "", casts, casts == 1 ? "" : "s", low, floats);
}

Tensors outputsOf(const std::shared_ptr<const Model>& model, const Session& session, const std::stop_token& stop) {
  const auto control = std::make_shared<RunControl>();
  const std::stop_callback cancel(stop, [&] { control->cancel(); });
  const Trace trace = Engine(model).run(session, {.control = control});
  if (trace.failure() != nullptr) throw Error(trace.failure()->error);
  if (trace.result() == nullptr) fail("that was cancelled");
  Tensors outputs;
  for (const TensorRecord& output : trace.result()->outputs) outputs.push_back(output.values->load());
  return outputs;
}

void compareRuns(const std::shared_ptr<const Model>& model, const Session& session, const Path& file,
                 const std::stop_token& stop, SavedOnnx& saved) {
  try {
    Session pass = withoutWatching(withoutExpectations(withoutLoss(batchesOf(*model, session).front())));
    pass.generate.reset();
    const Tensors expected = outputsOf(model, pass, stop);
    // As tensors, since the new file may lie far from the model's tokenizer.
    const std::shared_ptr<const Model> reopened = loadModel(file);
    Session plain{.model = file};
    plain.inputs = borrowedInputs(*model, pass, *reopened);
    const Tensors actual = outputsOf(reopened, plain, stop);
    double worst = 0;
    for (size_t i = 0; i < expected.size(); ++i) worst = std::max(worst, relativeError(actual.at(i), expected[i]));
    saved.agrees = worst <= diagnosis::toleranceOf(*model, session);
    saved.verdict =
        worst == 0 ? "Opened again in Hookscope, it gives the session's outputs exactly."
                   : fmt::format("Opened again in Hookscope, its outputs are {} {:.2g} of the session's largest value.",
                                 saved.agrees ? "within" : "off by", worst);
  } catch (const Error& problem) {
    saved.verdict = "It could not be compared with the session: " + problem.message();
  }
}

}  // namespace

bool isOnnx(const Model& model) { return model.format.starts_with("ONNX"); }

SavedOnnx saveMixedPrecision(const std::shared_ptr<const Model>& model, const Session& session, const Path& file,
                             bool emulates, const std::stop_token& stop) {
  if (!isOnnx(*model)) {
    throw Error("only an ONNX model can be saved with its casts")
        .inFile(model->path.string())
        .withHint("For a PyTorch or Paddle model, use hookscope script.");
  }
  checkTarget(*model, file);
  checkSession(*model, session);
  const auto source = std::ranges::find(model->files, model->path, &MappedFile::path);
  const std::shared_ptr<const MappedFile> mapped =
      source != model->files.end() ? *source : MappedFile::open(model->path);
  if (std::ranges::any_of(model->files, &MappedFile::changedOnDisk))
    throw Error("it has changed since it was opened").inFile(model->path.string()).withHint("Reload it first.");

  ModelProto proto = parseModel(*mapped);
  for (const FunctionProto& function : proto.functions)
    proto.opsets.insert(function.opsets.begin(), function.opsets.end());
  const bool usesBFloat16 = uses(session.precision, DType::BFloat16);
  if (usesBFloat16 && proto.opsets[""] < kFirstBFloat16Opset) {
    throw error("opset {} has no bfloat16", proto.opsets[""])
        .inFile(model->path.string())
        .withHint("Export it with opset 13 or newer, or use float16.");
  }
  const ConstantEdits edits = constantEditsOf(*model, session);
  makeExplicit(proto);
  unlistWeights(proto, model->graph);
  replaceWeights(proto, edits);
  const std::set<std::string> widened =
      insertCasts(proto, model->graph, planPrecision(*model, session.precision), edits, emulates);

  if (stop.stop_requested()) fail("it was cancelled");
  SavedOnnx saved{.summary = summaryOf(proto, file, saveModel(proto, file)), .notes = edits.notes};
  if (!widened.empty()) {
    saved.notes.push_back(fmt::format(
        "These ops compute in float32 between casts, since the file's opset has no 16-bit form of them: {}.",
        join({widened.begin(), widened.end()}, ", ")));
  }
  if (!proto.functions.empty())
    saved.notes.emplace_back("Functions are inlined, since each call has its own precision.");
  if (session.train) saved.notes.emplace_back("The weights are those before the session's training.");
  if (usesBFloat16 && !emulates)
    saved.notes.emplace_back(
        "ONNX Runtime has few bfloat16 kernels for a CPU. To run it there, save it emulated (--emulate).");
  compareRuns(model, session, file, stop, saved);
  return saved;
}

}  // namespace hookscope
