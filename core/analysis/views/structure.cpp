#include "core/analysis/views/structure.h"

#include <algorithm>
#include <map>

#include "core/base/text.h"

namespace hookscope::views {
namespace {

/// Between a softmax and its product lie casts, dropout, masks and reshapes; between ids and their table, fewer.
constexpr int kMostStepsToProduct = 8;
constexpr int kMostStepsToTable = 4;

bool isOneOf(const Node& node, std::initializer_list<std::string_view> names) {
  return node.op && isAmong(node.op->canonical, names);
}

bool isSoftmax(const Node& node) { return isOneOf(node, {"softmax", "_softmax", "_safe_softmax", "special_softmax"}); }
bool isProduct(const Node& node) { return isOneOf(node, {"matmul", "bmm", "mm", "baddbmm", "einsum"}); }
bool isLookUp(const Node& node) {
  return isOneOf(node, {"embedding"}) || node.type.ends_with("EmbedLayerNormalization");
}

bool readsOnlyShape(const Node& node) {
  const std::string type = lowerCase(node.type);
  return type == "shape" || type == "size" || type.find(".shape") != std::string::npos ||
         type.find("_like") != std::string::npos || type.find(".new_") != std::string::npos;
}

bool namesSideInput(const std::string& name) {
  const std::string lower = lowerCase(name);
  return std::ranges::any_of(std::array{"mask", "position", "pos_", "type", "segment", "past", "cache"},
                             [&](const char* word) { return lower.find(word) != std::string::npos; });
}

/// Walks the graph in running order, and follows each value back to a source. Where two sources mix, the one that
/// came in later goes on: a decoder's state reads the encoder's, and still has the decoder's positions.
class Walk {
 public:
  explicit Walk(const Model& model) : model_(model), graph_(model.graph), sourceOf_(graph_.values.size(), kNone) {
    for (const ValueId input : graph_.main.inputs) {
      const Value& value = graph_.values[input];
      if (value.isNumber || !isFloat(value.dtype.value_or(DType::Float32)) || namesSideInput(value.name)) continue;
      sourceOf_[input] = addSource({.input = input});
    }
    forEachStep(graph_, graph_.main, [this](const Step& step) {
      if (step.kind == Step::Kind::Run) visit(graph_.nodes[step.index]);
    });
  }

  Structure result() && {
    for (const auto& [node, attention] : attentions_) structure_.attentions.push_back(attention);
    std::ranges::sort(structure_.attentions, {}, &Attention::site);
    return std::move(structure_);
  }

 private:
  int sourceOf(ValueId value) const { return sourceOf_[graph_.origin(value)]; }
  const Node* producerOf(ValueId value) const {
    const NodeId producer = graph_.values[graph_.origin(value)].producer;
    return producer == kNone ? nullptr : &graph_.nodes[producer];
  }
  int addSource(const Source& source) {
    structure_.sources.push_back(source);
    return static_cast<int>(structure_.sources.size()) - 1;
  }

  void visit(const Node& node) {
    const std::vector<ValueId> args = node.args.leaves();
    int source = kNone;
    for (const ValueId arg : args) source = std::max(source, sourceOf(arg));
    if (readsOnlyShape(node)) source = kNone;
    if (isLookUp(node) && node.site != kNoSite) source = std::max(source, tokensOf(node, args));
    for (const ValueId output : node.outputs) {
      if (output != kNone && !graph_.values[output].isNumber) sourceOf_[output] = source;
    }
    if (node.kind == Node::Kind::Composite) visitComposite(node, args);
    if (isProduct(node) && args.size() >= 2) {
      visitProduct(args[args.size() - 2], args.back());
      visitProduct(args.back(), args[args.size() - 2]);
    }
  }

  /// The integer input that this value is, but for a reshape or a cast.
  ValueId idsBehind(ValueId value) const {
    for (int step = 0; step < kMostStepsToTable; ++step) {
      const Node* producer = producerOf(value);
      if (producer == nullptr || readsOnlyShape(*producer) || producer->args.leaves().empty()) break;
      value = producer->args.leaves().front();
      if (graph_.values[value].isNumber) return kNone;
    }
    const Value& input = graph_.values[graph_.origin(value)];
    const bool isIds = input.role == ValueRole::Input && !input.isNumber && input.dtype && isInteger(*input.dtype);
    return isIds && !namesSideInput(input.name) ? graph_.origin(value) : kNone;
  }

  int tokensOf(const Node& lookUp, const std::vector<ValueId>& args) {
    Source source{.embedding = lookUp.site};
    for (const ValueId arg : args) {
      if (source.input == kNone) source.input = idsBehind(arg);
      const ValueId table = graph_.origin(arg);
      if (source.vocabulary == 0 && model_.weights.contains(table) && model_.weights.shapeOf(table).size() == 2) {
        source.vocabulary = model_.weights.shapeOf(table)[0];
      }
    }
    if (source.input == kNone) return kNone;
    const auto known = std::ranges::find(structure_.sources, source.input, &Source::input);
    return known == structure_.sources.end() ? addSource(source) : static_cast<int>(known - structure_.sources.begin());
  }

  /// Its first argument gives the queries. The next gives the keys, unless the op makes them from the first.
  void visitComposite(const Node& node, const std::vector<ValueId>& args) {
    if (args.empty()) return;
    const int queries = sourceOf(args[0]);
    const int keys = args.size() > 1 && sourceOf(args[1]) != kNone ? sourceOf(args[1]) : queries;
    for (const Step& step : node.regions[0].steps) {
      if (step.kind != Step::Kind::Run) continue;
      const Node& inner = graph_.nodes[step.index];
      if (isSoftmax(inner) && inner.site != kNoSite) attentions_[&inner] = {inner.site, queries, keys};
    }
  }

  /// What the weights are multiplied with has a row for each key.
  void visitProduct(ValueId weights, ValueId weighed) {
    if (model_.weights.contains(graph_.origin(weighed))) return;
    if (const Node* softmax = softmaxBehind(weights)) {
      attentions_.try_emplace(softmax, Attention{softmax->site, sourceOf(weights), sourceOf(weighed)});
    }
  }

  const Node* softmaxBehind(ValueId value) const {
    std::vector<ValueId> front{value};
    for (int step = 0; step < kMostStepsToProduct; ++step) {
      std::vector<ValueId> next;
      for (const ValueId one : front) {
        const Node* node = producerOf(one);
        if (node == nullptr || graph_.values[one].isNumber || !passesWeightsOn(*node)) continue;
        if (isSoftmax(*node) && node->site != kNoSite) return node;
        node->args.forEachLeaf([&](ValueId arg) {
          if (std::ranges::find(next, arg) == next.end()) next.push_back(arg);
        });
      }
      front = std::move(next);
    }
    return nullptr;
  }

  static bool passesWeightsOn(const Node& node) {
    return node.kind == Node::Kind::Plain && !isProduct(node) && !readsOnlyShape(node) &&
           !isOneOf(node, {"linear", "addmm", "topk", "sum", "mean", "conv1d", "conv2d", "convolution"});
  }

  const Model& model_;
  const Graph& graph_;
  std::vector<int> sourceOf_;
  std::map<const Node*, Attention> attentions_;
  Structure structure_;
};

std::vector<Attention> within(const Structure& structure, const SiteTree& sites, SiteId site) {
  std::vector<Attention> found = structure.attentions;
  std::erase_if(found, [&](const Attention& attention) { return !isWithin(sites, attention.site, site); });
  return found;
}

}  // namespace

Structure structureOf(const Model& model) { return Walk(model).result(); }

std::vector<Attention> attentionsAt(const Structure& structure, const SiteTree& sites, SiteId site) {
  for (; site != kNoSite; site = sites[site].parent) {
    std::vector<Attention> found = within(structure, sites, site);
    const SiteId parent = sites[site].parent;
    if (!found.empty() || parent == kNoSite || sites[parent].kind != SiteKind::Op) return found;
  }
  return {};
}

}  // namespace hookscope::views
