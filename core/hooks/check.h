#pragma once

#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "core/hooks/hook.h"

namespace hookscope {

/// Finds, without running anything, what is wrong with a hook: its site, the syntax, unknown names, `kwargs` without
/// `with_kwargs`, an edit that the file cannot honour. The Error has the field and, in an expression, the span.
void checkHook(const Graph& graph, const HookSpec& hook);

/// The names that this hook's expressions can read.
std::vector<std::string> namesInReach(const HookSpec& hook);

/// What a site is handed and gives out at its first call, as far as the file tells.
struct SiteSignature {
  Operand args = Operand::list();
  Operand kwargs = Operand::dict();
  Operand output;
  /// False for a module that was exported without its signature.
  bool isExact = true;
};
SiteSignature signatureOf(const Graph& graph, SiteId site);

}  // namespace hookscope
