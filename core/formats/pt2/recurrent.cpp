#include "core/formats/pt2/recurrent.h"

#include "core/base/error.h"
#include "core/formats/common_ops.h"
#include "core/formats/recurrent.h"
#include "core/ops/layout.h"

namespace hookscope::pt2 {
namespace {

Tensor inLayout(const Arguments& a, const Tensor& x) { return a.flag("batch_first") ? ops::transpose(x, 0, 1) : x; }

/// `params` has, for each pass, two weights, then perhaps two biases, then perhaps a projection.
Recurrence::Pass passOf(const Arguments& a, int layer, int direction) {
  const int directions = a.flag("bidirectional") ? 2 : 1;
  const int index = layer * directions + direction;
  const Tensors all = a.tensors("params");
  const size_t each = all.size() / (a.integer("num_layers") * directions);
  const size_t plain = a.flag("has_biases") ? 4 : 2;
  const Tensors states = a.tensors("hx");
  if (each < plain || states.empty())
    fail("{} parameters and {} states are too few for its layers", all.size(), states.size());
  const Tensor* own = &all[index * each];
  return {.inputWeight = own[0],
          .hiddenWeight = own[1],
          .inputBias = plain == 4 ? own[2] : Tensor(),
          .hiddenBias = plain == 4 ? own[3] : Tensor(),
          .hidden = ops::select(states[0], 0, index),
          .cell = states.size() > 1 ? ops::select(states[1], 0, index) : Tensor(),
          .projection = each > plain ? own[plain] : Tensor()};
}

}  // namespace

void expandIfRecurrent(Node& node, GraphBuilder& builder) {
  if (!node.type.ends_with(".input")) return;
  for (size_t cell = 0; cell < kRecurrentOps.size(); ++cell) {
    if (node.type != fmt::format("aten.{}.input", kRecurrentOps[cell])) continue;
    const Object attributes = node.kwargs.map([](ValueId) { return Tensor(); });
    const Arguments settings(attributes, attributes);
    Recurrence recurrence{.cell = static_cast<Recurrence::Cell>(cell),
                          .layers = static_cast<int>(sizeIn(settings, "num_layers")),
                          .dropout = settings.flag("train") ? settings.number("dropout") : 0,
                          .input = [](const Arguments& a) { return Recurrence::Input{inLayout(a, a["input"])}; },
                          .pass = passOf,
                          .output =
                              [](const Arguments& a, const Recurrence::Output& output) {
                                return Tensors{inLayout(a, output.steps), output.hidden, output.cell};
                              }};
    if (settings.flag("bidirectional")) recurrence.directions.push_back({.isReversed = true});
    expandRecurrence(node, builder, recurrence);
  }
}

}  // namespace hookscope::pt2
