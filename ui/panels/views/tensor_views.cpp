#include "ui/panels/views/tensor_views.h"

#include <QComboBox>
#include <QSpinBox>
#include <algorithm>
#include <cmath>

#include "core/analysis/views/arrangement.h"
#include "core/analysis/views/labels.h"
#include "core/base/text.h"
#include "core/ops/layout.h"
#include "ui/models/health.h"
#include "ui/models/overview.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/map_browser.h"

namespace hookscope::ui {
namespace {

/// Its module, unless that holds several.
QString nameOf(const views::Attention& attention, const views::Structure& structure, const Outline& outline) {
  const SiteId module = moduleOf(outline.sites(), attention.site);
  const auto isBeside = [&](const views::Attention& other) { return moduleOf(outline.sites(), other.site) == module; };
  return outline.fullName(std::ranges::count_if(structure.attentions, isBeside) > 1 ? attention.site : module);
}

/// Shapes alone cannot tell sequences from sounds, but the op can. GPT-2 calls its linear layers Conv1D.
bool comesFromConvolution(const Site& site) {
  const std::string type = lowerCase(site.type);
  return type.find("conv") != std::string::npos && site.type != "Conv1D";
}

ChartData rangeChart(const views::ChannelRanges& ranges) {
  using Style = ChartSeries::Style;
  ChartSeries band{"min to max", Style::Band, withAlpha(colours().accent, 0.45)};
  ChartSeries mean{"mean", Style::Line, colours().muted};
  ChartSeries outliers{"outlier", Style::Dots, colours().warning};
  ChartData data{.x = {-0.5, static_cast<double>(ranges.channels.size()) - 0.5}, .axis = ChartData::Axis::Counts};
  Span seen{0, 0};
  for (size_t channel = 0; channel < ranges.channels.size(); ++channel) {
    const Statistics& s = ranges.channels[channel];
    const auto x = static_cast<double>(channel);
    if (s.nan + s.inf > 0) data.markers.push_back({{x, INFINITY}, markOfNonFinite(s)});
    if (s.finite() == 0) continue;
    band.points << QPointF(x, s.max);
    band.floor << QPointF(x, s.min);
    mean.points << QPointF(x, s.mean);
    seen = {std::min(seen.low, s.min), std::max(seen.high, s.max)};
    if (ranges.median > 0 && s.absMax() >= views::ChannelRanges::kOutlierFactor * ranges.median) {
      outliers.points << QPointF(x, s.max >= -s.min ? s.max : s.min);
    }
  }
  const double margin = seen.length() > 0 ? seen.high / 12 - seen.low / 12 : 1;
  data.y = {seen.low - margin, seen.high + margin};
  data.series = {band};
  data.addLineWithDots(mean);
  if (!outliers.points.empty()) data.series.push_back(outliers);
  return data;
}

QString outlierText(const views::ChannelRanges& ranges) {
  constexpr size_t kMostNamed = 6;
  const QString measure = QString("%1× the median channel's peak (%2)")
                              .arg(views::ChannelRanges::kOutlierFactor)
                              .arg(formatNumber(ranges.median, 3));
  if (ranges.outliers.empty()) return "No channel reaches " + measure;
  QStringList named;
  for (size_t i = 0; i < std::min(kMostNamed, ranges.outliers.size()); ++i) {
    const int64_t channel = ranges.outliers[i];
    named << QString("%1 (%2)").arg(channel).arg(formatNumber(ranges.channels[channel].absMax(), 3));
  }
  if (ranges.outliers.size() > kMostNamed) named << "…";
  return QString("%1 at or over %2: %3")
      .arg(formatCount(std::ssize(ranges.outliers), "outlier"), measure, named.join(", "));
}

QString describeChannel(const views::ChannelRanges& ranges, int64_t channel) {
  if (channel < 0 || channel >= std::ssize(ranges.channels)) return {};
  const Statistics& s = ranges.channels[channel];
  QStringList lines{QString("channel %1").arg(channel)};
  if (s.finite() > 0) {
    lines << formatNumber(s.min) + " to " + formatNumber(s.max)
          << "mean " + formatNumber(s.mean) + ", std " + formatNumber(s.std);
  }
  if (s.nan + s.inf > 0) lines << QString("%1 NaN, %2 infinite").arg(s.nan).arg(s.inf);
  return lines.join('\n');
}

}  // namespace

AttentionView::AttentionView(ViewContext& context)
    : DataView(context),
      attentions_(addChoice("attention", "Which of the attentions in the selection")),
      row_(addIndex("row")),
      maps_(new MapBrowser("head", *addIndex("head", false), 42)) {
  setBody(maps_);
}

void AttentionView::refresh() {
  const views::Structure& structure = context().structure();
  const Outline& outline = context().outline();
  const Selection selection = context().selection();
  if (structure.attentions.empty()) return advise("This model has no attention: no softmax in it weighs other values.");
  const std::vector<views::Attention> inside = views::attentionsAt(structure, outline.sites(), selection.site);
  if (inside.empty()) {
    SiteId around = selection.site;
    while (views::attentionsAt(structure, outline.sites(), around).empty()) around = outline.sites()[around].parent;
    const SiteId nearest = views::attentionsAt(structure, outline.sites(), around).front().site;
    return adviseSelecting("There is no attention in the selection. Select a module that holds one, or its softmax.",
                           moduleOf(outline.sites(), nearest));
  }
  QStringList names;
  for (const views::Attention& attention : inside) names << nameOf(attention, structure, outline);
  offer(*attentions_, names);
  const views::Attention& attention = inside[attentions_->currentIndex()];
  const auto& calls = context().trace().at(attention.site).calls;
  if (calls.empty() || !calls.front()->output.isLeaf()) return adviseRunning();
  const CallEvent* call = findCall(context().trace(), attention.site, selection.call);
  display(attention, (call ? call : calls.front())->output.leaf);
}

void AttentionView::display(const views::Attention& attention, const TensorRecord& record) {
  if (record.statistics.count == 0) return advise("This attention has no elements.");
  const Kept weights = valuesOf(record, attention.site, HookKind::Forward);
  if (!weights) return;
  const int64_t length = views::attentionShape(record.shape, 0)[2];
  const Shape shape = views::attentionShape(record.shape, context().rowsOf(attention.queries, length));
  offer(*row_, shape[0]);
  const auto labelsOf = [this, row = row_->value()](int source, int64_t count) {
    return [model = context().workspace.model()->path, input = context().inputOf(source), row, count,
            origin = source == kNone ? views::Source() : context().structure().sources[source]] {
      return visibleLabels(views::positionLabels(model, origin, loaded(input), row, count));
    };
  };
  load([this, weights, shape, row = row_->value(), name = attentions_->currentText(),
        queries = labelsOf(attention.queries, shape[2]), keys = labelsOf(attention.keys, shape[3])] {
    const Tensor heads = ops::select(ops::reshape(weights->load(), shape), 0, row);
    const HeatAxes axes{.rows = queries(), .columns = keys(), .hasSquareCells = true};
    return [this, heads, axes, name] {
      present(name + ": how much each query (row) reads each key (column)");
      maps_->setMaps(heads, axes, "Attention in " + name);
    };
  });
}

FeatureView::FeatureView(ViewContext& context)
    : DataView(context),
      tensors_(addChoice("feature-tensor", "Which tensor")),
      orders_(addChoice("feature-order", "Which axis holds the channels")),
      row_(addIndex("row")),
      maps_(new MapBrowser("channel", *addIndex("channel", false), 60)) {
  setBody(maps_);
}

bool FeatureView::fits(const TensorRecord& record, bool takesPicture) {
  const Shape& shape = record.shape;
  if (!isFloat(record.dtype) || std::ranges::count(shape, 0) > 0) return false;
  return shape.size() == 4 || (takesPicture && shape.size() == 3 && views::patchesOf(shape[1]));
}

void FeatureView::refresh() {
  const auto fitsHere = [hasPicture = context().takesPicture()](const TensorRecord& record) {
    return fits(record, hasPicture);
  };
  const std::optional<CallEntry> entry = chooseTensor(*tensors_, fitsHere);
  if (!entry) {
    if (context().tensors().empty() && !context().trace().result()) return adviseRunning();
    return adviseSelecting("Feature maps need a tensor with four axes, or a picture's patches. Select a convolution.",
                           firstSiteWith(fitsHere));
  }
  const Shape& shape = entry->tensor->shape;
  offer(*orders_, shape.size() == 4 ? QStringList{"Channels first", "Channels last"} : QStringList(),
        views::looksChannelsLast(shape, context().pictureShape()) ? 1 : 0);
  offer(*row_, shape[0]);
  const SiteId site = context().selection().site;
  const Kept values = valuesOf(*entry->tensor, site, entry->keptBy);
  if (!values) return;
  load([this, values, row = row_->value(), isLast = orders_->currentIndex() == 1, shape,
        name = context().outline().fullName(site) + ' ' + entry->label] {
    const Tensor maps = views::featureMaps(values->load(), row, isLast);
    return [this, maps, name, shape] {
      present(name + ", " + formatShape(shape) +
              (shape.size() == 3 ? ": the patches, laid out as in the picture" : ""));
      maps_->setMaps(maps, {.hasSquareCells = true}, name);
    };
  });
}

ChannelView::ChannelView(ViewContext& context)
    : DataView(context),
      tensors_(addChoice("channel-tensor", "Which tensor")),
      axes_(addChoice("channel-axis", "Which axis holds the channels")),
      chart_(new Chart) {
  chart_->setObjectName("channel-chart");
  chart_->setAccessibleName("Range by channel");
  QWidget* legend = chart_->createLegend();
  legend->setMinimumWidth(210);
  addControl(legend);
  setBody(chart_);
}

int64_t ChannelView::likelyAxis(const Shape& shape) const {
  const SiteId site = context().selection().site;
  if (shape.size() == 1 || context().outline().isWeight(site)) return 0;
  if (shape.size() == 3) return comesFromConvolution(context().outline().sites()[site]) ? 1 : 2;
  const bool isImages =
      shape.size() > 3 && context().takesPicture() && !views::looksChannelsLast(shape, context().pictureShape());
  return isImages ? 1 : std::ssize(shape) - 1;
}

void ChannelView::refresh() {
  constexpr int64_t kMostChannels = 1 << 20;
  const auto fits = [](const TensorRecord& record) { return isFloat(record.dtype) && !record.shape.empty(); };
  const std::optional<CallEntry> entry = chooseTensor(*tensors_, fits);
  if (!entry) {
    if (context().tensors().empty() && !context().trace().result()) return adviseRunning();
    return adviseSelecting("Select a module, an op or a weight that has a floating-point tensor.", firstSiteWith(fits));
  }
  const Shape& shape = entry->tensor->shape;
  QStringList axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) axes << QString("axis %1 (%2)").arg(axis).arg(shape[axis]);
  offer(*axes_, axes, static_cast<int>(likelyAxis(shape)));
  const SiteId site = context().selection().site;
  const Kept values = valuesOf(*entry->tensor, site, entry->keptBy);
  if (!values) return;
  chart_->setTitle("Channels of " + context().outline().fullName(site) + ' ' + entry->label);
  load([this, values, axis = axes_->currentIndex(), count = shape[axes_->currentIndex()]] {
    if (count > kMostChannels) fail("This axis has {} entries, which are too many to plot one by one.", count);
    const auto ranges = std::make_shared<const views::ChannelRanges>(views::channelRanges(values->load(), axis));
    return [this, ranges] {
      present(outlierText(*ranges));
      const Span before = chart_->data().x;
      chart_->setDescriber([ranges](double x) { return describeChannel(*ranges, std::lround(x)); });
      chart_->setData(rangeChart(*ranges));
      chart_->data().x == before ? chart_->resetZoomOfY() : chart_->resetZoom();
    };
  });
}

}  // namespace hookscope::ui
