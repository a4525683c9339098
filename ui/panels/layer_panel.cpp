#include "ui/panels/layer_panel.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QEvent>
#include <QStandardItemModel>
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/live/snapshot.h"
#include "ui/models/overview.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/chart.h"

namespace hookscope::ui {
namespace {

Span spanAt(int position) { return {position - 0.5, position + 0.5}; }

}  // namespace

LayerPanel::LayerPanel(ViewState& state, Level level, const QString& name, QWidget* parent)
    : QWidget(parent),
      state_(state),
      overview_(Overview::of(state)),
      preferredLevel_(level),
      levels_(new QComboBox),
      chart_(new Chart),
      note_(new EmptyNote(*chart_)),
      refresh_([this] { rebuild(); }) {
  QVBoxLayout* layout = panelLayout(*this);
  bar_ = addBar(*layout);
  levels_->setObjectName("level");
  levels_->setAccessibleName("Level");
  levels_->setToolTip("What each point stands for");
  levels_->addItems({"Blocks", "Leaf modules", "Ops", "Hooked sites"});
  bar_->addWidget(levels_);
  if (level == Level::Iterations) levels_->hide();
  bar_->addWidget(chart_->createLegend(), 1);
  layout->addWidget(chart_, 1);
  chart_->setAccessibleName(name);
  chooseFirstLevel();

  chart_->setDescriber([this](double x) {
    const Layer* layer = layerAt(x);
    if (!layer) return QString();
    const Outline& outline = *overview_.outline();
    const bool isRepeated = state_.trace()->at(layer->site).calls.size() > 1;
    QString title = outline.fullName(layer->site) + (isRepeated ? QString(", call %1").arg(layer->call) : "");
    if (outline.is(layer->site, SiteKind::Op))
      title += " in " + outline.fullName(moduleOf(outline.sites(), layer->site));
    return (QStringList{title} + describe(*layer, static_cast<int>(layer - layers_.data()))).join('\n');
  });
  const auto selectAt = [this](double x) {
    if (const Layer* layer = layerAt(x)) state_.select({layer->site, layer->call});
  };
  connect(chart_, &Chart::clicked, this, selectAt);
  connect(chart_, &Chart::stepped, this, [this, selectAt](int direction) {
    const auto span = spanOf(state_.selection().site, state_.selection().call);
    selectAt(span ? (direction < 0 ? span->low - 0.5 : span->high + 0.5) : 0);
  });
  connect(chart_, &Chart::menuRequested, this, [this, selectAt](double x, const QPoint& where) {
    if (!layerAt(x)) return chart_->offerFormats(where);
    selectAt(x);
    emit state_.siteMenuRequested(state_.selection().site, where);
  });
  connect(levels_, &QComboBox::currentIndexChanged, this, [this] {
    expectedLayers_ = 0;
    fullestPlot_ = 0;
    forgetLayers();
    refresh();
    chart_->resetZoom();
  });
  connect(&state, &ViewState::modelChanged, this, [this] {
    chooseFirstLevel();
    expectedLayers_ = 0;
    forgetLayers();
    refresh();
    chart_->resetZoom();
  });
  connect(&state, &ViewState::traceReset, this, [this] {
    forgetLayers();
    refresh_.soon();
  });
  connect(&state, &ViewState::traceGrew, this,
          [this] { state_.trace()->state() == Trace::State::Running ? refresh_.soon() : refresh(); });
  connect(&state, &ViewState::hookMarksChanged, this, &LayerPanel::refresh);
  connect(&state, &ViewState::selectionChanged, this, [this] {
    if (!isVisible()) {
      isStale_ = true;
      return;
    }
    if (this->level() == Level::Iterations && repeatedSite() != repeated_) {
      refresh();
    }
    showSelection();
  });
}

Level LayerPanel::level() const {
  return preferredLevel_ == Level::Iterations ? preferredLevel_ : static_cast<Level>(levels_->currentIndex());
}

SiteId LayerPanel::repeatedSite() const {
  const Trace* trace = state_.trace();
  const SiteId selected = state_.selection().site;
  if (!trace || !overview_.outline()->isSite(selected)) return kNoSite;
  const auto repeats = [trace](SiteId site) { return trace->at(site).calls.size() > 1; };
  const SiteId site = overview_.outline()->shownAs(selected);
  if (repeats(site)) return site;
  for (auto call = trace->all().calls.rbegin(); call != trace->all().calls.rend(); ++call) {
    const SiteId inner = (*call)->place.site;
    if (repeats(inner) && !(*call)->output.isConstant() && isWithin(trace->sites(), inner, site)) return inner;
  }
  return kNoSite;
}

void LayerPanel::addControl(QWidget* control) { bar_->insertWidget(bar_->count() - 1, control); }

void LayerPanel::addDot(ChartData& data, DType dtype, const QPointF& at) {
  const QString name = toQt(nameOf(dtype));
  auto series = std::find_if(data.series.begin(), data.series.end(), [&](const auto& one) { return one.name == name; });
  if (series == data.series.end()) {
    series = data.series.insert(series, {name, ChartSeries::Style::Dots, colourOf(dtype)});
  }
  series->points << at;
}

void LayerPanel::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) refresh_.soon();
  QWidget::changeEvent(event);
}

void LayerPanel::showEvent(QShowEvent* /*event*/) {
  if (isStale_) refresh();
}

void LayerPanel::chooseFirstLevel() {
  const auto isTooCoarse = [this](Level level) {
    int count = 0;
    for (SiteId site = 0; count < 4 && overview_.outline()->isSite(site); ++site) count += isAt(level, site);
    return count < 4;
  };
  if (preferredLevel_ == Level::Iterations) return;
  // A job tells of modules only.
  const int finest = static_cast<int>(state_.isJob() ? Level::LeafModules : Level::Ops);
  static_cast<QStandardItemModel*>(levels_->model())->item(static_cast<int>(Level::Ops))->setEnabled(!state_.isJob());
  int level = std::min(static_cast<int>(preferredLevel_), finest);
  while (overview_.outline() && level < finest && isTooCoarse(static_cast<Level>(level))) ++level;
  const QSignalBlocker quiet(levels_);
  levels_->setCurrentIndex(level);
}

bool LayerPanel::isAt(Level level, SiteId site) const {
  const Outline& outline = *overview_.outline();
  switch (level) {
    case Level::Blocks:
      return outline[site].block == site;
    case Level::LeafModules:
      return outline[site].isLeafModule;
    case Level::Ops:
      return outline.is(site, SiteKind::Op) && !outline[site].isBookkeeping &&
             !outline.is(outline.sites()[site].parent, SiteKind::Op);
    case Level::Iterations:
      return site == repeated_;
    default:
      return !overview_.hooksAt(site).empty();
  }
}

void LayerPanel::forgetLayers() {
  layers_.clear();
  positions_.clear();
  spansInside_.clear();
  callsRead_ = gradientsRead_ = 0;
}

void LayerPanel::addLayer(Layer layer) {
  const int position = static_cast<int>(layers_.size());
  positions_.insert_or_assign(positions_.end(), {layer.site, layer.call}, position);
  const SiteTree& sites = overview_.outline()->sites();
  for (SiteId outer = sites[layer.site].parent; outer > kRootSite; outer = sites[outer].parent) {
    spansInside_.try_emplace(outer, spanAt(position)).first->second.high = spanAt(position).high;
  }
  layers_.push_back(std::move(layer));
}

void LayerPanel::addHookedWeights() {
  const Trace& trace = *state_.trace();
  for (const auto& [site, marks] : state_.hookMarks()) {
    if (!overview_.outline()->isWeight(site) || !trace.at(site).calls.empty()) continue;
    const auto& hooks = trace.at(site).hooks;
    const auto seen = std::find_if(hooks.begin(), hooks.end(), [](const HookEvent* hook) {
      return hook->kind == HookKind::Forward && !hook->captures.empty();
    });
    if (seen != hooks.end()) addLayer({.site = site, .outputs = {&(*seen)->captures.front().handed}});
  }
}

void LayerPanel::findLayers() {
  // At these levels it is not settled from the start which sites count.
  if (level() == Level::Iterations || level() == Level::HookedSites) forgetLayers();
  if (level() == Level::HookedSites) addHookedWeights();
  if (const SiteId site = level() == Level::Iterations ? repeatedSite() : kNoSite; site != repeated_) {
    // Between two runs there is none for a moment, and the zoom is kept through that.
    if (site != kNoSite && std::exchange(zoomedSite_, site) != site) chart_->resetZoom();
    repeated_ = site;
    fullestPlot_ = 0;
  }
  const Trace::SiteHistory& all = state_.trace()->all();
  for (; callsRead_ < all.calls.size(); ++callsRead_) {
    const CallEvent* call = all.calls[callsRead_];
    if (!isAt(level(), call->place.site)) continue;
    Layer layer{call->place.site, call->place.call, call};
    call->output.forEachLeaf([&](const TensorRecord& output) { layer.outputs.push_back(&output); });
    if (!layer.outputs.empty()) addLayer(std::move(layer));
  }
  for (; gradientsRead_ < all.gradients.size(); ++gradientsRead_) {
    const GradientEvent& event = *all.gradients[gradientsRead_];
    const auto found = positions_.find({event.place.site, event.place.call});
    if (found != positions_.end()) layers_[found->second].gradients.push_back(&event.gradient);
  }
}

int LayerPanel::widthOfAxis() {
  const int count = static_cast<int>(layers_.size());
  if (state_.trace()->result()) expectedLayers_ = count;
  int expected = expectedLayers_;
  if (expected == 0) {
    for (SiteId site = 0; overview_.outline()->isSite(site); ++site) expected += isAt(level(), site);
  }
  return std::max({count, expected, 1});
}

QString LayerPanel::whyNoLayers() const {
  const Trace& trace = *state_.trace();
  if (level() == Level::HookedSites && state_.hookMarks().empty()) {
    return "No site has a hook. Right-click one in the tree or the graph to attach one.";
  }
  if (trace.all().calls.empty()) {
    if (state_.isJob() && !trace.currentPause()) {
      return state_.job()->isLive()
                 ? "The job has sent no statistics of modules for this step. See Watch in the Job tab."
                 : "No statistics of modules were recorded for this step.";
    }
    return trace.currentPause() ? "Step or go on, and this plot fills in." : "Run the model to fill in this plot.";
  }
  if (level() == Level::Iterations) {
    return "Select something that runs more than once: a loop, a recurrent layer, an op in one, or a shared module.";
  }
  return "Nothing has run at this level. Choose another above.";
}

void LayerPanel::rebuild() {
  isStale_ = !isVisible();
  if (isStale_) return;
  ChartData data;
  QString note = "Open a model and run it to see this plot.";
  if (const Trace* trace = state_.trace()) {
    findLayers();
    data.x = {-0.5, widthOfAxis() - 0.5};
    note = layers_.empty() ? whyNoLayers() : plot(layers_, data);
    if (level() != Level::Iterations) addZonesAndHooks(data);

    // A training step that has only begun would make the plot flicker, so the last whole one stays.
    qsizetype points = std::ssize(data.markers);
    for (const ChartSeries& series : data.series) points += series.points.size();
    fullestPlot_ = isTraining(*trace) ? std::max(fullestPlot_, points) : 0;
    if (points < fullestPlot_ * 4 / 5) {
      fullestPlot_ -= fullestPlot_ / 100 + 1;  // In time a plot that has truly shrunk gets through.
      return;
    }
  }
  note_->setText(note);
  chart_->setData(note.isEmpty() ? std::move(data) : ChartData{.x = data.x});
  showSelection();
}

void LayerPanel::addZonesAndHooks(ChartData& data) const {
  const Outline& outline = *overview_.outline();
  // A few layers are named themselves; many, by their blocks.
  const bool isNamedItself = level() == Level::HookedSites || layers_.size() <= 8;
  SiteId last = kNoSite;
  for (size_t i = 0; i < layers_.size(); ++i) {
    const auto x = static_cast<double>(i);
    const SiteId site = layers_[i].site;
    const SiteId named = isNamedItself ? site : outline[site].block;
    if (i == 0 || named != last) data.zones.push_back({{x - 0.5, x}, named == kNoSite ? "" : outline.title(named)});
    data.zones.back().x.high = x + 0.5;
    last = named;
    for (const HookMark& hook : overview_.hooksAt(site)) data.hooks.push_back({x, hook.kind, hook.enabled, hook.edits});
  }
}

std::optional<Span> LayerPanel::spanOf(SiteId site, int call) const {
  const auto& outline = overview_.outline();
  if (!outline || !outline->isSite(site) || site == kRootSite) return {};
  const auto own = positions_.find({site, presentCall(*state_.trace(), site, call)});
  if (own != positions_.end()) return spanAt(own->second);
  if (const auto inside = spansInside_.find(site); inside != spansInside_.end()) return inside->second;
  while ((site = outline->sites()[site].parent) != kNoSite) {
    const auto around = positions_.lower_bound({site, std::numeric_limits<int>::min()});
    if (around != positions_.end() && around->first.first == site) return spanAt(around->second);
  }
  return {};
}

void LayerPanel::showSelection() {
  chart_->setSelected(spanOf(state_.selection().site, state_.selection().call));
  const PauseEvent* pause = state_.trace() ? state_.trace()->currentPause() : nullptr;
  std::optional<double> x;
  if (pause && pause->place.phase == Phase::Forward) {
    x = static_cast<double>(layers_.size()) - 0.5;
  } else if (const auto span = pause ? spanOf(pause->place.site, pause->place.call) : std::nullopt) {
    x = span->high - 0.5;
  }
  chart_->setPaused(x);
}

const LayerPanel::Layer* LayerPanel::layerAt(double x) const {
  const auto position = std::lround(x);
  return position >= 0 && position < static_cast<long>(layers_.size()) ? &layers_[position] : nullptr;
}

}  // namespace hookscope::ui
