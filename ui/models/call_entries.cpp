#include "ui/models/call_entries.h"

#include <algorithm>

#include "core/live/snapshot.h"
#include "ui/models/overview.h"
#include "ui/models/value_text.h"
#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

using Entries = std::vector<CallEntry>;

class KeptWeight : public KeptTensor {
 public:
  KeptWeight(std::shared_ptr<const Weights> weights, ValueId value) : weights_(std::move(weights)), value_(value) {}
  Tensor load() const override { return weights_->get(value_); }

 private:
  std::shared_ptr<const Weights> weights_;
  ValueId value_;
};

bool holdsTensor(const Record& record) {
  return record.isLeaf() || std::any_of(record.items.begin(), record.items.end(), holdsTensor);
}

void addItems(Entries& entries, const Record& record, const QString& label, HookKind keptBy);

void add(Entries& entries, const Record& record, const QString& label, const QString& note, HookKind keptBy) {
  if (record.isLeaf()) {
    entries.push_back({.label = label, .note = note, .tensor = record.leaf, .keptBy = keptBy});
  } else if (holdsTensor(record)) {
    addItems(entries, record, label, keptBy);
  } else {
    entries.push_back({.label = label, .note = note, .constant = constantText(record)});
  }
}

void addItems(Entries& entries, const Record& record, const QString& label, HookKind keptBy) {
  for (size_t i = 0; i < record.items.size(); ++i) {
    const QString key = i < record.keys.size() ? toQt(record.keys[i]) : QString();
    const bool isDict = record.kind == TreeKind::Dict;
    add(entries, record.items[i], label + (isDict ? subscript(record.keys[i]) : QString("[%1]").arg(i)),
        isDict ? QString() : key, keptBy);
  }
}

void addCall(Entries& entries, const Record& args, const Record& kwargs, const Record& output) {
  addItems(entries, args, "args", HookKind::Pre);
  addItems(entries, kwargs, "kwargs", HookKind::Pre);
  if (!output.isNone()) add(entries, output, "output", {}, HookKind::Forward);
}

/// With `only`, the gradient of that one output.
void addGradients(Entries& entries, const Trace& trace, SiteId site, int call, std::optional<int> only = {}) {
  const CallEvent* forward = findCall(trace, site, call);
  const bool isNumbered = !only && forward && !forward->output.isLeaf();
  for (const GradientEvent* event : trace.at(site).gradients) {
    if (event->place.call != call || event->index != only.value_or(event->index)) continue;
    entries.push_back({.label = isNumbered ? QString("grad of output %1").arg(event->index) : "grad",
                       .tensor = event->gradient,
                       .keptBy = HookKind::Gradient});
  }
}

void addCaptures(Entries& entries, const Trace& trace, SiteId site, int call) {
  for (const HookEvent* event : trace.at(site).hooks) {
    if (event->place.call != call) continue;
    for (const Capture& capture : event->captures) {
      entries.push_back({.label = toQt(capture.slot),
                         .note = toQt(event->name),
                         .tensor = capture.handed,
                         .edited = capture.edited,
                         .hook = event->kind,
                         .keptBy = event->kind});
    }
  }
}

/// A computed value has no events of its own unless it is hooked: it is one of its op's outputs.
void addOutputOfOp(Entries& entries, const Trace& trace, const Outline& outline, const Selection& selection) {
  const SiteId op = outline.sites()[selection.site].parent;
  int index = 0;
  for (const SiteId sibling : outline.sites()[op].children) {
    if (sibling == selection.site) break;
    index += outline.is(sibling, SiteKind::Value);
  }
  const CallEvent* call = findCall(trace, op, selection.call);
  if (!call) return;
  const Record& output = call->output;
  const bool isListed = index < static_cast<int>(output.items.size());
  add(entries, isListed ? output.items[index] : output, "output", {}, HookKind::Forward);
  if (trace.at(selection.site).gradients.empty()) addGradients(entries, trace, op, selection.call, index);
}

void addWeight(Entries& entries, const ViewState& state, ValueId value) {
  const ResultEvent* result = state.trace()->result();
  const bool isOfRun = result && result->weights;
  const auto weights =
      isOfRun ? result->weights : std::shared_ptr<const Weights>(state.model(), &state.model()->weights);
  if (!weights->contains(value)) return;
  const TensorRecord record{.dtype = weights->dtypeOf(value),
                            .shape = weights->shapeOf(value),
                            .values = std::make_shared<KeptWeight>(weights, value)};
  entries.push_back({.label = "value",
                     .note = isOfRun ? "after the run" : "as in the file",
                     .tensor = record,
                     .hasStatistics = false});
}

void addKeptGradient(Entries& entries, const Trace& trace, const Site& site) {
  if (!trace.result() || site.kind != SiteKind::Value) return;
  for (const NamedRecord& kept : trace.result()->gradients) {
    if (kept.name != site.name) continue;
    entries.push_back({.label = "kept grad", .note = "unscaled", .tensor = kept.record});
  }
}

/// Where the model takes its inputs plainly by position, each is called what a session calls it.
void nameInputs(Entries& entries, const Graph& graph, const CallEvent& call) {
  const std::vector<Record>& args = call.args.items;
  if (args.size() != graph.main.inputs.size() || !std::ranges::all_of(args, &Record::isLeaf)) return;
  for (size_t i = 0; i < args.size(); ++i) entries[i].note = toQt(graph.values[graph.main.inputs[i]].name);
}

bool isComputed(const Outline& outline, SiteId site) {
  return outline.is(site, SiteKind::Value) && outline.is(outline.sites()[site].parent, SiteKind::Op);
}

/// The site whose calls number this one's.
SiteId callerOf(const Outline& outline, SiteId site) {
  return isComputed(outline, site) ? outline.sites()[site].parent : site;
}

}  // namespace

Entries entriesOf(const ViewState& state, const Outline& outline, const Selection& selection) {
  const Trace& trace = *state.trace();
  const auto [site, callNumber] = selection;
  const PauseEvent* pause = trace.currentPause();
  if (pause && (pause->place.site != site || pause->place.call != callNumber)) pause = nullptr;

  Entries entries;
  if (outline.isWeight(site)) {
    addWeight(entries, state, outline[site].value);
  } else if (pause && pause->place.phase == Phase::Forward) {
    addCall(entries, pause->args, pause->kwargs, pause->output);
  } else if (const CallEvent* call = findCall(trace, site, callNumber)) {
    addCall(entries, call->args, call->kwargs, call->output);
    if (site == kRootSite) nameInputs(entries, state.model()->graph, *call);
  } else if (isComputed(outline, site)) {
    addOutputOfOp(entries, trace, outline, selection);
  }
  if (pause && pause->place.phase == Phase::Backward && !pause->output.isNone()) {
    add(entries, pause->output, "grad", {}, HookKind::Gradient);
  } else {
    addGradients(entries, trace, site, callNumber);
  }
  addKeptGradient(entries, trace, outline.sites()[site]);
  addCaptures(entries, trace, site, callNumber);
  return entries;
}

QString whyNoValues(const ViewState& state, const CallEntry& entry) {
  const auto& job = state.job();
  if (job && !job->isLive()) {
    return "Only statistics of this tensor were recorded. A job records values for a hook whose capture is “tensor”.";
  }
  if (!job && state.model()->graph.main.steps.empty()) return "The bundle holds only statistics of this tensor.";
  if (entry.hook) return "This hook keeps statistics only. Set its capture to “tensor” to keep the values.";
  if (job) {
    return "A job sends values only for the selected module, from its next step on. The whole model's come once you "
           "return to it from another selection.";
  }
  return QString(
             "These values were not kept, to save memory. Right-click the site and attach a %1 hook with capture "
             "“tensor” to keep them.")
      .arg(toQt(nameOf(entry.keptBy)));
}

std::pair<int, int> callRangeOf(const Trace& trace, const Outline& outline, SiteId site) {
  const auto& calls = trace.at(callerOf(outline, site)).calls;
  const PauseEvent* pause = trace.currentPause();
  const int paused = pause && pause->place.site == site ? pause->place.call : 0;
  if (calls.empty()) return {paused, paused};
  return {calls.front()->place.call, std::max(calls.back()->place.call, paused)};
}

Selection presentSelection(const ViewState& state, const Outline& outline) {
  const auto [site, call] = state.selection();
  const Trace& trace = *state.trace();
  // A weight has no calls, but its gradients and captures are numbered by step too.
  if (outline.isWeight(site) && trace.at(site).calls.empty()) {
    const auto& gradients = trace.at(site).gradients;
    const auto& hooks = trace.at(site).hooks;
    if (!gradients.empty()) return {site, gradients.back()->place.call};
    return {site, hooks.empty() ? call : hooks.back()->place.call};
  }
  return {site, presentCall(trace, callerOf(outline, site), call)};
}

}  // namespace hookscope::ui
