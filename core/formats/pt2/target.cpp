#include "core/formats/pt2/target.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/pt2/aten.h"

namespace hookscope::pt2 {
namespace {

/// `add_` is `add` and `__iand__` is `__and__`; any other name gives nothing.
std::string outOfPlaceName(const std::string& name) {
  if (name.ends_with("__")) return name.starts_with("__i") && name != "__invert__" ? "__" + name.substr(3) : "";
  return name.ends_with('_') ? name.substr(0, name.size() - 1) : "";
}

}  // namespace

Target::Target(std::string_view text) {
  constexpr std::string_view kOps = "torch.ops.";
  const bool isRegistered = text.starts_with(kOps);
  type = isRegistered ? text.substr(kOps.size()) : text;
  const std::vector<std::string_view> parts = split(type, '.');
  space = parts[0];
  name = parts[isRegistered ? std::min<size_t>(1, parts.size() - 1) : parts.size() - 1];
  if (isRegistered && parts.size() > 2) overload = parts[2];
}

bool Target::isAssertion() const {
  return space == "aten" && (name.starts_with("_assert") || name.starts_with("sym_constrain"));
}

void findOp(const Target& target, Node& node) {
  const AtenTable& table = atenTable();
  if (target.space != "aten") {
    const auto found = table.all().find(target.type);
    if (found != table.all().end()) node.op = found->second;
    return;
  }
  constexpr std::string_view kCopy = "_copy";
  const std::string plain = outOfPlaceName(target.name);
  node.inPlace = !plain.empty();
  node.op = table.find(target.name, target.overload);
  if (!node.op && node.inPlace) node.op = table.find(plain, target.overload);
  if (!node.op && target.name.ends_with(kCopy)) {
    if (const auto view = table.find(target.name.substr(0, target.name.size() - kCopy.size()), target.overload)) {
      node.op = std::make_shared<const Op>(Op{.canonical = view->canonical, .run = view->run});
    }
  }
}

void restoreGradientStops(std::string_view torchFunction, Node& node) {
  if (torchFunction.ends_with(".wrap_with_set_grad_enabled")) node.noGradient = true;
  const bool isDetach = torchFunction.ends_with(".detach") || torchFunction.ends_with(".detach_");
  if (isDetach && node.op && node.op->canonical == "alias") node.op = atenTable().find("detach", "default");
}

}  // namespace hookscope::pt2
