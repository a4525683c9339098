#include "ui/models/call_parts.h"

#include <QObject>
#include <algorithm>

#include "core/hooks/check.h"
#include "core/hooks/expression.h"
#include "ui/models/value_text.h"
#include "ui/state/session_check.h"
#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

CallPart partOf(const TensorRecord& record) { return {.dtype = record.dtype, .shape = formatShape(record.shape)}; }

CallPart partOf(const Value& value) {
  if (value.isNumber) return {.value = "a computed size"};
  return {.dtype = value.dtype, .shape = declaredShapeText(value)};
}

Tree<CallPart> described(const Record& record) {
  return record.map([](const TensorRecord& leaf) { return partOf(leaf); });
}

Tree<CallPart> described(const Graph& graph, const Operand& operand) {
  return operand.map([&](ValueId id) { return id == kNone ? CallPart{.value = "None"} : partOf(graph.values[id]); });
}

void addItems(std::vector<CallPart>& parts, const QString& expression, const Tree<CallPart>& tree);

void addPart(std::vector<CallPart>& parts, const QString& expression, const Tree<CallPart>& tree,
             const QString& name = {}) {
  if (!tree.isLeaf() && (tree.kind == TreeKind::Dict || !tree.leaves().empty())) {
    return addItems(parts, expression, tree);
  }
  // A list of constants, such as a stride, reads best whole.
  parts.push_back(tree.isLeaf() ? tree.leaf : CallPart{.value = constantText(tree)});
  parts.back().expression = expression;
  parts.back().name = name;
}

void addItems(std::vector<CallPart>& parts, const QString& expression, const Tree<CallPart>& tree) {
  for (size_t i = 0; i < tree.items.size(); ++i) {
    if (tree.kind == TreeKind::Dict) {
      addPart(parts, expression + subscript(tree.keys[i]), tree.items[i]);
    } else {
      const QString name = i < tree.keys.size() ? toQt(tree.keys[i]) : QString();
      addPart(parts, expression + QString("[%1]").arg(i), tree.items[i], name);
    }
  }
}

/// Asks the engine's own check, so that the list never promises what a run would refuse.
void markAssignable(const Graph& graph, SiteId site, HookKind kind, CallPart& part) {
  const HookSpec probe{.name = "edit",
                       .kind = kind,
                       .at = (*graph.sites)[site].label(),
                       .withKwargs = kind == HookKind::Pre,
                       .edit = (part.expression + " = " + part.expression).toStdString()};
  const std::optional<Error> refusal = errorIn(graph, probe);
  part.isAssignable = !refusal;
  if (refusal) part.obstacle = toQt(refusal->message());
}

std::vector<CallPart> partsOf(const Graph& graph, SiteId site, HookKind kind, const Tree<CallPart>& args,
                              const Tree<CallPart>& kwargs, const Tree<CallPart>& output) {
  std::vector<CallPart> parts;
  if (kind == HookKind::Gradient) {
    for (CallPart part : output.leaves()) {
      if (part.dtype && !isFloat(*part.dtype)) continue;
      part.expression = "grad";
      part.isAssignable = true;
      parts.push_back(part);
    }
    return parts;
  }
  if (kind == HookKind::Forward) addPart(parts, "output", output);
  const size_t outputs = parts.size();
  addItems(parts, "args", args);
  addItems(parts, "kwargs", kwargs);
  for (size_t i = 0; i < (kind == HookKind::Forward ? outputs : parts.size()); ++i) {
    markAssignable(graph, site, kind, parts[i]);
  }
  // What can be edited comes first, since a call may have many constants.
  std::stable_partition(parts.begin(), parts.end(), [](const CallPart& part) { return part.isAssignable; });
  return parts;
}

}  // namespace

std::vector<CallPart> partsOfCall(const Graph& graph, const Trace& trace, SiteId site, int call, HookKind kind) {
  if (kind == HookKind::StateDict) {
    return {{.expression = "value", .shape = QObject::tr("each weight"), .isAssignable = true},
            {.expression = "key", .value = QObject::tr("its name; None drops it")}};
  }
  const Trace::SiteHistory& history = trace.at(site);
  if (kind == HookKind::Gradient) {
    Record gradients = Record::list();
    for (const GradientEvent* event : history.gradients) {
      if (event->place.call == call) gradients.items.push_back(Record::of(event->gradient));
    }
    if (!gradients.items.empty()) return partsOf(graph, site, kind, {}, {}, described(gradients));
  } else if (!history.calls.empty()) {
    const auto found = std::ranges::find(history.calls, call, [](const CallEvent* event) { return event->place.call; });
    const CallEvent& event = found == history.calls.end() ? *history.calls.front() : **found;
    return partsOf(graph, site, kind, described(event.args), described(event.kwargs), described(event.output));
  }
  const SiteSignature signature = signatureOf(graph, site);
  return partsOf(graph, site, kind, described(graph, signature.args), described(graph, signature.kwargs),
                 described(graph, signature.output));
}

HookKind kindOf(const PauseEvent& pause) {
  if (pause.place.phase == Phase::Backward) return HookKind::Gradient;
  return pause.isBefore ? HookKind::Pre : HookKind::Forward;
}

std::vector<CallPart> partsOfPause(const Graph& graph, const PauseEvent& pause) {
  return partsOf(graph, pause.place.site, kindOf(pause), described(pause.args), described(pause.kwargs),
                 described(pause.output));
}

QStringList expressionCompletions(const Graph& graph, const std::vector<CallPart>& parts,
                                  const std::vector<std::string>& names) {
  QStringList result;
  for (const CallPart& part : parts) result << part.expression;
  for (const std::string& name : names) result << toQt(name);
  if (result.contains("outputs")) {
    for (size_t i = 0; i < graph.main.outputs.size(); ++i) result << QString("outputs[%1]").arg(i);
  }
  for (const ValueId input : graph.main.inputs) result << "inputs" + subscript(graph.values[input].name);
  for (const ExpressionFunction& function : expressionFunctions()) result << toQt(function.usage);
  result.removeDuplicates();
  return result;
}

QStringList siteCompletions(const SiteTree& sites) {
  QStringList modules;
  QStringList families;
  QStringList others;
  for (const Site& site : sites) {
    if (!site.isCalled) continue;
    (site.kind == SiteKind::Module ? modules : others) << toQt(site.label());
    if (site.kind == SiteKind::Module && !site.type.empty()) families << "class:" + toQt(site.type);
    if (!site.plainType.empty()) families << "type:" + toQt(site.plainType);
  }
  families.removeDuplicates();
  families.sort();
  return families + modules + others;
}

}  // namespace hookscope::ui
