#include "ui/features/comparison/pair_view.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QScrollBar>
#include <QStackedWidget>
#include <QTableView>

#include "core/base/threads.h"
#include "core/ops/layout.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/heat_map.h"
#include "ui/widgets/slice_bar.h"

namespace hookscope::ui {

PairView::PairView()
    : title_(new ElidedLabel("pair-title", Qt::ElideLeft)),
      views_(new Segments({"Heat map", "Values"})),
      slices_(new SliceBar),
      loading_([this](const QString& why) { setNote(why); }) {
  QVBoxLayout* layout = panelLayout(*this);
  QHBoxLayout* bar = addBar(*layout);
  title_->setFont(strongFont());
  bar->addWidget(title_, 1);
  bar->addStretch();
  bar->addWidget(views_);
  layout->addWidget(slices_);
  auto* body = new QWidget;
  auto* row = new QHBoxLayout(body);
  row->setContentsMargins(0, 0, 0, 0);
  row->setSpacing(1);
  const std::array names{"other", "own", "difference"};
  for (size_t i = 0; i < columns_.size(); ++i) row->addWidget(makeColumn(columns_[i], names[i]), 1);
  layout->addWidget(body, 1);
  note_ = new EmptyNote(*body);

  for (size_t i = 0; i < columns_.size(); ++i) {
    const QTableView* table = columns_[i].table;
    const QTableView* next = columns_[(i + 1) % columns_.size()].table;
    connect(table->verticalScrollBar(), &QScrollBar::valueChanged, next->verticalScrollBar(), &QScrollBar::setValue);
    connect(table->horizontalScrollBar(), &QScrollBar::valueChanged, next->horizontalScrollBar(),
            &QScrollBar::setValue);
  }
  connect(slices_, &SliceBar::changed, this, &PairView::showSlices);
  connect(views_, &Segments::chosen, this, &PairView::showSlices);
}

QWidget* PairView::makeColumn(Column& column, const QString& name) {
  column = {new ElidedLabel(name + "-caption", Qt::ElideMiddle), new QStackedWidget, new HeatMap, new QTableView,
            new ValuesModel(this)};
  column.caption->setFont(smallFont());
  column.caption->setAlignment(Qt::AlignCenter);
  column.caption->setContentsMargins(8, 2, 8, 0);
  column.table->setObjectName(name + "-values");
  column.table->setAccessibleName(tr("Values"));
  column.table->setModel(column.values);
  column.table->setItemDelegate(new RowDelegate(column.table));
  column.table->setFont(smallFont());
  column.table->setTabKeyNavigation(false);
  column.table->setCornerButtonEnabled(false);
  column.table->setSelectionMode(QAbstractItemView::SingleSelection);
  column.table->verticalHeader()->setMinimumSectionSize(16);
  column.table->verticalHeader()->setDefaultSectionSize(18);
  column.table->horizontalHeader()->setDefaultSectionSize(
      QFontMetrics(smallFont()).horizontalAdvance("-0.00088888888") + 10);
  for (QHeaderView* header : {column.table->horizontalHeader(), column.table->verticalHeader()})
    header->setHighlightSections(false);
  column.pages->addWidget(column.map);
  column.pages->addWidget(column.table);
  connect(column.map, &HeatMap::cellActivated, this, &PairView::showCell);

  auto* widget = new QWidget;
  widget->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
  QVBoxLayout* layout = panelLayout(*widget);
  layout->addWidget(column.caption);
  layout->addWidget(column.pages, 1);
  return widget;
}

void PairView::setNote(const QString& note) {
  loading_.cancel();
  for (Column& column : columns_) column.tensor = {};
  title_->setLine({});
  showSlices();
  note_->setText(note);
  note_->raise();
}

void PairView::setPair(const QString& title, const compare::Quantity& quantity, const QString& otherName) {
  const auto& [other, own] = quantity.records;
  if (!other || !own) return;
  title_->setLine(title);
  loading_.start([this, other = *other, own = *own, otherName, largest = quantity.difference.largest] {
    adoptThreadCount();
    const Tensor after = own.values->load();
    const Tensor before = ops::reshape(other.values->load(), after.shape());
    return [this, before, after, difference = differenceOf(before, after), otherName, largest] {
      columns_[0].tensor = before;
      columns_[1].tensor = after;
      columns_[2].tensor = difference;
      columns_[0].caption->setLine(otherName + " · " + shortName(before.dtype()));
      columns_[1].caption->setLine(tr("This run") + " · " + shortName(after.dtype()));
      columns_[2].caption->setLine(
          tr("Difference · up to %1").arg(formatNumber(largest, 2)),
          tr("This run minus the other. The two runs share a colour scale, and this has its own."));
      slices_->setShape(after.shape());
      note_->setText(after.count() == 0 ? tr("This tensor has no elements.") : "");
      showSlices();
    };
  });
}

void PairView::showSlices() {
  const bool hasTensors = columns_[0].tensor.defined();
  slices_->setVisible(hasTensors && slices_->hasChoice());
  views_->setEnabled(hasTensors);
  const auto sliceOf = [&](size_t i) {
    return hasTensors ? TensorSlice(columns_[i].tensor, slices_->indices()) : TensorSlice();
  };
  for (size_t i = 0; i < columns_.size(); ++i) {
    const bool isRun = i < 2;
    columns_[i].pages->setCurrentIndex(views_->current());
    columns_[i].map->setSliceBeside(sliceOf(i), isRun ? sliceOf(1 - i) : TensorSlice());
    columns_[i].values->setSlice(sliceOf(i));
  }
}

void PairView::showCell(int row, int column) {
  views_->setCurrent(1);
  showSlices();
  for (const Column& each : columns_) {
    each.table->setCurrentIndex(each.values->index(row, column));
    each.table->scrollTo(each.table->currentIndex(), QAbstractItemView::PositionAtCenter);
  }
}

}  // namespace hookscope::ui
