#include "ui/panels/hook_editor.h"

#include <QCheckBox>
#include <QComboBox>
#include <QFormLayout>
#include <QLabel>
#include <algorithm>

#include "core/hooks/check.h"
#include "core/live/snapshot.h"
#include "ui/theme/marks.h"
#include "ui/widgets/call_editor.h"
#include "ui/widgets/code_edit.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

QHBoxLayout* rowOf(std::initializer_list<QWidget*> widgets) {
  auto* row = new QHBoxLayout;
  row->setSpacing(8);
  for (QWidget* widget : widgets) row->addWidget(widget, 0, Qt::AlignTop);
  return row;
}

}  // namespace

HookEditor::HookEditor(Workspace& workspace)
    : workspace_(workspace),
      kind_(choiceBox("hook-kind", {})),
      capture_(choiceBox("hook-capture", {"none", "stats", "tensor"})),
      withKwargs_(flagField(&HookSpec::withKwargs, "with_kwargs", tr("Hands the hook the call's keyword arguments"))),
      call_(new CallEditor("hook")),
      remark_(wrappedLabel({}, Tone::Muted)),
      leftOut_(wrappedLabel({}, Tone::Danger)) {
  for (const HookKind kind : {HookKind::Pre, HookKind::Forward, HookKind::Gradient, HookKind::StateDict}) {
    kind_->addItem(iconOf(kind), toQt(nameOf(kind)));
  }
  leftOut_->setObjectName("hook-left-out");
  CodeEdit* name = bind(new CodeEdit("hook-name", tr("name")), &HookSpec::name, "name");
  CodeEdit* at = bind(new CodeEdit("hook-at", "encoder.layer.*.output"), &HookSpec::at, "at");
  at->setCompletions(CodeEdit::Completing::Pattern, [this] { return siteCompletions(workspace_.model()->sites()); });
  expressionField(&call_->statements(), &HookSpec::edit, "edit");
  CodeEdit* when = expressionField(new CodeEdit("hook-when", tr("always")), &HookSpec::when, "when");
  CodeEdit* pauseIf = expressionField(new CodeEdit("hook-pause_if", tr("never")), &HookSpec::pauseIf, "pause_if");
  when->setToolTip(tr("The hook runs only where this holds, such as call == 2"));
  pauseIf->setToolTip(tr("The run pauses where this holds, such as absmax(output) > 6e4"));
  CodeEdit* note = bind(new CodeEdit("hook-note", {}), &HookSpec::note, "note");
  note->allowSeveralLines();
  note->setFont(font());

  QHBoxLayout* options = rowOf({capture_});
  options->addWidget(flagField(&HookSpec::prepend, "prepend", tr("Runs ahead of the earlier hooks at its site")));
  options->addWidget(flagField(&HookSpec::alwaysCall, "always_call", tr("Runs even if the call fails")));
  options->addStretch();
  QHBoxLayout* identity = rowOf({name->withErrorLine(), kind_});
  identity->setStretch(0, 1);
  identity->addWidget(withKwargs_);

  QFormLayout* form = compactForm();

  form->addRow(tr("Name"), identity);
  form->addRow(tr("At"), at->withErrorLine());
  form->addRow(call_);
  form->addRow(leftOut_);
  form->addRow(remark_);
  form->addRow(tr("When"), when->withErrorLine());
  form->addRow(tr("Pause if"), pauseIf->withErrorLine());
  form->addRow(tr("Capture"), options);
  form->addRow(tr("Note"), note);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(10, 8, 10, 8);
  column->addLayout(form);
  column->addStretch();

  connect(kind_, &QComboBox::activated, this, [this](int index) {
    change("kind", [&](HookSpec& hook) {
      hook.kind = static_cast<HookKind>(index);
      if (hook.kind != HookKind::Pre && hook.kind != HookKind::Forward) hook.withKwargs = false;
    });
  });
  connect(capture_, &QComboBox::activated, this, [this](int index) {
    change("capture", [&](HookSpec& hook) { hook.capture = static_cast<CaptureMode>(index); });
  });
  connect(&workspace_, &Workspace::sessionChanged, this, &HookEditor::refresh);
  connect(&workspace_.view(), &ViewState::selectionChanged, this, &HookEditor::refreshCall);
  connect(&workspace_.runs(), &RunController::finished, this, &HookEditor::refresh);
  connect(&workspace_.runs(), &RunController::paused, this, &HookEditor::refreshCall);
  connect(&workspace_.view(), &ViewState::jobChanged, this, &HookEditor::followJob);
  connect(&workspace_.view(), &ViewState::traceGrew, this, &HookEditor::followJob);
}

void HookEditor::followJob() {
  const ViewState& view = workspace_.view();
  if (!view.isJob() || !hook()) return;
  const std::optional<Error> error = errorInLastRun();
  QString state = QString::number(view.job()->isLive()) + (error ? toQt(error->message()) : QString());
  // The call's args and kwargs come a step after its site is selected.
  if (const SiteId site = view.selection().site; site != kNoSite && !view.trace()->at(site).calls.empty()) {
    const CallEvent& call = *view.trace()->at(site).calls.front();
    state += QString(" %1 %2").arg(call.args.items.size()).arg(call.kwargs.items.size());
  }
  if (std::exchange(jobShown_, state) != state) refresh();
}

void HookEditor::showHook(HookId id) {
  if (std::exchange(id_, id) != id) refresh();
}

void HookEditor::change(const QString& key, const std::function<void(HookSpec&)>& change, bool isTyping) {
  workspace_.document().editHook(id_, tr("Change %1").arg(key), change, isTyping);
}

CodeEdit* HookEditor::bind(CodeEdit* edit, std::string HookSpec::* member, const std::string& key) {
  edit->leaveUndoToWindow();
  texts_.push_back({edit, member, key});
  connect(edit, &CodeEdit::edited, this, [this, edit, member, key] {
    change(toQt(key), [&](HookSpec& hook) { hook.*member = edit->value(); }, true);
  });
  return edit;
}

CodeEdit* HookEditor::expressionField(CodeEdit* edit, std::string HookSpec::* member, const std::string& key) {
  edit->setCompletions(CodeEdit::Completing::Name, [this] {
    return expressionCompletions(workspace_.model()->graph, call_->parts(), namesInReach(*hook()));
  });
  return bind(edit, member, key);
}

QCheckBox* HookEditor::flagField(bool HookSpec::* member, const QString& key, const QString& tooltip) {
  auto* box = new QCheckBox(key);
  box->setObjectName("hook-" + key);
  box->setToolTip(tooltip);
  flags_.push_back({box, member});
  connect(box, &QCheckBox::clicked, this,
          [this, member, key](bool isOn) { change(key, [&](HookSpec& hook) { hook.*member = isOn; }); });
  return box;
}

std::optional<Error> HookEditor::errorInLastRun() const {
  if (const auto& job = workspace_.view().job()) return job->errorOf(*hook());
  const FailureEvent* failure = workspace_.view().trace()->failure();
  // Once the hook has changed, the span would mark the wrong text.
  return failure && workspace_.showsCurrentRun() ? ownErrorOf(*hook(), failure->error) : std::nullopt;
}

void HookEditor::refresh() {
  const HookSpec* spec = hook();
  if (!spec) return;
  const HookCheck& checked = workspace_.check().hooks.at(id_);
  const std::optional<Error> error = checked.error ? checked.error : errorInLastRun();
  bool isErrorShown = false;
  for (const TextField& field : texts_) {
    const bool isAtFault = error && error->field() == field.key;
    field.edit->setValue(spec->*field.member);
    field.edit->setError(isAtFault ? error : std::nullopt);
    isErrorShown |= isAtFault;
  }
  showText(*leftOut_, error && !isErrorShown ? describe(*error) : QString());
  for (const FlagField& field : flags_) field.box->setChecked(spec->*field.member);
  withKwargs_->setEnabled(spec->withKwargs || spec->kind == HookKind::Pre || spec->kind == HookKind::Forward);
  kind_->setCurrentIndex(static_cast<int>(spec->kind));
  capture_->setCurrentIndex(static_cast<int>(spec->capture));
  refreshCall();
}

void HookEditor::refreshCall() {
  const HookSpec* spec = hook();
  const auto checked = workspace_.check().hooks.find(id_);
  if (!spec || checked == workspace_.check().hooks.end() || checked->second.sites.empty()) {
    call_->setParts({});
    remark_->hide();
    return;
  }
  const std::vector<SiteId>& sites = checked->second.sites;
  Selection shown = workspace_.view().selection();
  if (std::ranges::find(sites, shown.site) == sites.end()) shown = {sites.front()};

  const Graph& graph = workspace_.model()->graph;
  std::vector<CallPart> parts = partsOfCall(graph, *workspace_.view().trace(), shown.site, shown.call, spec->kind);
  const auto isKwarg = [](const CallPart& part) { return part.expression.startsWith("kwargs"); };
  const size_t hidden = spec->withKwargs ? 0 : std::erase_if(parts, isKwarg);
  call_->setParts(std::move(parts));

  QString remark;
  const auto& job = workspace_.view().job();
  if (job && !job->isLive()) {
    remark = tr("No job is connected. Save this for attach(session=…).");
  } else if (hidden > 0 && spec->kind == HookKind::Pre) {
    remark = tr("Turn on with_kwargs to reach its %1.").arg(formatCount(hidden, "kwarg"));
  } else if (spec->kind == HookKind::Pre && !signatureOf(graph, shown.site).isExact) {
    remark = tr("The file has no signature for this module, so args are the tensors that enter it.");
  } else if (spec->kind == HookKind::StateDict) {
    remark = job ? tr("It runs on each weight under its site when the job calls state_dict().")
                 : tr("It runs on each weight under its site when they are saved. The Weights tab shows the result.");
  } else if (spec->kind == HookKind::Gradient && !job && !workspace_.session().backward) {
    remark = tr("There is no loss, so this hook is never called. Press Backward to set one.");
  }
  showText(*remark_, remark);
}

}  // namespace hookscope::ui
