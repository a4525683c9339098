#include "ui/features/comparison/comparer.h"

#include <QStandardPaths>
#include <algorithm>
#include <utility>

#include "core/base/threads.h"
#include "core/engine/other_session.h"
#include "core/engine/shared_inputs.h"
#include "core/session/session_file.h"
#include "ui/shell/waiting.h"
#include "ui/state/discard.h"
#include "ui/state/naming.h"
#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

using compare::ComparedTensor;

/// Beside the session, so that the two move together; else among the application's data. No file is replaced.
Path saveAsOtherRun(const Session& other, const Session& own, const std::string& role) {
  const std::string name = fileOf(own).filename().string();
  const auto saveIn = [&](const Path& folder) {
    Path file = unusedSessionFile(folder, name.substr(0, name.find('.')) + "-" + role);
    copyBundledFiles(other, file);
    saveSession(other, file);
    return file;
  };
  Path file;
  if (!own.file.empty() && !errorOf([&] { file = saveIn(own.file.parent_path()); })) return file;
  const Path folder = QStandardPaths::writableLocation(QStandardPaths::AppLocalDataLocation).toStdString();
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  return saveIn(folder);
}

}  // namespace

Comparer::Comparer(Workspace& workspace, QObject* parent)
    : QObject(parent), workspace_(workspace), job_([this](const QString& why) { finish(nullptr, why); }) {
  connect(&workspace, &Workspace::opened, this, &Comparer::followModel);
  connect(&workspace.view(), &ViewState::modelChanged, this, [this] {
    cancel();
    finish(nullptr, {});
  });
  connect(&workspace.view(), &ViewState::selectionChanged, this, &Comparer::followSelection);
  connect(&workspace.runs(), &RunController::finished, this, [this] {
    const Trace* trace = workspace_.view().trace();
    if (trace != nullptr && trace->state() != Trace::State::Cancelled) refresh();
  });
}

void Comparer::followModel() {
  const Session& session = workspace_.session();
  // A model that was exported again is worth holding against the baseline of the one before.
  const bool isSameModel = std::exchange(model_, session.model) == session.model;
  if (!workspace_.hasRunnableModel()) return choose(Other::None);
  if (isSameModel && other_ == Other::Baseline) return;
  if (!session.other.empty()) return choose(Other::File, session.other);
  if (!isSameModel) choose(Other::None);
}

void Comparer::choose(Other other, const Path& file) {
  other_ = other;
  file_ = file;
  baseline_ = other == Other::Baseline ? workspace_.check().runnable : Session();
  kept_ = {.model = other == Other::Baseline ? workspace_.view().model() : nullptr};
  showsDivergenceNext_ = true;
  cancel();
  finish(nullptr, {});
  emit chosen();
  refresh();
}

QString Comparer::otherName() const {
  if (other_ == Other::File) return nameOfFile(file_);
  return other_ == Other::Float32 ? "float32" : (other_ == Other::Baseline ? tr("Baseline") : tr("Without hooks"));
}

Session Comparer::derivedSession() const {
  Session session = other_ == Other::Baseline ? baseline_ : workspace_.check().runnable;
  if (other_ == Other::Float32) session.precision = {};
  for (HookSpec& hook : session.hooks) hook.enabled = hook.enabled && other_ != Other::WithoutHooks;
  return session;
}

void Comparer::setInSight(QObject* view, bool isInSight) {
  viewsInSight_.removeAll(view);
  if (isInSight) viewsInSight_ << view;
  if (isInSight && isStale_) refresh();
}

void Comparer::refresh() {
  if (other_ == Other::None || !workspace_.hasRunnableModel()) return;
  isStale_ = viewsInSight_.isEmpty() && (other_ != Other::Baseline || kept_.run);
  if (isStale_) return;
  cancellation_->cancel();
  cancellation_ = std::make_shared<compare::Cancellation>();
  job_.start([this, model = workspace_.view().model(), own = workspace_.check().runnable, other = derivedSession(),
              file = file_, isPinned = other_ == Other::Baseline, kept = kept_,
              cancellation = cancellation_]() mutable -> LatestJob::Delivery {
    adoptThreadCount();
    std::optional<std::string> note;
    if (!isPinned) {
      if (!file.empty()) other = openSession(file);
      kept.model = isSameFile(other.model, own.model) ? model : loadModelOf(other);
      if (!file.empty()) note = compare::shareInputs(*model, own, *kept.model, other);
      if (std::string version = versionOf(other); version != kept.version) kept = {kept.model, std::move(version)};
    }
    if (!kept.run) kept.run = std::make_shared<compare::RecordedRun>(recordRun(kept.model, other, *cancellation));
    auto result = std::make_shared<compare::Comparison>(compareRuns(*kept.run, recordRun(model, own, *cancellation)));
    if (note) result->notes.insert(result->notes.begin(), *note);
    return [this, kept, result] {
      kept_ = kept;
      finish(result, {});
    };
  });
  isBusy_ = true;
  emit changed();
}

void Comparer::cancel() {
  job_.cancel();
  cancellation_->cancel();
  if (isBusy_) finish(nullptr, tr("The comparison was cancelled. Run again to make it."));
}

void Comparer::finish(std::shared_ptr<const compare::Comparison> result, const QString& failure) {
  isBusy_ = false;
  auto old = std::exchange(result_, std::move(result));
  failure_ = failure;
  selected_.reset();
  if (!result_ || !result_->hasGradients) phase_ = Phase::Forward;
  const std::optional<compare::Divergence> first = result_ ? result_->first : std::nullopt;
  const bool showsFirst = first && std::exchange(showsDivergenceNext_, false);
  if (showsFirst) phase_ = first->phase;
  emit changed();
  if (old) discard(std::move(old));
  if (showsFirst) return select(first->tensor);
  followSelection();
}

void Comparer::setPhase(Phase phase) {
  if (std::exchange(phase_, phase) == phase) return;
  emit changed();
  emit selectionChanged();
}

const ComparedTensor* Comparer::selected() const { return selected_ ? &result_->tensors[*selected_] : nullptr; }

void Comparer::select(size_t tensor) {
  const compare::Spot spot = result_->tensors[tensor].spots[kOwn];
  selected_ = tensor;
  if (spot.site != kNoSite) workspace_.view().select({spot.site, spot.call});
  emit selectionChanged();
}

void Comparer::followSelection() {
  const Selection& selection = workspace_.view().selection();
  const auto isAt = [&](const ComparedTensor& row) {
    return row.spots[kOwn].site == selection.site && row.spots[kOwn].call == selection.call;
  };
  if (selected() != nullptr && isAt(*selected())) return;
  selected_.reset();
  if (result_ && selection.site != kNoSite) {
    const std::vector<ComparedTensor>& rows = result_->tensors;
    const SiteTree& sites = result_->models[kOwn]->sites();
    const auto find = [&](const auto& isWanted) {
      const auto found = std::ranges::find_if(rows, isWanted);
      if (!selected_ && found != rows.end()) selected_ = found - rows.begin();
    };
    find([&](const ComparedTensor& row) { return isAt(row) && row.kind == sites[selection.site].kind; });
    find(isAt);
    find([&](const ComparedTensor& row) { return row.spots[kOwn].site == selection.site; });
  }
  emit selectionChanged();
}

QString Comparer::obstacleToPatching() const {
  const ComparedTensor* row = selected();
  if (row == nullptr || row->in(phase_).verdict == compare::Verdict::Unmatched)
    return tr("Select a tensor that both runs have.");
  const auto labelIn = [&](int side) { return result_->models[side]->sites()[row->spots[side].site].label(); };
  return labelIn(kOwn) == labelIn(kOther) ? QString() : tr("The other file has this tensor under another name.");
}

Path Comparer::patchSelected() {
  const compare::Spot spot = selected()->spots[kOwn];
  const bool isRepeated = std::ranges::any_of(result_->tensors, [&](const ComparedTensor& row) {
    return row.spots[kOwn].site == spot.site && row.spots[kOwn].call != spot.call;
  });
  const bool isForward = phase_ == Phase::Forward;
  const Session& own = workspace_.session();
  const HookSpec hook{.name = unusedHookName(own, "patch"),
                      .kind = isForward ? HookKind::Forward : HookKind::Gradient,
                      .at = result_->models[kOwn]->sites()[spot.site].label(),
                      .when = isRepeated ? fmt::format("call == {}", spot.call) : "",
                      .edit = isForward ? "output = other" : "grad = other"};

  Path saved;
  if (other_ != Other::File) {
    saved = saveAsOtherRun(derivedSession(), own, otherName().toLower().replace(' ', '-').toStdString());
    other_ = Other::File;
    file_ = saved;
    emit chosen();
  }
  workspace_.document().edit(tr("Patch from the other run"), [&](Session& session) {
    session.other = file_;
    session.hooks.push_back(hook);
  });
  emit workspace_.hookAttached(hook.id);
  return saved;
}

}  // namespace hookscope::ui
