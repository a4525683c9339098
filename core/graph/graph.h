#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/graph/op.h"
#include "core/graph/sites.h"

namespace hookscope {

using ValueId = int32_t;
using NodeId = int32_t;
using CallId = int32_t;
constexpr int32_t kNone = -1;

/// An argument or result as the file gives it: values and constants, perhaps nested.
using Operand = Tree<ValueId>;

/// One size that the file declares.
struct Dimension {
  int64_t size = -1;   ///< For a dynamic one, the size at export, or -1.
  std::string symbol;  ///< Empty if the size is fixed. Equal symbols are equal sizes.
  int64_t least = 0;
  int64_t most = INT64_MAX;

  bool isDynamic() const { return !symbol.empty(); }
};

/// A tensor, or a computed size, that is assigned once.
struct Value {
  std::string name;
  ValueRole role = ValueRole::Computed;
  std::optional<DType> dtype;                   ///< As the file declares it.
  std::optional<std::vector<Dimension>> shape;  ///< Likewise.
  bool isNumber = false;                        ///< A size or other Python number, not a tensor.
  SiteId site = kNoSite;                        ///< None for bindings, and for what a reader adds.
  NodeId producer = kNone;
  /// For a module call's or a region's own binding of an argument, the value that it is bound to.
  ValueId boundTo = kNone;
  bool isTrainable = true;   ///< False for a parameter that is frozen.
  bool isPersistent = true;  ///< False for a buffer that a state dict leaves out.
};

/// `[batch, 8, 32]`, or `?` if the file does not say.
std::string declaredShape(const Value& value);

struct Step {
  enum class Kind : uint8_t { Run, Enter, Leave };
  Kind kind = Kind::Run;
  int32_t index = kNone;  ///< A NodeId to run, or the CallId to enter or leave.
};

/// Steps in running order, with module calls properly nested. It may read any value of the regions around it.
struct Region {
  std::vector<ValueId> inputs;
  std::vector<Step> steps;
  std::vector<ValueId> outputs;
};

/// How the model's source spells an argument when it runs in another precision.
struct Respelling {
  enum class Under : uint8_t { Float16, BFloat16, Autocast };
  Under under = Under::Float16;
  std::string argument;
  Constant value;
};

struct Node {
  enum class Kind : uint8_t {
    /// `op` runs it.
    Plain,
    /// args: condition, operands. Regions: then, else; each takes the operands.
    If,
    /// args: trip count or None, condition or None, states. The one region maps (iteration, condition, states)
    /// to (condition, states, rows). Outputs: the last states, then each kind of row stacked on a new axis 0.
    Loop,
    /// The one region takes the leaves of `args` and `kwargs`, computes in float32, and is rounded once.
    Composite,
  };

  Kind kind = Kind::Plain;
  std::string name;
  std::string type;
  /// Null for a Plain op that Hookscope does not know. A composite's only gives its canonical name. A Loop may
  /// have one that takes all iterations at once, for when nothing looks inside; it gives no results where it cannot.
  std::shared_ptr<const Op> op;
  Operand args = Operand::list();    ///< Its inputs, with their names as keys if the format has names.
  Operand kwargs = Operand::dict();  ///< Its attributes.
  std::vector<ValueId> outputs;      ///< kNone for one that the file leaves out.
  std::vector<Region> regions;
  SiteId site = kNoSite;  ///< None for a node that a reader adds; hooks and plots do not see it.

  bool inPlace = false;     ///< It answers in its first input's dtype, and autocast leaves it alone.
  bool noGradient = false;  ///< It runs under no_grad.
  /// Set where the model itself turns autocast on, to this dtype, or off (float32).
  std::optional<DType> autocast;
  bool autocastOnCpu = false;
  std::vector<Respelling> respellings;
  /// Under these precisions the model's source hands it float32 on purpose. See Graph::knownPrecisions.
  std::vector<Respelling::Under> staysFloat32;
};

/// One call of a module.
struct ModuleCall {
  SiteId site = kNoSite;
  /// False if the file kept no signature: `args` are then the tensors that cross the boundary, by first use.
  bool hasSignature = false;
  Operand args = Operand::list();
  Operand kwargs = Operand::dict();
  Operand result;
  /// What the call's ops read in place of each leaf of `args`, then of `kwargs`.
  std::vector<ValueId> bindings;
  /// By leaf, as `bindings` and as `result`: why an edit there cannot be honoured, or empty if it can.
  std::vector<std::string> argumentObstacles;
  std::vector<std::string> resultObstacles;
};

/// A model's program, whatever its format. It never changes once it is read.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<ModuleCall> calls;
  /// Its first step enters the root module, and its last leaves it. Its inputs are the model's.
  Region main;
  std::shared_ptr<const SiteTree> sites;
  /// The precisions in which the model was also traced, so that respellings and staysFloat32 are complete.
  std::vector<Respelling::Under> knownPrecisions;

  /// Follows bindings out to the value that an op, an input or a weight gives.
  ValueId origin(ValueId value) const;
  /// A new value that is bound to `outer`.
  ValueId addBinding(ValueId outer);
};

/// Calls `visit(step)` for each step in running order, with those in a node's regions after the node's own.
template <class Visit>
void forEachStep(const Graph& graph, const Region& region, const Visit& visit) {
  for (const Step& step : region.steps) {
    visit(step);
    if (step.kind != Step::Kind::Run) continue;
    for (const Region& inner : graph.nodes[step.index].regions) forEachStep(graph, inner, visit);
  }
}

}  // namespace hookscope
