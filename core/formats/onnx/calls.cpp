#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_set>

#include "core/formats/onnx/passes.h"

namespace hookscope::onnx {
namespace {

/// Positions of nodes in their graph, ascending.
using Nodes = std::vector<int>;

bool measures(const NodeProto& node) { return node.type == "Shape" || node.type == "Size"; }

bool computesSizes(const NodeProto& node) {
  static const std::unordered_set<std::string> types{"Gather", "Slice",    "Concat", "Unsqueeze",  "Squeeze", "Reshape",
                                                     "Cast",   "Identity", "Add",    "Sub",        "Mul",     "Div",
                                                     "Mod",    "Neg",      "Abs",    "Min",        "Max",     "Floor",
                                                     "Ceil",   "Equal",    "Where",  "ReduceProd", "Sqrt"};
  return types.contains(node.type);
}

bool rearrangesOrMasks(const NodeProto& node) {
  static const std::unordered_set<std::string> types{
      "Cast",   "CastLike", "Identity", "Unsqueeze",       "Squeeze", "Reshape",       "Flatten", "Transpose",
      "Expand", "Slice",    "Range",    "ConstantOfShape", "Trilu",   "Where",         "Not",     "And",
      "Or",     "Equal",    "Less",     "LessOrEqual",     "Greater", "GreaterOrEqual"};
  return types.contains(node.type);
}

void keepCommonPrefix(std::optional<Names>& common, const std::optional<Names>& other) {
  if (!other) return;
  if (!common) common = other;
  common->erase(std::ranges::mismatch(*common, *other).in1, common->end());
}

/// What is known of the whole model.
struct Shared {
  ModuleNames names;
  std::unordered_set<std::string> weights;
  std::unordered_set<std::string> scalarsAndSizes;  ///< The weights that shape arithmetic may read.
  int callCount = 0;
};

class Arranger {
 public:
  Arranger(GraphProto& graph, Shared& shared, std::vector<CallScope> around)
      : graph_(graph),
        shared_(shared),
        around_(std::move(around)),
        traces_(shared.names.trace(graph)),
        facts_(graph.nodes.size()) {
    for (ModuleTrace& trace : traces_) {
      std::erase_if(trace.paths, [&](const std::string& path) {
        return std::ranges::find(around_, path, &CallScope::path) != around_.end();
      });
    }
  }

  void arrange() {
    link();
    placeUnknownNodes();
    Nodes all(facts_.size());
    std::iota(all.begin(), all.end(), 0);
    schedule(all, around_);
    for (const int i : all) {
      graph_.nodes[i].sharesSizes = facts_[i].isSize && std::ranges::any_of(facts_[i].readers, [&](int reader) {
                                      return !std::ranges::equal(graph_.nodes[reader].calls, graph_.nodes[i].calls, {},
                                                                 &CallScope::key, &CallScope::key);
                                    });
    }
    std::vector<NodeProto> nodes;
    for (const int i : order_) nodes.push_back(std::move(graph_.nodes[i]));
    graph_.nodes = std::move(nodes);
    for (NodeProto& node : graph_.nodes) {
      for (Attribute& attribute : node.attributes) {
        for (GraphProto& inner : attribute.graphs) Arranger(inner, shared_, node.calls).arrange();
      }
    }
  }

 private:
  struct Facts {
    Nodes producers;
    Nodes readers;
    bool readsInput = false;
    bool givesOutput = false;
    bool isSize = false;
    /// It depends on the values of an input. The rest is shared between calls, or folded out of some.
    bool isData = false;
    bool isScheduled = false;
  };

  /// A call, or with an empty path one node.
  struct Item {
    std::string path;
    Nodes nodes;
  };

  void link() {
    std::unordered_map<std::string, int> producers;
    for (int i = 0; i < facts_.size(); ++i) {
      const NodeProto& node = graph_.nodes[i];
      Facts& facts = facts_[i];
      bool readsOnlySizes = true;
      for (const std::string& name : node.reads()) {
        if (const auto found = producers.find(name); found != producers.end()) {
          facts.producers.push_back(found->second);
          facts_[found->second].readers.push_back(i);
          facts.isData = facts.isData || facts_[found->second].isData;
          readsOnlySizes = readsOnlySizes && facts_[found->second].isSize;
        } else {
          facts.readsInput = facts.readsInput || !shared_.weights.contains(name);
          readsOnlySizes = readsOnlySizes && shared_.scalarsAndSizes.contains(name);
        }
      }
      facts.isData = (facts.isData || facts.readsInput) && !measures(node);
      facts.isSize = measures(node) || (readsOnlySizes && computesSizes(node));
      for (const std::string& name : node.outputs) producers[name] = i;
    }
    for (const ValueProto& output : graph_.outputs) {
      if (producers.contains(output.name)) facts_[producers[output.name]].givesOutput = true;
    }
  }

  /// A node without a trace joins the deepest module common to its producers and readers.
  void placeUnknownNodes() {
    const int count = static_cast<int>(facts_.size());
    std::vector<std::optional<Names>> above(count);
    std::vector<std::optional<Names>> below(count);
    const auto spread = [&](std::vector<std::optional<Names>>& common, int i, const Nodes& neighbours, bool atEdge) {
      if (traces_[i].isKnown || atEdge) common[i] = traces_[i].paths;
      if (traces_[i].isKnown) return;
      for (const int neighbour : neighbours) keepCommonPrefix(common[i], common[neighbour]);
    };
    for (int i = 0; i < count; ++i) spread(above, i, facts_[i].producers, facts_[i].readsInput);
    for (int i = count; i-- > 0;) spread(below, i, facts_[i].readers, facts_[i].givesOutput);
    for (int i = 0; i < count; ++i) {
      // Modules should take and give floats, so quantizing goes with the readers and its undoing with the producer.
      const std::string& type = graph_.nodes[i].type;
      const Nodes& producers = facts_[i].producers;
      if (type == "DynamicQuantizeLinear") above[i].reset();
      if (type == "DequantizeLinear" && !producers.empty() && traces_[producers[0]].isKnown) below[i].reset();
      keepCommonPrefix(above[i], below[i]);
      traces_[i].paths = above[i].value_or(Names());
    }
    for (int i = 0; i < count; ++i) {
      if (measures(graph_.nodes[i]) && !traces_[i].repeat) moveToItsTensor(i);
    }
  }

  /// torch.export takes a size from any tensor that has it, which must not make that tensor a module's argument.
  void moveToItsTensor(int i) {
    const Facts& facts = facts_[i];
    if (facts.readsInput) traces_[i].paths.clear();
    if (facts.producers.empty()) return;
    const int producer = facts.producers[0];
    std::optional<Names> common = traces_[producer].paths;
    for (const int reader : facts_[producer].readers) {
      if (!measures(graph_.nodes[reader])) keepCommonPrefix(common, traces_[reader].paths);
    }
    traces_[i].paths = *common;
  }

  bool counts(int node) const { return facts_[node].isData && traces_[node].isKnown; }

  /// Which of `data`, the counted nodes of one module, follow a counted node of another.
  std::vector<bool> gapsIn(const Nodes& data) const {
    std::vector<bool> gaps(data.size());
    for (size_t k = 1; k < data.size(); ++k) {
      for (int i = data[k - 1] + 1; i < data[k] && !gaps[k]; ++i) gaps[k] = counts(i);
    }
    return gaps;
  }

  /// True if from `start` up to the next gap, the nodes are copies of the first `period`.
  bool repeats(const Nodes& data, const std::vector<bool>& gaps, size_t start, size_t period) const {
    size_t end = start + period;
    for (; end < data.size() && !gaps[end]; ++end) {
      if (traces_[data[end]].likeness != traces_[data[end - period]].likeness) return false;
    }
    return (end - start) % period == 0 && (period > 1 || traces_[data[start]].isWholeCall);
  }

  /// The first counted node of each later call of a module. `depth` is the module's place in the nodes' paths.
  std::set<int> restartsIn(const Nodes& nodes, size_t depth) const {
    constexpr int kUnknown = -1;
    const auto ownRepeat = [&](int i) {
      return traces_[i].paths.size() == depth + 1 ? traces_[i].repeat.value_or(kUnknown) : kUnknown;
    };
    Nodes data = nodes;
    std::erase_if(data, [&](int i) { return !counts(i); });
    std::set<int> numbers;
    for (const int i : data) {
      if (ownRepeat(i) != kUnknown) numbers.insert(ownRepeat(i));
    }
    if (numbers.size() == 1) return {};

    const std::vector<bool> gaps = gapsIn(data);
    std::set<int> restarts;
    int number = kUnknown;
    size_t start = 0;
    size_t lastGap = 0;
    for (size_t k = 0; k < data.size(); ++k) {
      const int own = ownRepeat(data[k]);
      if (gaps[k]) lastGap = k;
      const bool mayEnd = k > start && (numbers.empty() || (number != kUnknown && own != number));
      const bool startsOver = mayEnd && traces_[data[k]].likeness == traces_[data[start]].likeness &&
                              (gaps[k] || repeats(data, gaps, start, k - start));
      if (startsOver || (own != kUnknown && number != kUnknown && own != number)) {
        start = startsOver || lastGap <= start ? k : lastGap;
        // Shape arithmetic between two calls leads up to the later one.
        restarts.insert(data[start - 1] + 1);
        number = kUnknown;
      }
      if (own != kUnknown) number = own;
    }
    return restarts;
  }

  std::vector<Item> itemsOf(const Nodes& nodes, size_t depth) const {
    std::vector<Item> items;
    std::map<std::string, Nodes> byModule;
    for (const int i : nodes) {
      if (traces_[i].paths.size() > depth) {
        byModule[traces_[i].paths[depth]].push_back(i);
      } else {
        items.push_back({"", {i}});
      }
    }
    for (const auto& [path, members] : byModule) {
      std::set<int> restarts = restartsIn(members, depth);
      items.push_back({path});
      for (const int i : members) {
        if (!restarts.empty() && i >= *restarts.begin()) {
          restarts.erase(restarts.begin());
          items.push_back({path});
        }
        items.back().nodes.push_back(i);
      }
    }
    return items;
  }

  /// Those of the item's nodes that can run before anything else does.
  Nodes readyPart(const Item& item) const {
    Nodes ready;
    for (const int i : item.nodes) {
      const auto isThere = [&](int producer) {
        return facts_[producer].isScheduled || std::ranges::binary_search(ready, producer);
      };
      if (std::ranges::all_of(facts_[i].producers, isThere)) ready.push_back(i);
    }
    return ready;
  }

  /// The calls wait on one another, so the first gives up a part. Shared arithmetic is hoisted out of it;
  /// otherwise its own result comes back to it, and it was two calls.
  std::vector<Item> breakUp(const Item& item) const {
    Nodes ready = readyPart(item);
    const auto isData = [&](int i) { return facts_[i].isData; };
    const auto lastData = std::find_if(ready.rbegin(), ready.rend(), isData);
    std::vector<Item> parts;
    if (lastData == ready.rend()) {
      ready.resize(1);
      parts.push_back({"", ready});
    } else {
      ready.erase(lastData.base(), ready.end());
      parts.push_back({item.path, ready});
    }
    parts.push_back({item.path});
    std::ranges::set_difference(item.nodes, ready, std::back_inserter(parts.back().nodes));
    return parts;
  }

  /// An exporter computes equal things once. So where a call only casts, reshapes or makes a mask of its arguments,
  /// and others read that too, it is no result of the call. Gives those nodes with their producers in the call.
  Nodes sharedPreparationIn(const Nodes& call) const {
    const auto isInside = [&](int i) { return std::ranges::binary_search(call, i); };
    const auto isUnder = [&](int inner, int outer) {
      return std::ranges::mismatch(traces_[outer].paths, traces_[inner].paths).in1 == traces_[outer].paths.end();
    };
    std::set<int> preparing;
    for (const int i : call) {
      const auto prepares = [&](int producer) {
        return !isInside(producer) || (preparing.contains(producer) && isUnder(i, producer));
      };
      if ((facts_[i].isSize || rearrangesOrMasks(graph_.nodes[i])) &&
          std::ranges::all_of(facts_[i].producers, prepares)) {
        preparing.insert(i);
      }
    }
    std::set<int> shared;
    for (auto at = preparing.rbegin(); at != preparing.rend(); ++at) {
      const Nodes& readers = facts_[*at].readers;
      const auto isOwnReader = [&](int reader) {
        return isInside(reader) && isUnder(reader, *at) && !measures(graph_.nodes[reader]);
      };
      const bool isShared =
          !facts_[*at].isSize && std::ranges::any_of(readers, isOwnReader) && !std::ranges::all_of(readers, isInside);
      if (isShared || std::ranges::any_of(readers, [&](int reader) { return shared.contains(reader); }))
        shared.insert(*at);
    }
    return {shared.begin(), shared.end()};
  }

  void place(int node, const std::vector<CallScope>& calls) {
    graph_.nodes[node].calls = calls;
    facts_[node].isScheduled = true;
    order_.push_back(node);
  }

  void schedule(const Nodes& nodes, const std::vector<CallScope>& calls) {
    std::map<int, Item> waiting;
    const auto add = [&](std::vector<Item> items) {
      for (Item& item : items) {
        const int first = item.nodes.front();
        waiting[first] = std::move(item);
      }
    };
    add(itemsOf(nodes, calls.size() - around_.size()));
    while (!waiting.empty()) {
      const auto next = std::ranges::find_if(
          waiting, [&](const auto& entry) { return readyPart(entry.second).size() == entry.second.nodes.size(); });
      if (next == waiting.end()) {
        add(breakUp(waiting.extract(waiting.begin()).mapped()));
        continue;
      }
      const Item item = std::move(waiting.extract(next).mapped());
      const Nodes outside = item.path.empty() ? item.nodes : sharedPreparationIn(item.nodes);
      for (const int i : outside) place(i, calls);
      Nodes inside;
      std::ranges::set_difference(item.nodes, outside, std::back_inserter(inside));
      if (inside.empty()) continue;
      std::vector<CallScope> inner = calls;
      inner.push_back({std::to_string(++shared_.callCount), item.path});
      schedule(inside, inner);
    }
  }

  GraphProto& graph_;
  Shared& shared_;
  std::vector<CallScope> around_;
  std::vector<ModuleTrace> traces_;
  std::vector<Facts> facts_;
  Nodes order_;
};

}  // namespace

void arrangeCalls(ModelProto& model, GraphBuilder& builder) {
  constexpr int64_t kMostAxes = 8;
  Shared shared{ModuleNames(model, builder)};
  forEachGraph(model.graph, [&](const GraphProto& graph) {
    for (const TensorProto& tensor : graph.initializers) {
      shared.weights.insert(tensor.name);
      const Shape& shape = tensor.stored.shape;
      const bool isSizes =
          tensor.stored.dtype == DType::Int64 && shape.size() <= 1 && (shape.empty() || shape[0] <= kMostAxes);
      if (isSizes || (shape.empty() && tensor.wasNode)) shared.scalarsAndSizes.insert(tensor.name);
    }
  });
  Arranger(model.graph, shared, {}).arrange();
}

}  // namespace hookscope::onnx
