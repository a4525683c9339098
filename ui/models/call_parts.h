#pragma once

#include <QString>
#include <QStringList>
#include <optional>
#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "core/trace/trace.h"

namespace hookscope::ui {

/// One tensor or constant that a hook is handed.
struct CallPart {
  QString expression;  ///< `args[0]`, `kwargs['mask']`, `output[1]`, `grad`
  QString name;        ///< An op's own name for the input, if it has one.
  std::optional<DType> dtype;
  QString shape;  ///< Empty for a constant.
  QString value;  ///< Of a constant.
  /// Why an edit of it cannot be honoured, or empty.
  QString obstacle;
  bool isAssignable = false;

  bool isTensor() const { return !shape.isEmpty(); }
  bool operator==(const CallPart&) const = default;
};

/// What a hook of this kind sees at one call: as the trace has it, or else as the file declares it.
std::vector<CallPart> partsOfCall(const Graph& graph, const Trace& trace, SiteId site, int call, HookKind kind);
std::vector<CallPart> partsOfPause(const Graph& graph, const PauseEvent& pause);
/// The kind of hook whose edit an edit of this paused call is like.
HookKind kindOf(const PauseEvent& pause);

/// The parts, the model's inputs, `names`, and every function with its arguments.
QStringList expressionCompletions(const Graph& graph, const std::vector<CallPart>& parts,
                                  const std::vector<std::string>& names);
/// Every site, class and op type, as `at` spells them.
QStringList siteCompletions(const SiteTree& sites);

}  // namespace hookscope::ui
