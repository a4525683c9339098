#include "ui/widgets/tensor_view.h"

#include <QAction>
#include <QBoxLayout>
#include <QClipboard>
#include <QGridLayout>
#include <QGuiApplication>
#include <QHeaderView>
#include <QLabel>
#include <QStackedWidget>
#include <QTableView>
#include <QToolButton>
#include <array>

#include "core/base/threads.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/element_stepper.h"
#include "ui/widgets/heat_map.h"
#include "ui/widgets/histogram_chart.h"
#include "ui/widgets/saving.h"
#include "ui/widgets/slice_bar.h"
#include "ui/widgets/tab_order.h"

namespace hookscope::ui {
namespace {

constexpr std::array kStatistics{"min", "max", "norm", "mean", "std", "count", "zeros", "NaN", "inf"};
constexpr int64_t kMostCopied = 1'000'000;

/// Ids and masks get narrow columns, so that a whole row of them is in view.
QString widestCell(const Tensor& values, DType dtype, const std::optional<Statistics>& statistics) {
  if (values.dtype() == DType::Float64) return "-8.8888888888888888e-08";
  if (isFloat(dtype)) return "-0.00088888888";
  if (dtype == DType::Bool || !statistics) return "88888888";
  double largest = std::max(std::abs(statistics->min), std::abs(statistics->max));
  for (const int64_t size : values.shape()) largest = std::max(largest, static_cast<double>(size));
  return QString(QString::number(largest, 'f', 0).size() + 2, '8');
}

bool isSameRecord(const std::optional<TensorRecord>& a, const std::optional<TensorRecord>& b) {
  if (!a || !b) return !a && !b;
  return a->values && a->values == b->values;
}

}  // namespace

TensorView::TensorView(QWidget* parent)
    : QWidget(parent),
      versions_(new Segments({"Before", "After", "Difference"})),
      views_(new Segments({"Histogram", "Log₂", "Heat map", "Values"})),
      save_(barButton("Save .npy…", "Save the whole tensor as a NumPy file", "saveTensor")),
      offending_(new ElementStepper),
      slices_(new SliceBar),
      pages_(new QStackedWidget),
      histogram_(new Chart),
      heatMap_(new HeatMap),
      table_(new QTableView),
      values_(new ValuesModel(this)),
      note_(new EmptyNote(*pages_)),
      loading_([this](const QString& why) { display({.absence = why}); }) {
  QVBoxLayout* layout = panelLayout(*this);
  auto* versionRow = new QWidget;
  QHBoxLayout* versionBar = addBar(*panelLayout(*versionRow));
  versionBar->setContentsMargins(8, 3, 8, 0);
  versionBar->addWidget(versions_);
  versionBar->addStretch();
  versions_->setCurrent(After);
  layout->addWidget(versionRow);
  addStatistics();
  QHBoxLayout* bar = addBar(*layout);
  bar->setContentsMargins(8, 2, 8, 3);
  bar->addWidget(views_);
  bar->addStretch();
  bar->addWidget(save_);
  bar->addWidget(offending_);
  layout->addWidget(slices_);
  layout->addWidget(pages_, 1);
  pages_->addWidget(histogram_);
  pages_->addWidget(heatMap_);
  addValuesTable();
  keepTabOrder(*this);
  histogram_->setAccessibleName("Histogram");
  histogram_->setDescriber([this](double x) { return describeBar(histogram_->data(), x); });

  connect(save_, &QToolButton::clicked, this,
          [this] { saveTensor(*this, QString(name_), [values = shown_.values] { return values; }); });
  connect(&slowLoad_, &QTimer::timeout, this, [this] { display(meanwhile_); });
  connect(versions_, &Segments::chosen, this, &TensorView::load);
  connect(views_, &Segments::chosen, this, &TensorView::showView);
  connect(slices_, &SliceBar::changed, this, &TensorView::showSlice);
  connect(heatMap_, &HeatMap::cellActivated, this, &TensorView::showCell);
  connect(offending_, &ElementStepper::chosen, this, [this](const Ints& index) {
    const auto [row, column] = slices_->reveal(index);
    showCell(row, column);
  });
  load();
}

void TensorView::showCell(int row, int column) {
  views_->setCurrent(ValuesView);
  showView();
  layout()->activate();
  table_->setCurrentIndex(values_->index(row, column));
  table_->scrollTo(table_->currentIndex(), QAbstractItemView::PositionAtCenter);
}

void TensorView::addStatistics() {
  auto* grid = new QGridLayout;
  grid->setContentsMargins(10, 5, 8, 3);
  grid->setHorizontalSpacing(6);
  grid->setVerticalSpacing(1);
  for (int i = 0; i < static_cast<int>(kStatistics.size()); ++i) {
    QLabel* name = plainLabel(kStatistics[i], Tone::Muted);
    name->setFont(smallFont());
    QLabel* value = statistics_.emplace_back(plainLabel());
    value->setObjectName(kStatistics[i]);
    value->setTextInteractionFlags(Qt::TextSelectableByMouse);
    value->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    grid->addWidget(name, i / 3, i % 3 * 2);
    grid->addWidget(value, i / 3, i % 3 * 2 + 1);
    grid->setColumnStretch(i % 3 * 2 + 1, 1);
  }
  static_cast<QVBoxLayout*>(layout())->addLayout(grid);
}

void TensorView::addValuesTable() {
  table_->setObjectName("values");
  table_->setAccessibleName("Values");
  table_->setModel(values_);
  table_->setItemDelegate(new RowDelegate(table_));
  table_->setFont(smallFont());
  table_->setTabKeyNavigation(false);
  table_->setCornerButtonEnabled(false);
  table_->setSelectionMode(QAbstractItemView::ContiguousSelection);
  table_->verticalHeader()->setMinimumSectionSize(16);
  table_->verticalHeader()->setDefaultSectionSize(18);
  table_->verticalHeader()->setSectionResizeMode(QHeaderView::Fixed);
  // To highlight a section a header asks whether every cell in it is selected.
  for (QHeaderView* header : {table_->horizontalHeader(), table_->verticalHeader()})
    header->setHighlightSections(false);
  auto* copy = new QAction("Copy", table_);
  copy->setShortcut(QKeySequence::Copy);
  copy->setShortcutContext(Qt::WidgetShortcut);
  connect(copy, &QAction::triggered, this, &TensorView::copyValues);
  table_->addAction(copy);
  table_->setContextMenuPolicy(Qt::ActionsContextMenu);
  pages_->addWidget(table_);
}

void TensorView::copyValues() const {
  const QItemSelection selection = table_->selectionModel()->selection();
  if (selection.empty()) return;
  const QItemSelectionRange& range = selection.first();
  const int64_t rows = std::min<int64_t>(range.height(), std::max<int64_t>(1, kMostCopied / range.width()));
  QStringList lines;
  for (int row = range.top(); row < range.top() + rows; ++row) {
    QStringList cells;
    for (int column = range.left(); column <= range.right(); ++column)
      cells << values_->index(row, column).data().toString();
    lines << cells.join('\t');
  }
  QGuiApplication::clipboard()->setText(lines.join('\n'));
}

void TensorView::setEntry(const CallEntry* entry, const QString& owner, const QString& whyNoValues) {
  whyNoValues_ = whyNoValues;
  name_ = entry ? (owner + ' ' + entry->label).trimmed() : QString();
  histogram_->setTitle(name_);
  heatMap_->setTitle(name_);
  if (entry && entry_ && isSameRecord(entry->tensor, entry_->tensor) && isSameRecord(entry->edited, entry_->edited)) {
    return;
  }
  entry_ = entry ? std::optional(*entry) : std::nullopt;
  load();
}

void TensorView::load() {
  loading_.cancel();
  save_->setEnabled(false);
  const bool isEdit = entry_ && entry_->edited;
  versions_->parentWidget()->setVisible(isEdit);
  if (!entry_ || !entry_->tensor) {
    display({.absence = entry_ ? entry_->label + " = " + entry_->constant : QString()});
    return;
  }
  const bool isDifference = isEdit && versions_->current() == Difference;
  const TensorRecord before = *entry_->tensor;
  const TensorRecord record = isEdit && versions_->current() != Before ? *entry_->edited : before;
  Shown known{.dtype = record.dtype};
  if (!isDifference && entry_->hasStatistics) known = {record.dtype, record.statistics, record.histogram};
  const bool isKept = record.values && (!isDifference || before.values);
  known.absence = isKept ? "Loading…" : whyNoValues_;
  if (!isKept) {
    display(known);
    return;
  }
  showStatistics(known.statistics);
  meanwhile_ = known;
  if (!slowLoad_.isActive()) slowLoad_.start(150);

  loading_.start([this, shown = known, before, record, isDifference]() mutable {
    adoptThreadCount();
    shown.values = isDifference ? differenceOf(before.values->load(), record.values->load()) : record.values->load();
    if (!shown.statistics) shown.statistics = statisticsOf(shown.values);
    if (!shown.histogram) shown.histogram = std::make_shared<Histogram>(histogramOf(shown.values, *shown.statistics));
    shown.absence.clear();
    return [this, shown] { display(shown); };
  });
}

void TensorView::display(Shown shown) {
  slowLoad_.stop();
  // A place in one tensor means nothing in one of another shape.
  if (shown_.values.defined() && shown.values.defined() && shown_.values.shape() != shown.values.shape()) {
    table_->scrollTo(values_->index(0, 0));
    table_->selectionModel()->clear();
  }
  shown_ = std::move(shown);
  showStatistics(shown_.statistics);
  save_->setEnabled(shown_.values.defined());
  if (shown_.values.defined()) {
    slices_->setShape(shown_.values.shape());
    const QString widest = widestCell(shown_.values, shown_.dtype, shown_.statistics);
    table_->horizontalHeader()->setDefaultSectionSize(QFontMetrics(smallFont()).horizontalAdvance(widest) + 10);
    showSlice();
  }
  showView();
  offending_->setElements(shown_.values, entry_ ? entry_->offending : Ints());
  save_->setVisible(offending_->isHidden());  // There is room for one of them.
}

void TensorView::showStatistics(const std::optional<Statistics>& statistics) {
  const Statistics s = statistics.value_or(Statistics());
  const auto real = [&](double value) { return s.finite() > 0 ? formatNumber(value) : "–"; };
  const std::array texts{real(s.min),          real(s.max),          real(s.norm),       real(s.mean),      real(s.std),
                         formatCount(s.count), formatCount(s.zeros), formatCount(s.nan), formatCount(s.inf)};
  for (size_t i = 0; i < texts.size(); ++i) statistics_[i]->setText(statistics ? texts[i] : "–");
  const std::array exact{s.min, s.max, s.norm, s.mean, s.std};
  for (size_t i = 0; i < exact.size(); ++i) {
    statistics_[i]->setToolTip(s.finite() > 0 ? formatNumber(exact[i], 9) + ", over the finite values" : "");
  }
  setTone(*statistics_[7], s.nan > 0 ? Tone::Danger : Tone::Normal);
  setTone(*statistics_[8], s.inf > 0 ? Tone::Warning : Tone::Normal);
}

void TensorView::showView() {
  const int view = views_->current();
  const bool isHistogram = view == LinearView || view == ExponentView;
  pages_->setCurrentIndex(isHistogram ? 0 : view - ExponentView);
  slices_->setVisible(!isHistogram && shown_.values.defined() && slices_->hasChoice());
  QString note;
  if (shown_.statistics && shown_.statistics->count == 0) {
    note = "This tensor has no elements.";
  } else if (isHistogram ? !shown_.histogram : !shown_.values.defined()) {
    note = shown_.absence;
  } else if (isHistogram && shown_.statistics->finite() == 0) {
    note = "No value is finite. The heat map shows which are NaN and which infinite.";
  } else if (isHistogram) {
    const ChartData::Axis axis = histogram_->data().axis;
    const Span range = histogram_->data().x;
    histogram_->setData((view == LinearView ? linearHistogram : exponentHistogram)(*shown_.histogram, shown_.dtype));
    if (histogram_->data().axis != axis || histogram_->data().x != range) histogram_->resetZoom();
  }
  note_->setText(note);
  note_->raise();
}

void TensorView::showSlice() {
  if (!shown_.values.defined()) return;
  const TensorSlice slice(shown_.values, slices_->indices());
  heatMap_->setSlice(slice);
  values_->setSlice(slice);
}

void TensorView::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange && entry_) showView();
  QWidget::changeEvent(event);
}

}  // namespace hookscope::ui
