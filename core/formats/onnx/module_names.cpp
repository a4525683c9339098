#include <algorithm>
#include <charconv>

#include "core/base/text.h"
#include "core/formats/onnx/passes.h"

namespace hookscope::onnx {
namespace {

constexpr size_t kFingerprintBytes = 64;

/// The strings of a Python list literal.
Names parseStrings(std::string_view literal) {
  Names strings;
  for (size_t at = literal.find_first_of("'\""); at < literal.size(); at = literal.find_first_of("'\"", at + 1)) {
    const char quote = literal[at];
    std::string& text = strings.emplace_back();
    for (++at; at < literal.size() && literal[at] != quote; ++at) {
      if (literal[at] == '\\' && at + 1 < literal.size()) ++at;
      text += literal[at];
    }
  }
  return strings;
}

std::string metadataOf(const NodeProto& node, const std::string& key) {
  const auto found = node.metadata.find("pkg.torch.onnx." + key);
  return found == node.metadata.end() ? "" : found->second;
}

/// `fc_2` is (`fc`, 2). A name without such an ending has the number -1.
std::pair<std::string, int> splitNumber(const std::string& name) {
  const size_t mark = name.rfind('_');
  int number = -1;
  if (mark == std::string::npos) return {name, -1};
  const char* end = name.data() + name.size();
  if (std::from_chars(name.data() + mark + 1, end, number).ptr != end || number < 0) return {name, -1};
  return {name.substr(0, mark), number};
}

/// The layer of a Paddle parameter: `linear_0.w_0`, or `conv1_weights` where the model named it.
std::string paddleLayerOf(const std::string& parameter) {
  const std::string stem = splitNumber(parameter).first;
  if (stem.ends_with(".w") || stem.ends_with(".b")) return stem.substr(0, stem.size() - 2);
  for (const std::string_view ending : {"_weights", "_scale", "_offset"}) {
    if (parameter.ends_with(ending)) return parameter.substr(0, parameter.size() - ending.size());
  }
  return {};
}

std::string paddleClassOf(const std::string& layer) {
  static const std::map<std::string, std::string> classes{{"linear", "Linear"},
                                                          {"embedding", "Embedding"},
                                                          {"conv1d", "Conv1D"},
                                                          {"conv2d", "Conv2D"},
                                                          {"conv3d", "Conv3D"},
                                                          {"conv2d_transpose", "Conv2DTranspose"},
                                                          {"batch_norm", "BatchNorm"},
                                                          {"batch_norm1d", "BatchNorm1D"},
                                                          {"batch_norm2d", "BatchNorm2D"},
                                                          {"layer_norm", "LayerNorm"},
                                                          {"group_norm", "GroupNorm"},
                                                          {"p_re_lu", "PReLU"}};
  const auto found = classes.find(splitNumber(layer).first);
  return found == classes.end() ? "" : found->second;
}

/// True for a result of one of Paddle's ops, false for a step on the way that the converter named.
bool isPaddleValue(const std::string& name) {
  return name.starts_with("p2o.pd_op.") || name.find(".tmp_") != std::string::npos;
}

bool beginsLayer(const NodeProto& node) {
  return node.type.starts_with("Conv") || node.type.ends_with("Normalization") || node.type == "MatMul";
}

}  // namespace

bool isFromPaddle(const ModelProto& model) {
  return model.producer == "PaddlePaddle" || std::ranges::any_of(model.graph.nodes, [](const NodeProto& node) {
           return node.name.starts_with("p2o.") || (!node.outputs.empty() && node.outputs[0].starts_with("p2o."));
         });
}

ModuleNames::ModuleNames(const ModelProto& model, GraphBuilder& builder)
    : builder_(builder), isFromPaddle_(isFromPaddle(model)) {
  forEachGraph(model.graph, [&](const GraphProto& graph) {
    for (const TensorProto& tensor : graph.initializers) initializers_[tensor.name] = &tensor;
  });
}

std::string ModuleNames::weightsOf(const NodeProto& node) const {
  std::string fingerprint;
  for (const std::string& name : node.inputs) {
    const auto found = initializers_.find(name);
    if (found == initializers_.end() || found->second->wasNode || !isFloat(found->second->stored.dtype)) continue;
    const StoredTensor& stored = found->second->stored;
    fingerprint += toString(stored.shape);
    fingerprint += stored.bytes.view().substr(0, kFingerprintBytes);
  }
  return fingerprint;
}

std::vector<ModuleTrace> ModuleNames::trace(const GraphProto& graph) {
  if (isFromPaddle_) return fromPaddleNames(graph);
  std::vector<ModuleTrace> traces;
  traces.reserve(graph.nodes.size());
  for (const NodeProto& node : graph.nodes) {
    traces.push_back(metadataOf(node, "name_scopes").empty() ? fromName(node) : fromScopes(node));
  }
  return traces;
}

ModuleTrace ModuleNames::fromScopes(const NodeProto& node) {
  const Names scopes = parseStrings(metadataOf(node, "name_scopes"));
  // What PyTorch writes for a node that one of its own passes has added.
  if (std::ranges::count(scopes, "_empty_nn_module_stack_from_metadata_hook") > 0) return {};
  const Names classes = parseStrings(metadataOf(node, "class_hierarchy"));
  ModuleTrace trace{.isKnown = true};
  std::string className;
  // The last entry is the op itself.
  for (size_t i = 0; i + 1 < scopes.size(); ++i) {
    className = i < classes.size() ? classes[i] : "";
    const std::string path = scopes[i].substr(0, scopes[i].rfind('@'));
    builder_.declareModule(path, className.substr(className.rfind('.') + 1));
    if (!path.empty() && (trace.paths.empty() || trace.paths.back() != path)) trace.paths.push_back(path);
  }
  const std::string stack = metadataOf(node, "stack_trace");
  const std::string line = stack.substr(std::min(stack.rfind("File \""), stack.size()));
  const std::string weights = weightsOf(node);
  trace.likeness = fmt::format("{} {} {} {}", trace.paths.empty() ? "" : trace.paths.back(), node.type, weights,
                               className.starts_with("torch.nn.") ? "" : line);
  trace.isWholeCall = className.starts_with("torch.nn.") || !weights.empty();
  return trace;
}

bool ModuleNames::isRepeatOf(const std::string& path, const std::string& first, const std::string& weights) const {
  const auto sibling = seen_.find(first);
  const auto under = initializers_.lower_bound(path + ".");
  if (sibling == seen_.end() || seen_.contains(path)) return false;
  if (under != initializers_.end() && under->first.starts_with(path + ".")) return false;
  // Folded weights have lost their names, but a second call still reads the numbers that the first did.
  return weights.empty() || std::ranges::find(sibling->second, weights) != sibling->second.end();
}

bool ModuleNames::readsWeightOf(const NodeProto& node, const std::string& path) const {
  bool readsNamedWeight = false;
  for (const std::string& name : node.inputs) {
    if (!initializers_.contains(name) || name.starts_with("onnx::") || name.starts_with('/')) continue;
    if (name.starts_with(path + ".")) return true;
    readsNamedWeight = true;
  }
  const auto earlier = seen_.find(path);
  return !readsNamedWeight && earlier != seen_.end() && std::ranges::count(earlier->second, weightsOf(node)) > 0;
}

ModuleTrace ModuleNames::fromName(const NodeProto& node) {
  std::vector<std::string_view> pieces = split(node.name, '/');
  // ONNX Runtime names a fused node after one that it replaces: `/norm/Mul/LayerNormFusion/`.
  if (pieces.size() > 1 && pieces.back().empty()) pieces.pop_back();
  if (pieces.size() > 1 && pieces.back().find("Fusion") != std::string_view::npos) pieces.pop_back();
  // The quantizer names the nodes that it adds after a tensor, which says nothing of where they belong.
  if (pieces.size() < 2 || node.name.ends_with("_QuantizeLinear") || node.name.ends_with("_DequantizeLinear"))
    return {};
  ModuleTrace trace{.isKnown = true, .repeat = 0};
  std::string path;
  std::string previous;
  for (size_t i = 0; i + 1 < pieces.size(); ++i) {
    if (pieces[i].empty()) continue;
    if (!previous.empty() && pieces[i].starts_with(previous + ".")) {
      path += pieces[i].substr(previous.size());
    } else {
      path += fmt::format("{}{}", path.empty() ? "" : ".", pieces[i]);
    }
    previous = pieces[i];
    trace.paths.push_back(path);
  }
  if (trace.paths.empty()) return trace;

  const std::string weights = weightsOf(node);
  const auto numbered = splitNumber(path);
  const bool mayRepeat = node.name.starts_with('/') && numbered.second > 0;
  const auto [entry, isNew] = innermost_.try_emplace(path, path, 0);
  if (isNew && mayRepeat && isRepeatOf(path, numbered.first, weights)) entry->second = numbered;
  // Where a real `ln_1` stands beside `ln`, the second call of `ln` shares its name. The weights tell them apart.
  const bool sharesName = mayRepeat && entry->second != numbered && seen_.contains(numbered.first) &&
                          !readsWeightOf(node, path) && readsWeightOf(node, numbered.first);
  std::tie(trace.paths.back(), *trace.repeat) = sharesName ? numbered : entry->second;
  for (const std::string& each : trace.paths) seen_[each];
  if (!weights.empty()) seen_[trace.paths.back()].push_back(weights);
  trace.likeness = fmt::format("{} {}", trace.paths.back(), sharesName ? node.type : pieces.back());
  trace.isWholeCall = true;
  return trace;
}

// paddle2onnx keeps no layer names, but those of the parameters. The nodes of an op that reads one make that layer.
std::vector<ModuleTrace> ModuleNames::fromPaddleNames(const GraphProto& graph) {
  const size_t count = graph.nodes.size();
  std::vector<size_t> opOf(count);
  Names layers(count);
  std::unordered_map<std::string, size_t> firstReader;
  for (size_t i = count; i-- > 0;) {
    const NodeProto& node = graph.nodes[i];
    const std::string result = node.outputs.empty() ? "" : node.outputs[0];
    const auto reader = firstReader.find(result);
    const bool endsOp =
        isPaddleValue(result) || reader == firstReader.end() || beginsLayer(graph.nodes[reader->second]);
    opOf[i] = endsOp ? i : opOf[reader->second];
    for (const std::string& name : node.reads()) {
      firstReader[name] = i;
      if (initializers_.contains(name) && !paddleLayerOf(name).empty()) layers[opOf[i]] = paddleLayerOf(name);
    }
  }

  std::vector<ModuleTrace> traces(count, {.isKnown = true});
  std::unordered_map<std::string, std::string> convolvedBy;
  for (size_t i = 0; i < count; ++i) {
    const NodeProto& node = graph.nodes[i];
    std::string& layer = layers[opOf[i]];
    // A convolution's bias is reshaped, and loses its name when that is folded.
    if (layer.empty() && node.type == "Add" && node.inputs.size() == 2 && convolvedBy.contains(node.inputs[0]) &&
        initializers_.contains(node.inputs[1]) && node.inputs[1].find("reshape") != std::string::npos) {
      layer = convolvedBy[node.inputs[0]];
    }
    if (layer.empty()) continue;
    if (!node.outputs.empty() && (node.type.starts_with("Conv") || (node.type == "Identity" && !node.inputs.empty() &&
                                                                    convolvedBy.contains(node.inputs[0])))) {
      convolvedBy[node.outputs[0]] = layer;
    }
    builder_.declareModule(layer, paddleClassOf(layer));
    const std::string weights = weightsOf(node);
    traces[i] = {{layer}, true, {}, node.type + weights, !weights.empty()};
  }
  return traces;
}

}  // namespace hookscope::onnx
