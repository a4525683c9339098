#include "ui/panels/cast_panel.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QSortFilterProxyModel>
#include <QToolButton>
#include <QTreeView>
#include <algorithm>
#include <array>

#include "ui/models/cast_model.h"
#include "ui/models/overview.h"
#include "ui/models/roles.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {

class CastFilter : public QSortFilterProxyModel {
 public:
  using QSortFilterProxyModel::QSortFilterProxyModel;

  void keep(std::function<bool(int)> isKept) {
    isKept_ = std::move(isKept);
    invalidate();
  }

 protected:
  bool filterAcceptsRow(int row, const QModelIndex& /*parent*/) const override { return !isKept_ || isKept_(row); }

 private:
  std::function<bool(int)> isKept_;
};

namespace {

/// Adds to an op's name its hooks, and the mark of a pause.
class OpDelegate : public RowDelegate {
 public:
  OpDelegate(const Overview& overview, QObject* parent) : RowDelegate(parent), overview_(overview) {}

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    RowDelegate::paint(painter, option, index);
    const SiteId site = index.data(SiteRole).toInt();
    QPointF centre(option.rect.right() - 8, option.rect.center().y() + 1);
    if (overview_.pausedItem() == site) {
      paintMark(*painter, centre, Mark::Paused);
    } else if (const auto& hooks = overview_.hooksAt(site); !hooks.empty()) {
      paintHookBadge(*painter, centre, hooks[0].kind, hooks[0].enabled, hooks[0].edits, hooks[0].pauses);
    }
  }

 private:
  const Overview& overview_;
};

}  // namespace

CastPanel::CastPanel(ViewState& state, QWidget* parent)
    : QWidget(parent),
      state_(state),
      model_(new CastModel(state, this)),
      filter_(new CastFilter(this)),
      search_(searchField("Filter casts", "castSearch")),
      onlyLossy_(barButton("With loss", "Only the casts in which values overflowed or flushed", "onlyLossy")),
      onlySelected_(barButton("In selection", "Only the casts inside the selected site", "onlySelected")),
      count_(plainLabel({}, Tone::Muted)),
      table_(new QTreeView),
      note_(new EmptyNote(*table_)),
      story_(wrappedLabel()) {
  QVBoxLayout* layout = panelLayout(*this);
  QHBoxLayout* bar = addBar(*layout);
  search_->setMaximumWidth(240);
  bar->addWidget(search_, 2);
  for (QToolButton* button : {onlyLossy_, onlySelected_}) {
    button->setCheckable(true);
    bar->addWidget(button);
    connect(button, &QToolButton::toggled, this, &CastPanel::applyFilter);
  }
  bar->addStretch(1);
  bar->addWidget(count_);
  layout->addWidget(table_, 1);
  layout->addWidget(story_);
  story_->setObjectName("castStory");
  story_->setFont(smallFont());
  story_->setContentsMargins(6, 3, 6, 3);
  story_->setBackgroundRole(QPalette::AlternateBase);
  story_->setAutoFillBackground(true);
  story_->hide();

  const Overview& overview = Overview::of(state);
  filter_->setSourceModel(model_);
  filter_->setSortRole(SortRole);
  table_->setObjectName("castTable");
  table_->setAccessibleName("Casts");
  table_->setModel(filter_);
  table_->setItemDelegate(new RowDelegate(table_));
  table_->setItemDelegateForColumn(CastModel::OpColumn, new OpDelegate(overview, table_));
  table_->setItemDelegateForColumn(CastModel::ModuleColumn, new RowDelegate(table_, Qt::ElideLeft));
  table_->setItemDelegateForColumn(CastModel::ReasonColumn, new RowDelegate(table_, Qt::ElideRight));
  table_->setRootIsDecorated(false);
  table_->setUniformRowHeights(true);
  table_->header()->setSortIndicator(-1, Qt::AscendingOrder);
  table_->header()->setSortIndicatorClearable(true);
  table_->setSortingEnabled(true);

  connect(table_->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this](const QItemSelection& rows) {
    if (isFollowing_ || rows.empty()) return;
    const QScopedValueRollback following(isFollowing_, true);
    const Place& place = castAt(rows.first().topLeft()).place;
    state_.select({place.site, place.call});
  });
  connect(table_->selectionModel(), &QItemSelectionModel::selectionChanged, this, &CastPanel::showStory);
  connect(filter_, &QAbstractItemModel::modelReset, story_, &QWidget::hide);
  onRowMenu(*table_, [this](const QModelIndex& index, const QPoint& where) {
    table_->setCurrentIndex(index);
    emit state_.siteMenuRequested(castAt(index).place.site, where);
  });
  connect(search_, &QLineEdit::textChanged, this, &CastPanel::applyFilter);
  connect(&overview, &Overview::changed, table_->viewport(), qOverload<>(&QWidget::update));
  connect(model_, &QAbstractItemModel::modelAboutToBeReset, this,
          [this] { scrollToRestore_ = std::max(scrollToRestore_, table_->verticalScrollBar()->value()); });
  connect(table_->verticalScrollBar(), &QScrollBar::actionTriggered, this, [this] { scrollToRestore_ = 0; });
  connect(table_->verticalScrollBar(), &QScrollBar::rangeChanged, this, [this](int /*least*/, int most) {
    if (scrollToRestore_ > 0 && most >= scrollToRestore_) {
      table_->verticalScrollBar()->setValue(std::exchange(scrollToRestore_, 0));
    }
  });
  connect(&state, &ViewState::modelChanged, this, [this] { scrollToRestore_ = 0; });
  connect(&state, &ViewState::traceReset, this, &CastPanel::showCount);
  connect(&state, &ViewState::traceGrew, this, [this] {
    showCount();
    if (state_.trace()->state() != Trace::State::Running) fitColumns();
    if (!table_->selectionModel()->hasSelection() && isVisible()) showSelection(false);
  });
  connect(&state, &ViewState::selectionChanged, this, &CastPanel::followSelection);
  showCount();
}

void CastPanel::followSelection() {
  isSelectionStale_ = !isVisible();
  if (isFollowing_ || isSelectionStale_) return;
  if (onlySelected_->isChecked()) applyFilter();
  showSelection(true);
}

void CastPanel::showEvent(QShowEvent* /*event*/) {
  fitColumns();
  if (isSelectionStale_ || !table_->selectionModel()->hasSelection()) followSelection();
}

const CastEvent& CastPanel::castAt(const QModelIndex& index) const {
  return model_->castAt(filter_->mapToSource(index).row());
}

void CastPanel::applyFilter() {
  const QScopedValueRollback following(isFollowing_, true);
  const SiteId scope = onlySelected_->isChecked() ? state_.selection().site : kNoSite;
  filter_->keep([this, scope, words = search_->text().split(' ', Qt::SkipEmptyParts)](int row) {
    const CastEvent& cast = model_->castAt(row);
    if (onlyLossy_->isChecked() && !cast.loss.any()) return false;
    if (scope != kNoSite && !isWithin(state_.trace()->sites(), cast.place.site, scope)) return false;
    return std::all_of(words.begin(), words.end(), [&](const QString& word) {
      for (int column = 0; column < CastModel::ColumnCount; ++column) {
        if (model_->textAt(row, column).contains(word, Qt::CaseInsensitive)) return true;
      }
      return false;
    });
  });
  showCount();
}

void CastPanel::showCount() {
  const int all = model_->rowCount();
  const int shown = filter_->rowCount();
  count_->setText(all == 0 ? "" : (shown == all ? "" : formatCount(shown) + " of ") + formatCount(all, "cast"));
  QString note;
  if (all > 0) {
    if (shown == 0) note = "No cast passes the filter. Clear it to see them all.";
  } else if (!state_.model()) {
    note = "Open a model and choose a precision to see its casts.";
  } else if (state_.isJob()) {
    note = "The job's autocast has made no cast in the steps that were looked at.";
  } else if (state_.precision().policy == Policy::None) {
    note = "Nothing is cast. Choose a precision policy in the toolbar to see each cast, its reason and its loss.";
  } else {
    note = state_.trace()->result() ? "This policy casts nothing in this model." : "No cast has been made yet.";
  }
  note_->setText(note);
}

void CastPanel::showSelection(bool scroll) {
  const QScopedValueRollback following(isFollowing_, true);
  table_->selectionModel()->clear();
  const SiteId site = state_.selection().site;
  for (int row = 0; site > kRootSite && row < filter_->rowCount(); ++row) {
    const QModelIndex index = filter_->index(row, 0);
    if (!isWithin(state_.trace()->sites(), castAt(index).place.site, site)) continue;
    table_->setAutoScroll(scroll);
    table_->setCurrentIndex(index);
    table_->setAutoScroll(true);
    return;
  }
}

void CastPanel::resizeEvent(QResizeEvent* event) {
  QWidget::resizeEvent(event);
  fitColumns();
}

void CastPanel::fitColumns() {
  if (!isVisible()) return;
  static const std::vector<const CastEvent*> none;
  const auto& casts = state_.trace() ? state_.trace()->all().casts : none;
  const auto isBackward = [](const CastEvent* cast) { return cast->place.phase == Phase::Backward; };
  const auto isLossy = [](const CastEvent* cast) { return cast->loss.any(); };
  table_->setColumnHidden(CastModel::PassColumn, std::ranges::none_of(casts, isBackward));
  table_->setColumnHidden(CastModel::LossColumn, std::ranges::none_of(casts, isLossy));
  // The least width of each column, and its share of what is left over. The reason, which is last, takes the rest.
  constexpr int kReasonWidth = 220;
  constexpr std::array<std::pair<int, double>, CastModel::ReasonColumn> kWidths{
      {{66, 0.15}, {120, 0.45}, {62, 0.2}, {66, 0}, {40, 0}, {36, 0}, {104, 0.1}}};
  int spare = width() - kReasonWidth;
  for (int column = 0; column < CastModel::ReasonColumn; ++column) {
    if (!table_->isColumnHidden(column)) spare -= kWidths[column].first;
  }
  for (int column = 0; column < CastModel::ReasonColumn; ++column) {
    const auto [least, share] = kWidths[column];
    table_->setColumnWidth(column, least + static_cast<int>(std::max(spare, 0) * share));
  }
}

void CastPanel::showStory() {
  const QModelIndex row = table_->selectionModel()->selectedRows().value(0);
  showText(*story_, row.isValid() ? model_->storyOf(filter_->mapToSource(row).row()) : QString());
}

}  // namespace hookscope::ui
