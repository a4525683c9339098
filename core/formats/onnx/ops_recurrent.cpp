#include "core/base/error.h"
#include "core/formats/onnx/families.h"
#include "core/formats/recurrent.h"
#include "core/ops/layout.h"

namespace hookscope::onnx {
namespace {

using Cell = Recurrence::Cell;

/// With `layout = 1` the batch comes first.
Tensor inLayout(const Arguments& a, const Tensor& x) {
  return x.defined() && a.flag("layout", false) ? ops::transpose(x, 0, 1) : x;
}

Recurrence::Pass passOf(const Arguments& a, int /*layer*/, int direction) {
  const auto own = [&](const Tensor& all) { return all.defined() ? ops::select(all, 0, direction) : all; };
  const Tensor biases = a.has("B") ? ops::reshape(own(a["B"]), {2, -1}) : Tensor();
  return {.inputWeight = own(a["W"]),
          .hiddenWeight = own(a["R"]),
          .inputBias = biases.defined() ? ops::select(biases, 0, 0) : biases,
          .hiddenBias = biases.defined() ? ops::select(biases, 0, 1) : biases,
          .hidden = own(inLayout(a, a.optionalTensor("initial_h"))),
          .cell = own(inLayout(a, a.optionalTensor("initial_c"))),
          .peepholes = own(a.optionalTensor("P"))};
}

Tensors resultsOf(const Arguments& a, const Recurrence::Output& output) {
  const Tensor steps = ops::reshape(
      output.steps, {output.steps.size(0), output.steps.size(1), output.hidden.size(0), output.hidden.size(2)});
  // A row without steps ends on zeros, and not on the state that it began with.
  const auto last = [&](const Tensor& state) {
    if (!a.has("sequence_lens")) return inLayout(a, state);
    const Tensor hasSteps =
        ops::compare(ops::unsqueeze(a["sequence_lens"], 1), Comparison::Greater, Tensor::integer(0));
    return inLayout(a, ops::where(hasSteps, state, Tensor::number(0)));
  };
  return {ops::transpose(steps, a.flag("layout", false) ? 0 : 2, 1), last(output.hidden), last(output.cell)};
}

template <Cell kCell>
void expand(Node& node, GraphBuilder& builder) {
  const Object attributes = node.kwargs.map([](ValueId) { return Tensor(); });
  const Arguments settings(attributes, attributes);
  const int direction = choice(settings, "direction", {"forward", "reverse", "bidirectional"});
  Recurrence recurrence{
      .cell = kCell,
      .gateOrder = kCell == Cell::Lstm ? "iofg" : (kCell == Cell::Gru ? "zrn" : ""),
      .directions = {{.isReversed = direction == 1}},
      .resetsAfterProduct = settings.flag("linear_before_reset", false),
      .couplesGates = settings.flag("input_forget", false),
      .clip = settings.number("clip", 0.0),
      .input =
          [](const Arguments& a) { return Recurrence::Input{inLayout(a, a["X"]), a.optionalTensor("sequence_lens")}; },
      .pass = passOf,
      .output = resultsOf};
  if (direction == 2) recurrence.directions.push_back({.isReversed = true});

  if (const Object* names = settings.find("activations")) {
    constexpr size_t kEach = kCell == Cell::Lstm ? 3 : (kCell == Cell::Gru ? 2 : 1);
    std::vector<double> alphas = settings.numbers("activation_alpha", std::vector<double>());
    std::vector<double> betas = settings.numbers("activation_beta", std::vector<double>());
    for (size_t i = 0; i < names->items.size() && i < kEach * recurrence.directions.size(); ++i) {
      const auto* name = std::get_if<std::string>(&names->items[i].constant);
      if (name == nullptr) fail("its activations must be names");
      recurrence.directions[i / kEach].activations[i % kEach] = takeActivation(*name, alphas, betas);
    }
  }
  expandRecurrence(node, builder, recurrence);
}

}  // namespace

void addRecurrentOps(OpTable& table) {
  table.addComposite("LSTM", "X W R B sequence_lens initial_h initial_c P", expand<Cell::Lstm>);
  table.addComposite("GRU", "X W R B sequence_lens initial_h", expand<Cell::Gru>);
  table.addComposite("RNN", "X W R B sequence_lens initial_h", expand<Cell::Tanh>);
}

}  // namespace hookscope::onnx
