#include <fmt/format.h>

#include "core/formats/pt2/aten_network.h"
#include "core/ops/pooling.h"

namespace hookscope::pt2 {
namespace {

ops::Pooling poolingOf(const Arguments& a, int axes) {
  const Ints kernel = a.ints("kernel_size");
  const Ints stride = a.ints("stride", Ints{});
  const Ints padding = a.ints("padding", Ints{});
  return {axes, ops::Window{kernel, stride.empty() ? kernel : stride, a.ints("dilation", Ints{}), padding, padding},
          a.flag("ceil_mode", false)};
}

Shape outputSizes(const Arguments& a, int axes) { return ops::perAxis(a.ints("output_size"), axes, 1, "output size"); }

Tensors bothOf(const ops::Maxima& maxima) { return {maxima.values, maxima.indices}; }

void addPoolingOver(AtenTable& table, int axes) {
  table.add(fmt::format("max_pool{}d", axes),
            [axes](const Arguments& a) { return ops::maxPool(a["self"], poolingOf(a, axes)); });
  table.add(fmt::format("max_pool{}d_with_indices", axes),
            [axes](const Arguments& a) { return bothOf(ops::maxPoolWithIndices(a["self"], poolingOf(a, axes))); });
  table.add(fmt::format("avg_pool{}d", axes), [axes](const Arguments& a) {
    const auto divisor = a.has("divisor_override") ? std::optional(a.integer("divisor_override")) : std::nullopt;
    return ops::averagePool(a["self"], poolingOf(a, axes), a.flag("count_include_pad", true), divisor);
  });
  table.add(fmt::format("adaptive_max_pool{}d", axes),
            [axes](const Arguments& a) { return bothOf(ops::adaptiveMaxPool(a["self"], outputSizes(a, axes))); });
  const auto adaptiveAverage = [axes](const Arguments& a) {
    return ops::adaptiveAveragePool(a["self"], outputSizes(a, axes));
  };
  table.add(fmt::format("adaptive_avg_pool{}d", axes), adaptiveAverage);
  if (axes == 1) return;
  table.add(fmt::format("_adaptive_avg_pool{}d", axes), adaptiveAverage);
  table.add(fmt::format("max_unpool{}d", axes),
            [axes](const Arguments& a) { return ops::maxUnpool(a["self"], a["indices"], outputSizes(a, axes)); });
}

}  // namespace

void addPooling(AtenTable& table) {
  for (const int axes : {1, 2, 3}) addPoolingOver(table, axes);
}

}  // namespace hookscope::pt2
