#include "ui/features/comparison/error_panel.h"

#include <QBoxLayout>
#include <QEvent>
#include <QHeaderView>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QSplitter>
#include <QTreeView>
#include <algorithm>
#include <cmath>

#include "ui/models/overview.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/controls.h"

namespace hookscope::ui {

using compare::ComparedTensor;
using compare::Match;
using compare::Verdict;

namespace {

QColor colourOf(Verdict verdict) {
  if (verdict == Verdict::Diverges) return colours().danger;
  return verdict == Verdict::Heals ? colours().warning : colours().muted;
}

QString howMatched(const compare::Comparison& comparison, const ComparedTensor& row) {
  if (row.match == Match::Folded) return "One file has folded it into the batch norm after it.";
  if (row.match == Match::None) return "Only one of the runs has it.";
  if (row.match == Match::Name) return {};
  const auto labelIn = [&](int side) { return toQt(comparison.models[side]->sites()[row.spots[side].site].label()); };
  return QString("Matched by %1: %2 here, %3 in the other run.")
      .arg(row.match == Match::Value ? "value" : "position", labelIn(Comparer::kOwn), labelIn(Comparer::kOther));
}

}  // namespace

QString errorText(const compare::Quantity& quantity) {
  if (quantity.verdict == Verdict::Unmatched) return {};
  if (quantity.difference.shapesDiffer) return "shape";
  return quantity.difference.unlikeNonFinite > 0 ? "NaN or inf" : formatNumber(quantity.difference.error, 2);
}

/// The compared modules or ops. Inputs, outputs and the first divergence are among either.
class ErrorModel : public QAbstractTableModel {
 public:
  enum Column : uint8_t { NameColumn, ErrorColumn, StatusColumn, ColumnCount };
  using QAbstractTableModel::QAbstractTableModel;

  void show(std::shared_ptr<const compare::Comparison> comparison, SiteKind kind, Phase phase) {
    beginResetModel();
    comparison_ = std::move(comparison);
    phase_ = phase;
    tensors_.clear();
    for (size_t i = 0; comparison_ && i < comparison_->tensors.size(); ++i) {
      const ComparedTensor& row = comparison_->tensors[i];
      const bool isThere = row.in(phase).records[0] || row.in(phase).records[1];
      if (isThere && (row.kind == kind || row.kind == SiteKind::Value || row.isOutput() || isFirst(i)))
        tensors_.push_back(i);
    }
    endResetModel();
  }

  const std::vector<size_t>& tensors() const { return tensors_; }
  const ComparedTensor& at(int row) const { return comparison_->tensors[tensors_[row]]; }
  bool isFirst(size_t tensor) const {
    return comparison_->first && comparison_->first->tensor == tensor && comparison_->first->phase == phase_;
  }

  QString describe(int row) const {
    const compare::Quantity& quantity = at(row).in(phase_);
    QStringList lines{toQt(at(row).title()) + (at(row).kind == SiteKind::Op ? " in " + toQt(at(row).module) : "")};
    if (quantity.verdict != Verdict::Unmatched && !quantity.difference.shapesDiffer) {
      lines << "error  " + errorText(quantity) << "largest difference  " + formatNumber(quantity.difference.largest)
            << "error of the norm  " + formatNumber(quantity.difference.norm, 2);
    }
    if (quantity.verdict == Verdict::Heals) lines << "No result that differs inherits this difference.";
    lines << howMatched(*comparison_, at(row));
    return lines.join('\n').trimmed();
  }

  int rowCount(const QModelIndex& parent = {}) const override {
    return parent.isValid() ? 0 : static_cast<int>(tensors_.size());
  }
  int columnCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : ColumnCount; }

  QVariant data(const QModelIndex& index, int role) const override {
    if (!index.isValid()) return {};
    const ComparedTensor& row = at(index.row());
    const Verdict verdict = row.in(phase_).verdict;
    if (role == Qt::ToolTipRole) return plainTooltip(describe(index.row()));
    if (role == Qt::FontRole && isFirst(tensors_[index.row()])) return strongFont();
    if (role == Qt::ForegroundRole && index.column() == StatusColumn) return colourOf(verdict);
    if (role != Qt::DisplayRole) return {};
    if (index.column() == NameColumn) return toQt(row.title());
    if (index.column() == ErrorColumn) return errorText(row.in(phase_));
    if (isFirst(tensors_[index.row()])) return "first";
    if (row.match == Match::Folded) return "folded";
    return std::array{"no match", "agrees", "heals", "diverges"}[static_cast<size_t>(verdict)];
  }

  QVariant headerData(int section, Qt::Orientation /*orientation*/, int role) const override {
    return role == Qt::DisplayRole ? std::array{"Site", "Error", "Status"}[section] : QVariant();
  }

 private:
  std::shared_ptr<const compare::Comparison> comparison_;
  Phase phase_ = Phase::Forward;
  std::vector<size_t> tensors_;
};

ErrorPanel::ErrorPanel(Comparer& comparer, ViewState& view)
    : comparer_(comparer),
      overview_(Overview::of(view)),
      levels_(new Segments({"Modules", "Ops"})),
      phases_(new Segments({"Forward", "Gradients"})),
      model_(new ErrorModel(this)),
      table_(new QTreeView),
      chart_(new Chart) {
  QVBoxLayout* layout = panelLayout(*this);
  QHBoxLayout* bar = addBar(*layout);
  bar->addWidget(levels_);
  bar->addWidget(phases_);
  bar->addWidget(chart_->createLegend(), 1);
  auto* body = new QWidget;
  auto* splitter = new QSplitter;
  splitter->setHandleWidth(1);
  splitter->addWidget(table_);
  splitter->addWidget(chart_);
  splitter->setSizes({4600, 5400});
  panelLayout(*body)->addWidget(splitter);
  layout->addWidget(body, 1);
  note_ = new EmptyNote(*body);

  table_->setObjectName("error-table");
  table_->setAccessibleName(tr("Error by layer"));
  table_->setModel(model_);
  table_->setItemDelegate(new RowDelegate(table_, Qt::ElideLeft));
  table_->setRootIsDecorated(false);
  table_->setUniformRowHeights(true);
  table_->header()->setStretchLastSection(false);
  table_->header()->setSectionResizeMode(ErrorModel::NameColumn, QHeaderView::Stretch);
  table_->setColumnWidth(ErrorModel::ErrorColumn, fontMetrics().horizontalAdvance("NaN or inf") + 14);
  table_->setColumnWidth(ErrorModel::StatusColumn, fontMetrics().horizontalAdvance("no match") + 14);
  chart_->setObjectName("error-chart");
  chart_->setAccessibleName(tr("Error by layer"));
  chart_->setDescriber([this](double x) {
    const auto row = static_cast<int>(std::lround(x));
    return row >= 0 && row < model_->rowCount() ? model_->describe(row) : QString();
  });

  const auto showMenu = [this, &view](int row, const QPoint& where) {
    selectRow(row);
    const ComparedTensor* tensor = comparer_.selected();
    if (tensor != nullptr && tensor->spots[Comparer::kOwn].site != kNoSite)
      emit view.siteMenuRequested(tensor->spots[Comparer::kOwn].site, where);
  };
  onRowMenu(*table_, [showMenu](const QModelIndex& index, const QPoint& where) { showMenu(index.row(), where); });
  connect(chart_, &Chart::menuRequested, this,
          [showMenu](double x, const QPoint& where) { showMenu(static_cast<int>(std::lround(x)), where); });
  connect(chart_, &Chart::clicked, this, [this](double x) { selectRow(static_cast<int>(std::lround(x))); });
  connect(chart_, &Chart::stepped, this, [this](int step) { selectRow(table_->currentIndex().row() + step); });
  connect(table_->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this](const QItemSelection& rows) {
    if (!isFollowing_ && !rows.empty()) selectRow(rows.first().top());
  });
  connect(levels_, &Segments::chosen, this, [this] {
    rebuild();
    chart_->resetZoom();
  });
  connect(phases_, &Segments::chosen, this, [this](int phase) { comparer_.setPhase(static_cast<Phase>(phase)); });
  connect(&comparer, &Comparer::chosen, chart_, &Chart::resetZoom);
  connect(&comparer, &Comparer::changed, this, &ErrorPanel::rebuild);
  connect(&comparer, &Comparer::selectionChanged, this, &ErrorPanel::showSelection);

  rebuild();
}

void ErrorPanel::selectRow(int row) {
  if (row >= 0 && row < model_->rowCount()) comparer_.select(model_->tensors()[row]);
}

void ErrorPanel::rebuild() {
  const auto& result = comparer_.result();
  const int scrolled = table_->verticalScrollBar()->value();
  model_->show(result, levels_->current() == 0 ? SiteKind::Module : SiteKind::Op, comparer_.phase());
  table_->doItemsLayout();
  table_->verticalScrollBar()->setValue(scrolled);
  phases_->setVisible(result && result->hasGradients);
  phases_->setCurrent(static_cast<int>(comparer_.phase()));
  note_->setText(result ? "" : (comparer_.isBusy() ? tr("Comparing…") : tr("Choose the other run in Compare, above.")));
  plot();
  showSelection();
}

void ErrorPanel::plot() {
  ChartData data{.x = {-0.5, std::max(model_->rowCount(), 1) - 0.5}};
  if (!comparer_.result()) return chart_->setData(data);
  const double tolerance = comparer_.result()->tolerance;
  data.series = {{"", ChartSeries::Style::Line, withAlpha(colours().muted, 0.5)},
                 {"agrees", ChartSeries::Style::Dots, colours().accent},
                 {"heals", ChartSeries::Style::Dots, colourOf(Verdict::Heals)},
                 {"diverges", ChartSeries::Style::Dots, colourOf(Verdict::Diverges)}};
  const Outline& outline = *overview_.outline();
  Span seen{tolerance, tolerance};
  for (int row = 0; row < model_->rowCount(); ++row) {
    const auto x = static_cast<double>(row);
    const SiteId site = model_->at(row).spots[Comparer::kOwn].site;
    if (site != kNoSite) {
      const QString block = outline[site].block == kNoSite ? "" : outline.title(outline[site].block);
      if (data.zones.empty() || data.zones.back().label != block) data.zones.push_back({{x - 0.5, x}, block});
      data.zones.back().x.high = x + 0.5;
    }
    const compare::Quantity& quantity = model_->at(row).in(comparer_.phase());
    const double error = quantity.difference.error;
    if (quantity.verdict == Verdict::Unmatched) continue;
    if (error == 0) {
      data.markers.push_back({{x, -INFINITY}, Mark::Zero, colours().muted});
    } else if (!std::isfinite(error)) {
      data.markers.push_back({{x, INFINITY}, quantity.difference.shapesDiffer ? Mark::Failure : Mark::Nan});
    } else {
      data.series[0].points << QPointF(x, error);
      data.series[static_cast<size_t>(quantity.verdict)].points << QPointF(x, error);
      seen = {std::min(seen.low, error), std::max(seen.high, error)};
    }
  }
  std::erase_if(data.series, [](const ChartSeries& series) { return series.points.empty(); });
  data.isLogY = true;
  data.y = {seen.low / 8, seen.high * 8};
  data.guides = {{tolerance, tr("tolerance"), colours().warning}};
  chart_->setData(std::move(data));
}

void ErrorPanel::showSelection() {
  const QScopedValueRollback following(isFollowing_, true);
  for (int row = 0; row < model_->rowCount(); ++row) {
    if (&model_->at(row) != comparer_.selected()) continue;
    const bool isNew = table_->currentIndex().row() != row;
    table_->setCurrentIndex(model_->index(row, 0));
    if (isNew) table_->scrollTo(model_->index(row, 0), QAbstractItemView::PositionAtCenter);
    return chart_->setSelected(Span{row - 0.5, row + 0.5});
  }
  table_->selectionModel()->clear();
  chart_->setSelected({});
}

bool ErrorPanel::event(QEvent* event) {
  if (event->type() == QEvent::Show || event->type() == QEvent::Hide)
    comparer_.setInSight(this, event->type() == QEvent::Show);
  if (event->type() == QEvent::PaletteChange && comparer_.result()) plot();
  return QWidget::event(event);
}

}  // namespace hookscope::ui
