#include "ui/panels/weights_panel.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QFileDialog>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QListWidget>
#include <QMenu>
#include <QScrollBar>
#include <QSortFilterProxyModel>
#include <QToolButton>
#include <QTreeView>
#include <algorithm>
#include <array>

#include "core/base/threads.h"
#include "core/engine/state_dict.h"
#include "core/formats/checkpoint.h"
#include "ui/models/roles.h"
#include "ui/models/weight_model.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"
#include "ui/widgets/saving.h"

namespace hookscope::ui {
namespace {

constexpr int kRefreshDelayMilliseconds = 150;

QStringList mismatchesOf(const LoadedCheckpoint& checkpoint) {
  QStringList lines;
  for (const std::string& key : checkpoint.misshapen) lines << QObject::tr("Misshapen: %1").arg(toQt(key));
  for (const std::string& key : checkpoint.missing) lines << QObject::tr("Missing: %1").arg(toQt(key));
  for (const std::string& key : checkpoint.unexpected) lines << QObject::tr("Unexpected: %1").arg(toQt(key));
  return lines;
}

}  // namespace

Weights WeightsPanel::Source::weights() const { return trained ? *trained : weightsOf(*model, session); }

WeightsPanel::WeightsPanel(Workspace& workspace)
    : workspace_(workspace),
      model_(new WeightModel(this)),
      filter_(new QSortFilterProxyModel(this)),
      table_(new QTreeView),
      note_(new EmptyNote(*table_)),
      banner_(new Banner("weights-banner")),
      mismatches_(new QListWidget),
      reading_([this](const QString& cause) { note_->setText(cause); }),
      loading_([this](const QString& cause) { banner_->say(Tone::Danger, tr("Nothing was loaded"), cause); }),
      saving_([this](const QString& cause) {
        save_->setEnabled(true);
        banner_->say(Tone::Danger, tr("Nothing was saved"), cause);
      }) {
  QVBoxLayout* layout = panelLayout(*this);
  makeBar(*addBar(*layout));
  layout->addWidget(banner_);
  layout->addWidget(mismatches_);
  layout->addWidget(table_, 1);
  makeTable();
  mismatches_->setObjectName("weights-mismatches");
  mismatches_->setStyleSheet("QListView { background: palette(alternate-base); }");
  mismatches_->hide();

  refreshDelay_.setSingleShot(true);
  refreshDelay_.setInterval(kRefreshDelayMilliseconds);
  connect(&refreshDelay_, &QTimer::timeout, this, &WeightsPanel::refresh);
  connect(&workspace_, &Workspace::sessionChanged, this, &WeightsPanel::followSession);
  connect(&workspace_.runs(), &RunController::finished, this, &WeightsPanel::followSession);
  connect(&workspace_.view(), &ViewState::selectionChanged, this, &WeightsPanel::showSelection);
  connect(&workspace_.view(), &ViewState::modelChanged, this, [this] {
    reading_.cancel();
    loading_.cancel();
    model_->setRows({}, {});
    banner_->hide();
  });
}

void WeightsPanel::makeBar(QHBoxLayout& bar) {
  QLineEdit* search = searchField(tr("Filter"), "weights-search");
  search->setMaximumWidth(150);
  origin_ = new ElidedLabel("weights-origin", Qt::ElideMiddle);
  setTone(*origin_, Tone::Muted);
  unload_ = iconButton(Symbol::Remove, "weights-unload", tr("Go back to the model's own weights"));
  QToolButton* load = barButton(tr("Load…"), tr("Run with a checkpoint's weights"), "weights-load");
  save_ = barButton(tr("Save…"), tr("Save the state dict"), "weights-save");
  auto* ways = new QMenu(save_);
  ways->addAction(tr("With save_dtype and the state-dict hooks…"), this, [this] { save(true); });
  ways->addAction(tr("The real parameters, without hooks…"), this, [this] { save(false); });
  QAction* chosen = ways->addAction(tr("The selected weight as .npy…"), this, &WeightsPanel::saveChosenWeight);
  chosen->setObjectName("weights-save-one");
  connect(ways, &QMenu::aboutToShow, this, [this, chosen] { chosen->setEnabled(table_->currentIndex().isValid()); });
  saveDtype_ = choiceBox("save_dtype", {tr("Save as stored")});
  for (const DType dtype : {DType::Float32, DType::Float16, DType::BFloat16, DType::Float64}) {
    saveDtype_->addItem(tr("Save as %1").arg(toQt(nameOf(dtype))), static_cast<int>(dtype));
  }
  bar.addWidget(search);
  bar.addWidget(origin_, 1);
  bar.addWidget(unload_);
  for (QWidget* widget : std::initializer_list<QWidget*>{load, saveDtype_, save_}) bar.addWidget(widget);

  connect(search, &QLineEdit::textChanged, filter_, &QSortFilterProxyModel::setFilterFixedString);
  connect(load, &QToolButton::clicked, this, &WeightsPanel::load);
  connect(save_, &QToolButton::clicked, this,
          [this, ways] { ways->popup(save_->mapToGlobal(save_->rect().bottomLeft())); });
  connect(unload_, &QToolButton::clicked, this, [this] {
    workspace_.document().edit(tr("Unload checkpoint"), [](Session& session) { session.checkpoint.clear(); });
  });
  connect(saveDtype_, &QComboBox::activated, this, [this](int index) {
    workspace_.document().edit(tr("Change save_dtype"), [&](Session& session) {
      session.precision.saveDtype.reset();
      if (index > 0) session.precision.saveDtype = static_cast<DType>(saveDtype_->currentData().toInt());
    });
  });
}

void WeightsPanel::makeTable() {
  filter_->setSourceModel(model_);
  filter_->setSortRole(SortRole);
  filter_->setFilterCaseSensitivity(Qt::CaseInsensitive);
  table_->setObjectName("weights-table");
  table_->setModel(filter_);
  table_->setItemDelegate(new RowDelegate(table_));
  table_->setRootIsDecorated(false);
  table_->setUniformRowHeights(true);
  table_->setAccessibleName(tr("Weights"));
  table_->setItemDelegateForColumn(WeightModel::Name, new RowDelegate(table_, Qt::ElideLeft));
  table_->header()->setStretchLastSection(false);
  table_->header()->moveSection(WeightModel::Key, WeightModel::Least);
  table_->header()->setSortIndicator(-1, Qt::AscendingOrder);
  table_->header()->setSortIndicatorClearable(true);
  table_->setSortingEnabled(true);

  connect(table_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, [this](const QModelIndex& row) {
    if (row.isValid() && table_->hasFocus()) workspace_.view().select({row.data(SiteRole).toInt()});
  });
  onRowMenu(*table_, [this](const QModelIndex& row, const QPoint& where) {
    if (const SiteId site = row.data(SiteRole).toInt(); site != kNoSite) {
      emit workspace_.view().siteMenuRequested(site, where);
    }
  });
}

WeightsPanel::Source WeightsPanel::source() const {
  Source source{workspace_.view().model(), workspace_.check().runnable};
  const ResultEvent* result = workspace_.view().trace()->result();
  if (source.session.train && result && workspace_.showsCurrentRun()) source.trained = result->weights;
  return source;
}

void WeightsPanel::followSession() {
  const Session& session = workspace_.session();
  const std::optional<DType> dtype = session.precision.saveDtype;
  saveDtype_->setCurrentIndex(dtype ? saveDtype_->findData(static_cast<int>(*dtype)) : 0);
  unload_->setHidden(session.checkpoint.empty());
  if (isVisible()) refreshDelay_.start();
}

void WeightsPanel::showEvent(QShowEvent* /*event*/) {
  if (workspace_.model()) refresh();
}

void WeightsPanel::refresh() {
  if (model_->rows().empty()) note_->setText(tr("Reading the weights…"));
  reading_.start([this, from = source()]() -> LatestJob::Delivery {
    adoptThreadCount();
    const Session& session = from.session;
    const std::vector<WeightRow> rows = weightRowsOf(*from.model, session, from.weights());
    const QStringList mismatches =
        session.checkpoint.empty() ? QStringList() : mismatchesOf(*loadCheckpoint(*from.model, session.checkpoint));
    QStringList origin{formatCount(std::ssize(rows), "weight")};
    if (!session.checkpoint.empty()) origin << tr("from %1").arg(toQt(session.checkpoint.filename().string()));
    if (from.trained) origin << tr("after %1").arg(formatCount(session.train->steps, "step"));
    if (!from.trained && session.train) origin << tr("before training");

    return [this, rows, mismatches, origin] {
      model_->setRows(rows, computedDTypesOf(workspace_.model()->graph, *workspace_.view().trace()));
      note_->setText(rows.empty() ? tr("This model has no weights.") : QString());
      origin_->setLine(origin.join(" "));
      mismatches_->clear();
      mismatches_->addItems(mismatches);
      mismatches_->setHidden(mismatches.isEmpty());
      mismatches_->setFixedHeight(std::min(mismatches_->count(), 4) * std::max(mismatches_->sizeHintForRow(0), 0) + 2);
      fitColumns();
      showSelection();
    };
  });
}

void WeightsPanel::resizeEvent(QResizeEvent* /*event*/) { fitColumns(); }

void WeightsPanel::fitColumns() {
  constexpr int kMostNameWidth = 250;
  constexpr int kNumberWidth = 66;
  const std::vector<WeightRow>& rows = model_->rows();
  QString longest;
  QString longestShape = "Shape";
  for (const WeightRow& row : rows) {
    if (const QString name = row.key.value_or(row.name); name.size() > longest.size()) longest = name;
    if (const QString shape = formatShape(row.shape); shape.size() > longestShape.size()) longestShape = shape;
  }
  const bool hasKeys = std::ranges::any_of(rows, [](const WeightRow& row) { return row.key != row.name; });
  const bool isConverted = std::ranges::any_of(rows, [](const WeightRow& row) { return row.saved != row.stored; });
  const std::array<int, WeightModel::Least> widths{0, fontMetrics().horizontalAdvance(longestShape) + 14, 48, 68, 46};
  const int names = hasKeys ? 2 : 1;
  const int wantedByNames = names * std::min(fontMetrics().horizontalAdvance(longest) + 16, kMostNameWidth);
  int spare = width() - table_->verticalScrollBar()->sizeHint().width();
  // The statistics show as far as the names leave room. The tooltip and the inspector have them all.
  for (const int column : {WeightModel::Dimensions, WeightModel::Stored, WeightModel::Computed, WeightModel::Saved,
                           WeightModel::Most, WeightModel::Least, WeightModel::Deviation, WeightModel::Mean}) {
    const bool fits = column < WeightModel::Least || spare - kNumberWidth >= wantedByNames;
    const bool isShown = fits && (column != WeightModel::Saved || isConverted);
    table_->setColumnHidden(column, !isShown);
    table_->setColumnWidth(column, column < WeightModel::Least ? widths[column] : kNumberWidth);
    spare -= table_->columnWidth(column);
  }
  table_->setColumnHidden(WeightModel::Key, !hasKeys);
  for (const int column : {WeightModel::Name, WeightModel::Key}) table_->setColumnWidth(column, spare / names);
}

void WeightsPanel::showSelection() {
  if (!isVisible()) return;
  const SiteId site = workspace_.view().selection().site;
  if (table_->currentIndex().isValid() && table_->currentIndex().data(SiteRole).toInt() == site) return;
  const QModelIndexList rows = filter_->match(filter_->index(0, 0), SiteRole, site, 1, Qt::MatchExactly);
  table_->setCurrentIndex(rows.value(0));
}

void WeightsPanel::load() {
  const QString chosen = QFileDialog::getOpenFileName(
      this, tr("Load a checkpoint"), toQt(workspace_.session().model.parent_path().string()),
      tr("Checkpoints (*.pdparams *.safetensors *.npz *.pt *.pth *.bin);;All files (*)"));
  if (chosen.isEmpty()) return;
  banner_->say(Tone::Muted, tr("Loading %1…").arg(chosen));
  loading_.start([this, model = workspace_.view().model(), file = Path(chosen.toStdString())]() -> LatestJob::Delivery {
    loadCheckpoint(*model, file);
    return [this, file] {
      banner_->hide();
      workspace_.document().edit(tr("Load checkpoint"), [&](Session& session) { session.checkpoint = file; });
      // The same name may now hold other values.
      workspace_.run();
    };
  });
}

void WeightsPanel::saveChosenWeight() {
  const WeightRow row = model_->rows().at(filter_->mapToSource(table_->currentIndex()).row());
  saveTensor(*this, row.name, [from = source(), row] {
    const std::vector<Value>& values = from.model->graph.values;
    const auto value = std::ranges::find(values, row.site, &Value::site);
    if (row.site == kNoSite || value == values.end()) fail("the model does not read {}", row.name.toStdString());
    return from.weights().get(static_cast<ValueId>(value - values.begin()));
  });
}

void WeightsPanel::save(bool usesHooks) {
  for (const HookSpec& hook : workspace_.session().hooks) {
    if (usesHooks && hook.enabled && hook.kind == HookKind::StateDict && workspace_.check().hooks.at(hook.id).error) {
      return banner_->say(Tone::Danger, tr("Nothing was saved"),
                          tr("The hook \"%1\" has an error. Mend it or turn it off.").arg(toQt(hook.name)));
    }
  }
  const Path& modelFile = workspace_.session().model;
  const QString chosen = QFileDialog::getSaveFileName(this, tr("Save the state dict"),
                                                      toQt((modelFile.parent_path() / "weights.safetensors").string()),
                                                      tr("State dicts (*.safetensors *.pdparams *.npz)"));
  if (chosen.isEmpty()) return;
  save_->setEnabled(false);
  banner_->say(Tone::Muted, tr("Saving %1…").arg(chosen));
  saving_.start([this, from = source(), chosen, usesHooks]() -> LatestJob::Delivery {
    adoptThreadCount();
    const std::vector<SavedWeight> entries = stateDictOf(*from.model, from.session, from.weights(), usesHooks);
    saveStateDict(entries, chosen.toStdString());
    const QString count =
        formatCount(std::ranges::count_if(entries, [](const auto& entry) { return entry.key.has_value(); }), "weight");
    const QString remark = from.session.train && !from.trained
                               ? tr("The training steps had not finished, so these are the weights before them.")
                               : QString();
    return [this, count, chosen, remark] {
      save_->setEnabled(true);
      banner_->say(remark.isEmpty() ? Tone::Success : Tone::Warning, tr("Saved %1 to %2").arg(count, chosen), remark);
    };
  });
}

}  // namespace hookscope::ui
