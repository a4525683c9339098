#include "core/amp/paddle_policy.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"

namespace hookscope {
namespace {

using Level = PrecisionSpec::Level;
using Rule = NodePrecision::Rule;

constexpr std::string_view kPirDialect = "pd_op.";

bool isFused(std::string_view name) { return isAmong(name, {"fused_attention", "fused_feedforward"}); }

const std::string* firstShared(const LegacyNames& names, const LegacyNames& list) {
  const auto found = std::ranges::find_first_of(names, list);
  return found == names.end() ? nullptr : &*found;
}

std::vector<size_t> placesAfterFirst(const Node& node) {
  std::vector<size_t> places;
  for (size_t i = 1; i < node.args.items.size(); ++i) places.push_back(i);
  return places;
}

/// ONNX spells `x / 2` with a float32 tensor, where Paddle has an attribute.
std::vector<size_t> scalarConstantsOf(const Graph& graph, const Node& node) {
  std::vector<size_t> places;
  for (size_t i = 0; i < node.args.items.size(); ++i) {
    if (!node.args.items[i].isLeaf()) continue;
    const Value& value = graph.values[graph.origin(node.args.items[i].leaf)];
    if (value.role == ValueRole::Constant && value.shape && value.shape->empty()) places.push_back(i);
  }
  return places;
}

}  // namespace

std::vector<size_t> normWeightsOf(const Node& node, std::string_view legacyName) {
  if (isAmong(legacyName, {"batch_norm", "sync_batch_norm", "layer_norm"})) return placesAfterFirst(node);
  std::vector<size_t> places;
  for (size_t i = 0; isFused(legacyName) && i < node.args.keys.size(); ++i) {
    if (node.args.keys[i].starts_with("ln")) places.push_back(i);
  }
  return places;
}

PaddlePolicy::PaddlePolicy(const Model& model, const PrecisionSpec& spec)
    : model_(model), spec_(spec), isPaddleModel_(model.format.starts_with("Paddle")) {
  if (const std::string* name = firstShared(spec.customWhiteList, spec.customBlackList)) {
    Error problem = error("\"{}\" is on both custom_white_list and custom_black_list", *name);
    throw spec.places.locate(problem.withHint("Take it off one of them."), "custom_black_list");
  }
}

std::string PaddlePolicy::ownNameOf(const Node& node) const {
  if (!isPaddleModel_) return node.op->canonical;
  std::string name = node.type.substr(node.type.starts_with(kPirDialect) ? kPirDialect.size() : 0);
  if (name.ends_with('_')) name.pop_back();
  return name;
}

const PaddlePolicy::Verdict& PaddlePolicy::verdictOn(const Node& node) const {
  const std::string name = ownNameOf(node);
  const auto [entry, isNew] = verdicts_.try_emplace(name);
  Verdict& verdict = entry->second;
  if (!isNew) return verdict;
  if (isPaddleModel_) {
    verdict.names = {node.type.starts_with(kPirDialect) ? legacyNameOfPirOp(name) : name};
  } else {
    verdict.names = legacyNamesOfCanonicalOp(name);
  }
  verdict.precision = decide(verdict.names);
  return verdict;
}

NodePrecision PaddlePolicy::decide(const LegacyNames& names) const {
  const std::string& name = names.front();
  const PaddleList list = defaultPaddleList(name, spec_.level, spec_.dtype);
  NodePrecision result;
  if (const std::string* black = firstShared(names, spec_.customBlackList)) {
    return {Rule::Cast, DType::Float32, *black + " is on the custom black list"};
  }
  if (const std::string* white = firstShared(names, spec_.customWhiteList)) {
    result = {Rule::Cast, spec_.dtype, *white + " is on the custom white list"};
  } else if (list == PaddleList::White) {
    result = {Rule::Cast, spec_.dtype, name + " is on the white list"};
  } else if (list == PaddleList::Black) {
    return {Rule::Cast, DType::Float32, name + " is on the black list"};
  } else if (spec_.level == Level::OD) {
    return {Rule::Cast, DType::Float32, name + " is not on the white list, so at OD it runs in float32"};
  } else if (spec_.level == Level::O2 && !spec_.usePromote) {
    result = {Rule::Cast, spec_.dtype, name + " is not on the black list, and use_promote is off"};
  } else {
    result = {Rule::Promote, spec_.dtype, name + " is on neither list, so it takes the widest of its inputs"};
  }
  if (!lacksPaddleKernel(name, spec_.dtype)) return result;
  return {Rule::Cast, DType::Float32, fmt::format("Paddle has no {} kernel for {}", nameOf(spec_.dtype), name)};
}

bool PaddlePolicy::isExempt(const Node& node) const {
  if (!node.op || node.site == kNoSite || isExplicitCast(node) || node.op->canonical == "alias") return true;
  const std::string name = ownNameOf(node);
  // A PIR program spells eager mode's batch_norm as the in-place op.
  if (node.inPlace && name != "batch_norm") return true;
  if (isPaddleModel_) return isAmong(name, {"assign", "share_data"}) || node.type.starts_with("builtin.");
  // Paddle needs no op for any of these.
  return isAmong(name, {"clone", "contiguous", "detach", "lift_fresh_copy", "getitem", "shape", "size"}) ||
         name.starts_with("sym_") || name.starts_with("_assert") || name.starts_with("new_");
}

NodePrecision PaddlePolicy::planNode(const Node& node) const {
  if (isExempt(node)) return {};
  const Verdict& verdict = verdictOn(node);
  NodePrecision result = verdict.precision;
  result.normWeights = normWeightsOf(node, verdict.names.front());
  result.castsKwargs = !isPaddleModel_;
  if (!isPaddleModel_) result.numbers = scalarConstantsOf(model_.graph, node);
  return result;
}

bool PaddlePolicy::keepsWeightsInFloat32(std::string_view opOrClass) const {
  std::string name = lowerCase(opOrClass);
  std::erase(name, '_');
  if (name.starts_with("batchnorm") || name == "syncbatchnorm") return true;
  return spec_.dtype == DType::Float16 && (name == "layernorm" || name.starts_with("instancenorm"));
}

void PaddlePolicy::planStoredValues(std::vector<std::optional<DType>>& storedAs) const {
  if (spec_.level != Level::O2) return;
  const Graph& graph = model_.graph;
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    const Value& value = graph.values[id];
    // Paddle makes a buffer of every tensor that a layer holds, though the state dict leaves those out.
    const bool isWeight = value.role == ValueRole::Parameter || value.role == ValueRole::Buffer ||
                          (value.role == ValueRole::Constant && isPaddleModel_);
    if (!isWeight || value.site == kNoSite || !value.dtype || elementOf(*value.dtype) != Element::Float) continue;
    if (!keepsWeightsInFloat32(model_.sites()[model_.sites()[value.site].parent].type)) storedAs[id] = spec_.dtype;
  }
  // Many files do not say which class of layer holds a weight, but the op that reads it tells.
  for (const Node& node : graph.nodes) {
    if (!node.op || node.site == kNoSite) continue;
    const std::string& name = verdictOn(node).names.front();
    if (!keepsWeightsInFloat32(isFused(name) ? "layer_norm" : name)) continue;
    for (const size_t place : isFused(name) ? normWeightsOf(node, name) : placesAfterFirst(node)) {
      node.args.items[place].forEachLeaf([&](ValueId value) { storedAs[graph.origin(value)].reset(); });
    }
  }
}

std::vector<std::string> PaddlePolicy::warnings() const {
  std::set<std::string> inModel;
  for (const Node& node : model_.graph.nodes) {
    if (node.op && node.site != kNoSite) inModel.insert(verdictOn(node).names.begin(), verdictOn(node).names.end());
  }
  LegacyNames known(inModel.begin(), inModel.end());
  for (std::string& name : wellKnownLegacyNames()) {
    if (!inModel.contains(name)) known.push_back(std::move(name));
  }

  std::vector<std::string> warnings;
  const auto check = [&](const char* key, const std::string& name) {
    if (inModel.contains(name)) return;
    const std::string start = fmt::format("\"{}\" in {} names no op of this model", name, key);
    for (const std::string& legacy : {legacyNameOfPirOp(name), legacyNamesOfCanonicalOp(name).front()}) {
      if (!inModel.contains(legacy)) continue;
      warnings.push_back(fmt::format("{}: Paddle's lists take legacy names. Did you mean \"{}\"?", start, legacy));
      return;
    }
    if (std::ranges::find(known, name) == known.end()) warnings.push_back(start + ". " + suggestion(name, known));
  };
  for (const std::string& name : spec_.customWhiteList) check("custom_white_list", name);
  for (const std::string& name : spec_.customBlackList) check("custom_black_list", name);
  return warnings;
}

}  // namespace hookscope
