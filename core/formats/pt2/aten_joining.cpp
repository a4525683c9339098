#include <algorithm>

#include "core/base/error.h"
#include "core/formats/pt2/aten_tensor.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/padding.h"
#include "core/ops/rearrange.h"

namespace hookscope::pt2 {
namespace {

using ops::PadMode;

Tensors operandsOf(const Arguments& a) {
  Tensors tensors = a.tensors("tensors");
  if (tensors.empty() || !std::ranges::all_of(tensors, &Tensor::defined)) fail("argument tensors must list tensors");
  return tensors;
}

Tensor stackRows(const Arguments& a) {
  Tensors parts = operandsOf(a);
  for (Tensor& part : parts) part = part.rank() < 2 ? ops::reshape(part, {1, part.count()}) : part;
  return ops::concat(parts, 0);
}

Tensor stackSideBySide(const Arguments& a) {
  Tensors parts = operandsOf(a);
  for (Tensor& part : parts) part = part.rank() < 1 ? ops::flatten(part) : part;
  return ops::concat(parts, parts.front().rank() == 1 ? 0 : 1);
}

Tensors grids(const Arguments& a) {
  Tensors result = meshgrid(operandsOf(a));
  if (a.text("indexing", "ij") != "xy" || result.size() < 2) return result;
  for (Tensor& grid : result) grid = ops::transpose(grid, 0, 1);
  return result;
}

Tensor rotate(const Arguments& a) {
  const Ints axes = a.ints("dims", Ints{0, 1});
  if (axes.size() != 2) fail("a rotation needs two axes, not {}", toString(axes));
  Tensor x = a["self"];
  for (int64_t turn = a.integer("k", 1) & 3; turn > 0; --turn)
    x = ops::transpose(ops::flip(x, {axes[1]}), axes[0], axes[1]);
  return x;
}

Tensor repeatInterleave(const Arguments& a) {
  const Tensor counts = a["repeats"];
  if (!a.has("self"))
    return ops::cast(ops::repeatInterleave(ops::positions({counts.count()}), 0, counts), counts.dtype());
  return ops::repeatInterleave(a.has("dim") ? a["self"] : ops::flatten(a["self"]), a.integer("dim", 0), counts);
}

/// PyTorch lists the amounts from the last axis backwards.
Tensor pad(const Arguments& a, PadMode mode) {
  const Ints amounts = a.ints(a.has("pad") ? "pad" : "padding");
  if (amounts.size() % 2 != 0) fail("padding {} must come in pairs", toString(amounts));
  std::vector<ops::Margin> margins;
  for (size_t i = amounts.size(); i > 0; i -= 2) margins.push_back({amounts[i - 2], amounts[i - 1]});
  return ops::pad(a["self"], margins, mode, a.optionalTensor("value"));
}

PadMode padModeNamed(const std::string& name) {
  if (name == "constant") return PadMode::Constant;
  if (name == "reflect") return PadMode::Reflect;
  if (name == "replicate") return PadMode::Replicate;
  if (name != "circular") fail("the padding mode must be constant, reflect, replicate or circular, not {}", name);
  return PadMode::Circular;
}

}  // namespace

void addJoiningOps(AtenTable& table) {
  table.add({"cat", "concat", "concatenate"},
            [](const Arguments& a) { return ops::concat(operandsOf(a), a.integer("dim", 0)); });
  table.add("stack", [](const Arguments& a) { return ops::stack(operandsOf(a), a.integer("dim", 0)); });
  table.add("vstack", stackRows);
  table.add("hstack", stackSideBySide);
  table.add("broadcast_tensors", [](const Arguments& a) { return broadcastTogether(operandsOf(a)); });
  table.add("meshgrid", grids);

  table.add("repeat", [](const Arguments& a) { return ops::tile(a["self"], a.ints("repeats")); });
  table.add("tile", [](const Arguments& a) { return ops::tile(a["self"], a.ints("dims")); });
  table.add("repeat_interleave", repeatInterleave);
  table.add("roll", [](const Arguments& a) { return rolled(a["self"], a.ints("shifts"), a.ints("dims", Ints{})); });
  table.add("rot90", rotate);
  table.add("flip", [](const Arguments& a) { return ops::flip(a["self"], a.ints("dims")); });
  addUnary(table, {"flipud"}, [](const Tensor& x) { return ops::flip(x, {0}); });
  addUnary(table, {"fliplr"}, [](const Tensor& x) { return ops::flip(x, {1}); });

  table.add("tril", [](const Arguments& a) { return ops::lowerTriangle(a["self"], a.integer("diagonal", 0)); });
  table.add("triu", [](const Arguments& a) { return ops::upperTriangle(a["self"], a.integer("diagonal", 0)); });
  table.add("diag", [](const Arguments& a) {
    return (a["self"].rank() == 1 ? ops::embedDiagonal : ops::diagonal)(a["self"], a.integer("diagonal", 0), 0, 1);
  });
  table.add("diag_embed", [](const Arguments& a) {
    return ops::embedDiagonal(a["self"], a.integer("offset", 0), a.integer("dim1", -2), a.integer("dim2", -1));
  });

  table.add({"pad", "constant_pad_nd"},
            [](const Arguments& a) { return pad(a, padModeNamed(a.text("mode", "constant"))); });
  table.add({"reflection_pad1d", "reflection_pad2d", "reflection_pad3d"},
            [](const Arguments& a) { return pad(a, PadMode::Reflect); });
  table.add({"replication_pad1d", "replication_pad2d", "replication_pad3d"},
            [](const Arguments& a) { return pad(a, PadMode::Replicate); });
}

}  // namespace hookscope::pt2
