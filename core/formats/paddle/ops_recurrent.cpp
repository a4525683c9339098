#include "core/base/error.h"
#include "core/formats/paddle/families.h"
#include "core/formats/recurrent.h"
#include "core/ops/layout.h"

namespace hookscope::paddle {
namespace {

/// All passes' two weights come first in the list, then their two biases.
Recurrence::Pass recurrentPass(const Arguments& a, size_t pass, size_t passes) {
  Tensors weights = a.tensors("weight_list");
  if (weights.size() != 2 * passes && weights.size() != 4 * passes) {
    fail("it has {} weights for {} layers and directions", weights.size(), passes);
  }
  weights.resize(4 * passes);
  Tensors states = a.tensors("pre_state");
  for (Tensor& state : states) state = ops::select(state, 0, static_cast<int64_t>(pass));
  states.resize(2);
  const size_t bias = 2 * (passes + pass);
  return {weights[2 * pass], weights[2 * pass + 1], weights[bias], weights[bias + 1], states[0], states[1]};
}

void expandRnn(Node& node, GraphBuilder& builder) {
  using Cell = Recurrence::Cell;
  static const std::map<std::string, Cell> kCells = {
      {"LSTM", Cell::Lstm}, {"GRU", Cell::Gru}, {"RNN_TANH", Cell::Tanh}, {"RNN_RELU", Cell::Relu}};
  const auto mode = attributeOf<std::string>(node, "mode", "");
  const auto layers = attributeOf<int64_t>(node, "num_layers", 1);
  const Operand* weights = node.args.find("weight_list");
  if (!kCells.contains(mode)) fail("its mode \"{}\" is none of LSTM, GRU, RNN_TANH and RNN_RELU", mode);
  if (weights == nullptr || layers < 1 || layers > std::ssize(weights->items))
    fail("it lacks the weights of its {} layers", layers);

  Recurrence recurrence{.cell = kCells.at(mode), .layers = static_cast<int>(layers)};
  if (attributeOf(node, "is_bidirec", false)) recurrence.directions.push_back({.isReversed = true});
  if (!attributeOf(node, "is_test", false)) recurrence.dropout = attributeOf(node, "dropout_prob", 0.0);
  const size_t directions = recurrence.directions.size();
  recurrence.input = [](const Arguments& a) { return Recurrence::Input{a["x"], a.optionalTensor("sequence_length")}; };
  recurrence.pass = [directions, layers](const Arguments& a, int layer, int direction) {
    return recurrentPass(a, layer * directions + direction, layers * directions);
  };
  recurrence.output = [](const Arguments&, const Recurrence::Output& out) {
    return Tensors{out.steps, out.hidden, out.cell};
  };
  expandRecurrence(node, builder, recurrence);
}

}  // namespace

void addRecurrentOps(OpTable& table) {
  table.addComposite("rnn x=Input pre_state weight_list sequence_length dropout_state_in >Out >State@2", expandRnn);
}

}  // namespace hookscope::paddle
