#pragma once

#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "core/hooks/expression.h"
#include "core/hooks/hook.h"

namespace hookscope {

/// Finds, without running anything, what is wrong with a hook: its site, the syntax, unknown names, `kwargs` without
/// `with_kwargs`, an edit that the file cannot honour. The Error has the field and, in an expression, the span.
void checkHook(const Graph& graph, const HookSpec& hook);

/// Fails on a name that is not among `provided`, or on assignment to one that is not among `assignable`.
void checkNames(const Expression& expression, const std::vector<std::string>& provided,
                const std::vector<std::string>& assignable = {});

/// Why an edit cannot be honoured, in the same words before and during a run.
Error bakedInError(const std::string& slot, const Constant& value);
Error obstacleError(const std::string& slot, const std::string& obstacle);

/// The names that this hook's expressions can read.
std::vector<std::string> namesInReach(const HookSpec& hook);
std::vector<std::string> assignableNames(HookKind kind);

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
