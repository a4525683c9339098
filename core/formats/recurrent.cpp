#include "core/formats/recurrent.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/formats/common_ops.h"
#include "core/graph/composite.h"
#include "core/ops/activations.h"
#include "core/ops/create.h"
#include "core/ops/dropout.h"
#include "core/ops/layout.h"
#include "core/ops/lstm.h"
#include "core/ops/matmul.h"
#include "core/ops/rearrange.h"

namespace hookscope {
namespace {

using Cell = Recurrence::Cell;
using Values = std::vector<ValueId>;

constexpr int kMostLayers = 1024;

/// A value of the graph is always a tensor, so an empty one stands for none.
Tensor orEmpty(const Tensor& tensor) { return tensor.defined() ? tensor : ops::zeros({0}, DType::Float32); }
Tensor unlessEmpty(const Tensor& tensor) { return tensor.shape() == Shape{0} ? Tensor() : tensor; }

void requireShape(const Tensor& tensor, const Shape& shape, const char* what) {
  if (tensor.defined() && tensor.shape() != shape) {
    fail("the {} must have shape {}, not {}", what, toString(shape), toString(tensor.shape()));
  }
}

/// The loops were laid out by the node's attributes, so a hook's edit of one could not be honoured.
void requireUnchanged(const Operand& attributes, const Arguments& now) {
  for (size_t i = 0; i < attributes.keys.size(); ++i) {
    const Object* given = now.find(attributes.keys[i]);
    const Constant& was = attributes.items[i].constant;
    if ((given != nullptr ? given->constant : Constant()) != was) {
      fail("kwargs['{}'] of a recurrent op is fixed at {} by the file", attributes.keys[i], toString(was));
    }
  }
}

/// The arithmetic of one step in one direction.
class CellMath {
 public:
  CellMath(const Recurrence& recurrence, int direction)
      : order_(recurrence.gateOrder),
        activations_(recurrence.directions[direction].activations),
        clip_(recurrence.clip),
        couplesGates_(recurrence.couplesGates),
        resetsAfterProduct_(recurrence.resetsAfterProduct) {
    const Cell cell = recurrence.cell;
    const bool isPlain = cell == Cell::Tanh || cell == Cell::Relu;
    if (order_.empty()) order_ = cell == Cell::Lstm ? "ifgo" : (isPlain ? "h" : "rzn");
    const auto first = cell == Cell::Relu ? ops::relu : (isPlain ? ops::tanh : ops::sigmoid);
    for (size_t i = 0; i < activations_.size(); ++i) {
      if (!activations_[i]) activations_[i] = i == 0 ? first : ops::tanh;
    }
  }

  int64_t gateCount() const { return std::ssize(order_); }

  Tensor gates(const Arguments& a) const {
    return a["input"] + ops::linear(a["hidden"], a["weight"], unlessEmpty(a["bias"]));
  }

  Tensor plainHidden(const Arguments& a) const { return activate(0, a["gates"]); }

  Tensor lstmCell(const Arguments& a) const {
    const Tensor input = lstmGate(a, 'i');
    const Tensor forget = couplesGates_ ? 1.0 - input : lstmGate(a, 'f');
    return forget * a["cell"] + input * activate(1, part(a["gates"], 'g'));
  }

  Tensor lstmHidden(const Arguments& a) const {
    const Tensor hidden = lstmGate(a, 'o') * activations_[2](a["cell"]);
    const Tensor projection = unlessEmpty(a["projection"]);
    return projection.defined() ? ops::linear(hidden, projection, {}) : hidden;
  }

  /// The reset gate, then the update gate, before their activation.
  Tensor gruGates(const Arguments& a) const {
    const auto gate = [&](char name) { return part(a["input"], name) + product(a, a["hidden"], name); };
    return ops::concat({gate('r'), gate('z')}, -1);
  }

  Tensor gruCandidate(const Arguments& a) const {
    const Tensor reset = gruGate(a, 0);
    const Tensor recalled =
        resetsAfterProduct_ ? reset * product(a, a["hidden"], 'n') : product(a, reset * a["hidden"], 'n');
    return activate(1, part(a["input"], 'n') + recalled);
  }

  Tensor gruHidden(const Arguments& a) const {
    const Tensor update = gruGate(a, 1);
    return (1.0 - update) * a["candidate"] + update * a["hidden"];
  }

 private:
  Tensor activate(int which, const Tensor& x) const {
    return activations_[which](clip_ > 0 ? ops::clamp(x, Tensor::number(-clip_), Tensor::number(clip_)) : x);
  }

  Tensor part(const Tensor& stacked, char gate, int axis = -1) const {
    const int64_t size = stacked.size(axis) / gateCount();
    return ops::narrow(stacked, axis, size * static_cast<int64_t>(order_.find(gate)), size);
  }

  Tensor product(const Arguments& a, const Tensor& hidden, char gate) const {
    const Tensor bias = unlessEmpty(a["bias"]);
    return ops::linear(hidden, part(a["weight"], gate, 0), bias.defined() ? part(bias, gate) : bias);
  }

  Tensor lstmGate(const Arguments& a, char gate) const {
    const Tensor sum = part(a["gates"], gate);
    const Tensor peepholes = unlessEmpty(a["peepholes"]);
    if (!peepholes.defined()) return activate(0, sum);
    const auto row = static_cast<int64_t>(std::string_view("iof").find(gate));
    return activate(0, sum + a["cell"] * ops::select(ops::reshape(peepholes, {3, -1}), 0, row));
  }

  Tensor gruGate(const Arguments& a, int64_t half) const {
    const int64_t size = a["gates"].size(-1) / 2;
    return activate(0, ops::narrow(a["gates"], -1, half * size, size));
  }

  std::string order_;
  std::array<Recurrence::Activation, 3> activations_;
  double clip_;
  bool couplesGates_;
  bool resetsAfterProduct_;
};

/// The members of Recurrence::Pass, in order.
enum Part : uint8_t { InputWeight, HiddenWeight, InputBias, HiddenBias, Hidden, Memory, Projection, Peepholes, Parts };

Tensors checkedParts(const Recurrence::Pass& pass, int64_t gates, int64_t batch) {
  const Tensor& weight = pass.hiddenWeight;
  if (weight.rank() != 2 || weight.size(0) % gates != 0) {
    fail("a hidden weight of shape {} does not hold {} gates", toString(weight.shape()), gates);
  }
  const int64_t size = weight.size(0) / gates;
  const Shape hidden{batch, pass.projection.defined() ? pass.projection.size(0) : size};
  requireShape(weight, {gates * size, hidden[1]}, "hidden weight");
  requireShape(pass.inputWeight, {gates * size, pass.inputWeight.size(-1)}, "input weight");
  requireShape(pass.hidden, hidden, "first hidden state");
  requireShape(pass.cell, {batch, size}, "first cell state");
  return {pass.inputWeight,
          weight,
          orEmpty(pass.inputBias),
          orEmpty(pass.hiddenBias),
          pass.hidden.defined() ? pass.hidden : ops::zeros(hidden, weight.dtype()),
          pass.cell.defined() ? pass.cell : ops::zeros({batch, size}, weight.dtype()),
          orEmpty(pass.projection),
          orEmpty(pass.peepholes)};
}

/// From (inputs, iteration, lengths) to that step's input, and which rows are still within their length.
Tensors pickStep(const Arguments& a, bool isReversed) {
  const int64_t iteration = a.input(1).integerAt(0);
  const int64_t time = isReversed ? a.input(0).size(0) - 1 - iteration : iteration;
  const Tensor lengths = unlessEmpty(a.input(2));
  const Tensor isLive = lengths.defined()
                            ? ops::unsqueeze(ops::compare(lengths, ops::Comparison::Greater, Tensor::integer(time)), 1)
                            : Tensor();
  return {ops::select(a.input(0), 0, time), orEmpty(isLive)};
}

/// From (live rows, new hidden, new cell, old hidden, old cell) to the next states and the step's output.
Tensors carry(const Arguments& a) {
  const Tensor isLive = unlessEmpty(a.input(0));
  if (!isLive.defined()) return {a.input(1), a.input(2), a.input(1)};
  return {ops::where(isLive, a.input(1), a.input(3)), ops::where(isLive, a.input(2), a.input(4)),
          ops::where(isLive, a.input(1), Tensor::number(0))};
}

/// Null unless it is an LSTM of the usual kind.
std::shared_ptr<const Op> shortcutFor(const Recurrence& recurrence, int direction) {
  const auto& [isReversed, activations] = recurrence.directions[direction];
  const bool hasOwnActivation = std::ranges::any_of(activations, [](const auto& given) { return given != nullptr; });
  if (recurrence.cell != Cell::Lstm || recurrence.clip > 0 || recurrence.couplesGates || hasOwnActivation)
    return nullptr;
  const std::string order = recurrence.gateOrder.empty() ? "ifgo" : recurrence.gateOrder;
  const auto run = [order, reversed = isReversed](const Arguments& a) -> Tensors {
    const ops::LstmSteps lstm{a["inputs"], a.input(2), a.input(3), a["weight"], unlessEmpty(a["bias"]),
                              order,       reversed};
    const int64_t steps = lstm.inputs.size(0);
    const auto isUsable = [](const Tensor& x) {
      return !x.defined() || (x.dtype() == DType::Float32 && x.count() > 0);
    };
    const Tensor lengths = unlessEmpty(a["lengths"]);
    if (!std::ranges::all_of(Tensors{lstm.inputs, lstm.hidden, lstm.cell, lstm.weight, lstm.bias}, isUsable) ||
        unlessEmpty(a["peepholes"]).defined() || unlessEmpty(a["projection"]).defined() ||
        (lengths.defined() && std::ranges::min(lengths.toInts()) < steps) ||
        (lstm.bias.defined() && lstm.bias.shape() != Shape{lstm.weight.size(0)})) {
      return {};
    }
    const Tensor all = lstm.run();
    return {ops::select(all, 0, steps - 1), ops::select(all, 0, steps), ops::narrow(all, 0, 0, steps)};
  };
  return std::make_shared<const Op>(Op{.run = run});
}

class Expander {
 public:
  Expander(CompositeBuilder& body, const Recurrence& recurrence) : body_(body), recurrence_(recurrence) {}

  void expand(size_t resultCount) {
    const Values input =
        addWithArguments(3, {}, [read = recurrence_.input, traced = body_.kwargs()](const Arguments& a) {
          requireUnchanged(traced, a.composite());
          const auto [steps, lengths] = read(a);
          if (steps.rank() != 3) fail("the input must have 3 axes, not shape {}", toString(steps.shape()));
          requireShape(lengths, {steps.size(1)}, "sequence lengths");
          for (const int64_t length : lengths.defined() ? lengths.toInts() : Ints()) {
            if (length < 0 || length > steps.size(0)) fail("a length of {} is outside {} steps", length, steps.size(0));
          }
          return Tensors{steps, orEmpty(lengths), Tensor::fromInts({steps.size(0)}, {})};
        });
    lengths_ = input[1];
    stepCount_ = input[2];
    ValueId steps = input[0];
    for (int layer = 0; layer < recurrence_.layers; ++layer) steps = addLayer(steps, layer);

    Operand computed = Operand::dict();
    computed.add("$steps", Operand::of(steps));
    computed.add("$hidden", Operand::listOf(hiddens_));
    computed.add("$cell", Operand::listOf(cells_));
    body_.finish(addWithArguments(resultCount, computed, [write = recurrence_.output, resultCount](const Arguments& a) {
      Tensors results = write(a, {a["$steps"], ops::stack(a.tensors("$hidden"), 0), ops::stack(a.tensors("$cell"), 0)});
      results.resize(resultCount);
      std::ranges::transform(results, results.begin(), orEmpty);
      return results;
    }));
  }

 private:
  /// Plumbing that sees the node's own arguments, and `extra` among its attributes.
  Values addWithArguments(size_t count, const Operand& extra, std::function<Tensors(const Arguments&)> run) {
    Operand kwargs = body_.kwargs();
    for (size_t i = 0; i < extra.items.size(); ++i) kwargs.add(extra.keys[i], extra.items[i]);
    return body_.addHidden(std::move(run), body_.args(), count, std::move(kwargs));
  }

  ValueId addLayer(ValueId steps, int layer) {
    if (const double rate = recurrence_.dropout; layer > 0 && rate > 0) {
      steps = body_.add(fmt::format("dropout_l{}", layer), "dropout",
                        [rate](const Arguments& a) { return Tensors{ops::dropout(a["input"], rate, a.seed())}; },
                        {{"input", steps}});
    }
    Values passes;
    for (int direction = 0; direction < recurrence_.directions.size(); ++direction) {
      passes.push_back(addPass(steps, layer, direction));
    }
    if (passes.size() == 1) return passes[0];
    const auto join = [](const Arguments& a) { return Tensors{ops::concat({a.input(0), a.input(1)}, -1)}; };
    return body_.addHidden(join, Operand::listOf(passes), 1)[0];
  }

  ValueId addPass(ValueId steps, int layer, int direction) {
    math_ = std::make_shared<const CellMath>(recurrence_, direction);
    suffix_ = (layer > 0 ? fmt::format("_l{}", layer) : "") + (direction > 0 ? "_reverse" : "");
    Operand extra = Operand::dict();
    extra.add("$steps", Operand::of(steps));
    const Values parts = addWithArguments(
        Parts, extra, [read = recurrence_.pass, layer, direction, gates = math_->gateCount()](const Arguments& a) {
          return checkedParts(read(a, layer, direction), gates, a["$steps"].size(1));
        });
    const ValueId inputs = body_.add(
        "input" + suffix_, "linear",
        [](const Arguments& a) { return Tensors{ops::linear(a["input"], a["weight"], unlessEmpty(a["bias"]))}; },
        {{"input", steps}, {"weight", parts[InputWeight]}, {"bias", parts[InputBias]}});

    const bool isReversed = recurrence_.directions[direction].isReversed;
    const auto addStep = [&](ValueId iteration, const Values& states) {
      const Values step = body_.addHidden([isReversed](const Arguments& a) { return pickStep(a, isReversed); },
                                          Operand::listOf({inputs, iteration, lengths_}), 2);
      const auto [hidden, cell] = addCell(step[0], states[0], states[1], parts);
      return body_.addHidden(carry, Operand::listOf({step[1], hidden, cell, states[0], states[1]}), 3);
    };
    Operand whole = Operand::dict();
    for (const auto& [name, value] : {std::pair{"inputs", inputs},
                                      {"weight", parts[HiddenWeight]},
                                      {"bias", parts[HiddenBias]},
                                      {"lengths", lengths_},
                                      {"peepholes", parts[Peepholes]},
                                      {"projection", parts[Projection]}}) {
      whole.add(name, Operand::of(value));
    }
    const Values last = body_.addLoop(stepCount_, {parts[Hidden], parts[Memory]}, addStep,
                                      shortcutFor(recurrence_, direction), std::move(whole));
    hiddens_.push_back(last[0]);
    cells_.push_back(last[1]);
    const auto inTimeOrder = [isReversed](const Arguments& a) {
      const Tensor rows = a.input(0);
      if (rows.size(0) == 0)
        return Tensors{ops::zeros({0, a.input(1).size(0), a.input(1).size(1)}, a.input(1).dtype())};
      return Tensors{isReversed ? ops::flip(rows, {0}) : rows};
    };
    return body_.addHidden(inTimeOrder, Operand::listOf({last[2], last[0]}), 1)[0];
  }

  std::pair<ValueId, ValueId> addCell(ValueId input, ValueId hidden, ValueId cell, const Values& parts) {
    using Named = std::vector<std::pair<std::string, ValueId>>;
    const auto add = [&](const std::string& name, Tensor (CellMath::*compute)(const Arguments&) const,
                         const Named& args) {
      return body_.add(
          name + suffix_, name, [math = math_, compute](const Arguments& a) { return Tensors{(*math.*compute)(a)}; },
          args);
    };
    Named sources{{"input", input}, {"hidden", hidden}, {"weight", parts[HiddenWeight]}, {"bias", parts[HiddenBias]}};
    if (recurrence_.cell == Cell::Gru) {
      const ValueId gates = add("gates", &CellMath::gruGates, sources);
      sources.emplace_back("gates", gates);
      const ValueId candidate = add("candidate", &CellMath::gruCandidate, sources);
      return {add("hidden", &CellMath::gruHidden, {{"gates", gates}, {"candidate", candidate}, {"hidden", hidden}}),
              cell};
    }
    const ValueId gates = add("gates", &CellMath::gates, sources);
    if (recurrence_.cell != Cell::Lstm) return {add("hidden", &CellMath::plainHidden, {{"gates", gates}}), cell};
    const ValueId next =
        add("cell", &CellMath::lstmCell, {{"gates", gates}, {"cell", cell}, {"peepholes", parts[Peepholes]}});
    return {add("hidden", &CellMath::lstmHidden,
                {{"gates", gates}, {"cell", next}, {"peepholes", parts[Peepholes]}, {"projection", parts[Projection]}}),
            next};
  }

  CompositeBuilder& body_;
  const Recurrence& recurrence_;
  ValueId lengths_ = kNone;
  ValueId stepCount_ = kNone;
  Values hiddens_;
  Values cells_;
  /// Of the pass that is being added.
  std::shared_ptr<const CellMath> math_;
  std::string suffix_;
};

}  // namespace

void expandRecurrence(Node& node, GraphBuilder& builder, const Recurrence& recurrence) {
  if (recurrence.layers < 1 || recurrence.layers > kMostLayers) fail("it cannot have {} layers", recurrence.layers);
  CompositeBuilder body(node, std::string(kRecurrentOps[static_cast<int>(recurrence.cell)]), builder);
  Expander(body, recurrence).expand(node.outputs.size());
}

}  // namespace hookscope
