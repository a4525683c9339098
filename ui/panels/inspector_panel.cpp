#include "ui/panels/inspector_panel.h"

#include <QBoxLayout>
#include <QContextMenuEvent>
#include <QHeaderView>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QSpinBox>
#include <QToolButton>
#include <QTreeView>
#include <algorithm>
#include <utility>

#include "ui/models/call_entry_model.h"
#include "ui/models/overview.h"
#include "ui/models/source_text.h"
#include "ui/state/spotlight.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/tensor_view.h"

namespace hookscope::ui {
namespace {

constexpr const char* kFindingLabel = "finding";

/// What Diagnose saw here comes first.
void addFinding(std::vector<CallEntry>& entries, const Spotlight& spotlight) {
  const Finding& finding = *spotlight.finding();
  const QString what = finding.place.phase == Phase::Backward ? "grad" : "values";
  const auto add = [&](const QString& label, const QString& note, const std::optional<TensorRecord>& tensor) {
    if (!tensor) return;
    entries.insert(
        entries.begin(),
        {.label = label, .note = note, .tensor = tensor, .hasStatistics = false, .offending = finding.elements});
  };
  add("float32", "the same " + what, spotlight.shadow());
  add(kFindingLabel, "the faulty " + what, spotlight.values());
}

/// The row that best opens a call: what the user chose before, else an edit, else the output.
int firstRow(const std::vector<CallEntry>& entries, const QString& chosenKey) {
  const auto rankOf = [&](const CallEntry& entry) {
    if (entry.key() == chosenKey) return 4;
    if (!entry.tensor) return 0;
    if (entry.edited && entry.edited->statistics.count > 1) return 3;
    return !entry.hook && entry.label.startsWith("output") ? 2 : 1;
  };
  const auto best = std::max_element(entries.begin(), entries.end(),
                                     [&](const CallEntry& a, const CallEntry& b) { return rankOf(a) < rankOf(b); });
  return static_cast<int>(best - entries.begin());
}

}  // namespace

InspectorPanel::InspectorPanel(ViewState& state, QWidget* parent)
    : QWidget(parent),
      state_(state),
      overview_(Overview::of(state)),
      title_(new ElidedLabel("siteName", Qt::ElideLeft)),
      kind_(new ElidedLabel("siteKind", Qt::ElideRight)),
      source_(new ElidedLabel("siteSource", Qt::ElideRight)),
      status_(new ElidedLabel("siteStatus", Qt::ElideRight)),
      calls_(new QSpinBox),
      hook_(barButton("Hook…", "Attach a hook here", "attachHere")),
      entries_(new CallEntryModel(this)),
      list_(new QTreeView),
      tensor_(new TensorView),
      refresh_([this] { refresh(true); }) {
  QVBoxLayout* layout = panelLayout(*this);
  QHBoxLayout* heading = addBar(*layout);
  heading->setContentsMargins(10, 4, 6, 0);
  heading->addWidget(title_, 1);
  heading->addWidget(calls_);
  heading->addWidget(hook_);
  title_->setFont(strongFont());
  calls_->setObjectName("call");
  calls_->setAccessibleName("Call");
  calls_->setPrefix("call ");
  for (ElidedLabel* line : {kind_, source_, status_}) {
    line->setContentsMargins(10, 0, 8, 2);
    line->setFont(smallFont());
    setTone(*line, Tone::Muted);
    layout->addWidget(line);
  }

  auto* body = new QWidget;
  QVBoxLayout* bodyLayout = panelLayout(*body);
  bodyLayout->setContentsMargins(0, 2, 0, 0);
  auto* listRow = new QHBoxLayout;
  listRow->setContentsMargins(6, 0, 2, 0);
  listRow->addWidget(list_);
  bodyLayout->addLayout(listRow);
  bodyLayout->addWidget(tensor_, 1);
  layout->addWidget(body, 1);
  note_ = new EmptyNote(*body);

  list_->setObjectName("entries");
  list_->setAccessibleName("Tensors of the call");
  list_->setModel(entries_);
  list_->setItemDelegate(new RowDelegate(list_));
  list_->setHeaderHidden(true);
  list_->setRootIsDecorated(false);
  list_->setUniformRowHeights(true);
  list_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  list_->header()->setStretchLastSection(false);
  list_->header()->setSectionResizeMode(CallEntryModel::LabelColumn, QHeaderView::Stretch);
  list_->setColumnWidth(CallEntryModel::DTypeColumn, kChipWidth + 4);
  list_->setColumnWidth(CallEntryModel::ShapeColumn, 104);

  connect(list_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, [this](const QModelIndex& row) {
    if (isFilling_ || !row.isValid()) return;
    chosenKey_ = entries_->entries()[row.row()].key();
    showChosenEntry();
  });
  connect(calls_, &QSpinBox::valueChanged, this, [this](int call) {
    if (!isFilling_) state_.select({state_.selection().site, call});
  });
  connect(hook_, &QToolButton::clicked, this, [this] {
    emit state_.siteMenuRequested(state_.selection().site, hook_->mapToGlobal(hook_->rect().bottomLeft()));
  });
  connect(&overview_, &Overview::outlineChanged, this, [this] { siteOfStack_ = kNoSite; });
  connect(&state, &ViewState::selectionChanged, this, [this] { refresh(); });
  connect(&Spotlight::of(state), &Spotlight::changed, this, [this] {
    if (Spotlight::of(state_).finding()) chosenKey_ = kFindingLabel;
    refresh();
  });
  connect(&state, &ViewState::hookMarksChanged, this, [this] { refresh_.soon(); });
  connect(&state, &ViewState::jobChanged, this, [this] { refresh_.soon(); });
  connect(&state, &ViewState::traceReset, this, [this] { refresh_.soon(); });
  connect(&state, &ViewState::traceGrew, this,
          [this] { state_.trace()->state() == Trace::State::Running ? refresh_.soon() : refresh_.now(); });
  refresh();
}

void InspectorPanel::refresh(bool isLive) {
  const QScopedValueRollback filling(isFilling_, true);
  const SiteId site = state_.selection().site;
  const bool hasSite = overview_.outline() && overview_.outline()->isSite(site);
  hook_->setVisible(hasSite);
  if (hasSite) {
    const Selection selection = presentSelection(state_, *overview_.outline());
    std::vector<CallEntry> entries = entriesOf(state_, *overview_.outline(), selection);
    if (const Spotlight& spotlight = Spotlight::of(state_); spotlight.startsAt(selection))
      addFinding(entries, spotlight);
    // A training step that has not got this far leaves the one before on show.
    if (isLive && isTraining(*state_.trace()) && entries.size() < entries_->entries().size()) return;
    showHeading(selection);
    entries_->setEntries(std::move(entries));
    note_->setText(entries_->rowCount() > 0 ? "" : whyEmpty(site));
  } else {
    for (ElidedLabel* line : {title_, kind_, source_, status_}) line->setLine({});
    calls_->hide();
    entries_->setEntries({});
    note_->setText(state_.model() ? "Select a module, an op or a tensor in the tree, the graph or a plot."
                                  : "Open a model, then select a part of it to see its tensors.");
  }
  showEntries();
}

void InspectorPanel::showHeading(const Selection& selection) {
  const Outline& outline = *overview_.outline();
  const Trace& trace = *state_.trace();
  const SiteId site = selection.site;
  const int callNumber = selection.call;
  const CallEvent* call = findCall(trace, site, callNumber);
  title_->setLine(outline.fullName(site));

  QStringList facts{outline.kindText(site)};
  if (call && !outline.is(site, SiteKind::Value)) facts << formatSeconds(call->seconds);
  if (call && !trace.steps().empty()) facts << QString("step %1").arg(call->place.step);
  if (overview_.castsWithin(site) > 0) facts << formatCount(overview_.castsWithin(site), "cast");
  for (const std::string& alias : outline.sites()[site].aliases) facts << "tied to " + toQt(alias);
  if (outline.is(site, SiteKind::Op)) facts << "in " + outline.fullName(moduleOf(outline.sites(), site));
  facts.removeAll(QString());
  kind_->setLine(facts.join(" · "));

  if (std::exchange(siteOfStack_, site) != site) stack_ = sourceOf(outline.sites(), site);
  source_->setLine(ownLineOf(stack_), framesOf(stack_));

  const PauseEvent* pause = trace.currentPause();
  const Trouble& trouble = overview_.trouble(site, true);
  if (pause && pause->place.site == site && pause->place.call == callNumber) {
    const QString when = pause->isBefore ? "Paused before this call" : "Paused after this call";
    status_->setLine((pause->place.phase == Phase::Forward ? when : "Paused here in the backward pass") +
                     (pause->hook.empty() ? "" : ", by " + toQt(pause->hook)));
    setTone(*status_, Tone::Warning);
  } else {
    const bool isInside = trouble && trouble.site != site;
    status_->setLine(trouble.text + (isInside ? ", at " + outline.fullName(trouble.site) : ""));
    setTone(*status_, trouble.isAlarm() ? Tone::Danger : Tone::Warning);
  }

  const auto [first, last] = callRangeOf(trace, outline, site);
  calls_->setRange(std::min(first, callNumber), std::max(last, callNumber));
  calls_->setVisible(calls_->maximum() > calls_->minimum() && !outline.isWeight(site));
  calls_->setValue(callNumber);
  calls_->setToolTip(QString("Calls %1 to %2").arg(first).arg(last));
}

QString InspectorPanel::whyEmpty(SiteId site) const {
  const Trace& trace = *state_.trace();
  if (!overview_.outline()->runsItself(site))
    return "The model never calls this module itself. Select something inside it, or another module.";
  if (trace.result() && state_.isJob()) return "The job sent nothing of this in the step on show.";
  if (trace.result()) return "This did not run: its branch was not taken, or nothing reads it.";
  if (trace.currentPause()) return "The run is paused, and this call has not returned yet. Step or go on.";
  if (trace.state() != Trace::State::Running) return "The run ended before this call returned.";
  return "Its tensors show here once it has run.";
}

void InspectorPanel::showEntries() {
  fitList();
  if (entries_->rowCount() > 0) {
    const QModelIndex row = entries_->index(firstRow(entries_->entries(), chosenKey_), 0);
    if (row.row() != list_->currentIndex().row()) {
      list_->setCurrentIndex(row);
      list_->scrollTo(row);
    }
  }
  showChosenEntry();
}

void InspectorPanel::showChosenEntry() {
  const QModelIndex row = list_->currentIndex();
  if (!row.isValid()) return tensor_->setEntry(nullptr);
  const CallEntry& entry = entries_->entries()[row.row()];
  tensor_->setEntry(&entry, title_->text(), whyNoValues(state_, entry));
}

void InspectorPanel::fitList() {
  constexpr int kRoomForTheRest = 275;
  const int most = std::clamp((height() - kRoomForTheRest) / RowDelegate::kRowHeight, 3, 12);
  list_->setFixedHeight(std::clamp(entries_->rowCount(), 1, most) * RowDelegate::kRowHeight);
}

void InspectorPanel::resizeEvent(QResizeEvent* event) {
  QWidget::resizeEvent(event);
  fitList();
  list_->scrollTo(list_->currentIndex());
}

void InspectorPanel::contextMenuEvent(QContextMenuEvent* event) {
  if (state_.selection().site != kNoSite) emit state_.siteMenuRequested(state_.selection().site, event->globalPos());
}

}  // namespace hookscope::ui
