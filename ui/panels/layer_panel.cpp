#include "ui/panels/layer_panel.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QEvent>
#include <algorithm>
#include <cmath>

#include "ui/models/overview.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/chart.h"

namespace hookscope::ui {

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
    if (!layerAt(x)) return;
    selectAt(x);
    emit state_.siteMenuRequested(state_.selection().site, where);
  });
  connect(levels_, &QComboBox::currentIndexChanged, this, [this] {
    expectedLayers_ = 0;
    refresh();
    chart_->resetZoom();
  });
  connect(&state, &ViewState::modelChanged, this, [this] {
    chooseFirstLevel();
    expectedLayers_ = 0;
    refresh();
    chart_->resetZoom();
  });
  connect(&state, &ViewState::traceReset, this, [this] {
    layers_.clear();
    refresh_.soon();
  });
  connect(&state, &ViewState::traceGrew, this,
          [this] { state_.trace()->state() == Trace::State::Running ? refresh_.soon() : refresh(); });
  connect(&state, &ViewState::hookMarksChanged, this, &LayerPanel::refresh);
  connect(&state, &ViewState::selectionChanged, this, &LayerPanel::showSelection);
}

Level LayerPanel::level() const { return static_cast<Level>(levels_->currentIndex()); }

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

void LayerPanel::chooseFirstLevel() {
  const auto isTooCoarse = [this](Level level) {
    int count = 0;
    for (SiteId site = 0; overview_.outline()->isSite(site); ++site) count += isAt(level, site);
    return count < 4;
  };
  int level = static_cast<int>(preferredLevel_);
  while (overview_.outline() && level < static_cast<int>(Level::Ops) && isTooCoarse(static_cast<Level>(level))) ++level;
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
      return outline.is(site, SiteKind::Op) && !outline.is(outline[site].parent, SiteKind::Op);
    default:
      return !overview_.hooksAt(site).empty();
  }
}

void LayerPanel::findLayers() {
  layers_.clear();
  const Trace& trace = *state_.trace();
  if (level() == Level::HookedSites) {
    for (const auto& [site, marks] : state_.hookMarks()) {
      if (!overview_.outline()->isWeight(site) || !trace.at(site).calls.empty()) continue;
      const auto& hooks = trace.at(site).hooks;
      const auto seen = std::find_if(hooks.begin(), hooks.end(), [](const HookEvent* hook) {
        return hook->kind == HookKind::Forward && !hook->captures.empty();
      });
      if (seen != hooks.end()) layers_.push_back({.site = site, .outputs = {&(*seen)->captures.front().handed}});
    }
  }
  for (const CallEvent* call : trace.all().calls) {
    if (!isAt(level(), call->place.site)) continue;
    Layer layer{call->place.site, call->place.call, call};
    call->output.forEachLeaf([&](const TensorRecord& output) { layer.outputs.push_back(&output); });
    if (!layer.outputs.empty()) layers_.push_back(std::move(layer));
  }
}

void LayerPanel::rebuild() {
  ChartData data;
  QString note = "Open a model and run it to see this plot.";
  if (const Trace* trace = state_.trace()) {
    findLayers();
    const int count = static_cast<int>(layers_.size());
    if (trace->result()) expectedLayers_ = count;
    int width = std::max(count, expectedLayers_);
    if (expectedLayers_ == 0) {
      int sites = 0;
      for (SiteId site = 0; overview_.outline()->isSite(site); ++site) sites += isAt(level(), site);
      width = std::max(width, sites);
    }
    data.x = {-0.5, std::max(width, 1) - 0.5};
    if (count > 0) {
      note = plot(layers_, data);
      addZonesAndHooks(data);
    } else if (level() == Level::HookedSites && state_.hookMarks().empty()) {
      note = "No site has a hook. Right-click one in the tree or the graph to attach one.";
    } else if (trace->all().calls.empty()) {
      note = trace->currentPause() ? "Step or go on, and this plot fills in." : "Run the model to fill in this plot.";
    } else {
      note = "Nothing has run at this level. Choose another above.";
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
  std::optional<Span> inside;
  std::optional<Span> around;
  for (size_t i = 0; i < layers_.size(); ++i) {
    const Layer& layer = layers_[i];
    const Span here{static_cast<double>(i) - 0.5, static_cast<double>(i) + 0.5};
    if (layer.site == site && layer.call == call) return here;
    if (layer.site != site && outline->holds(site, layer.site)) inside = Span{inside.value_or(here).low, here.high};
    if (!around && layer.site != site && outline->holds(layer.site, site)) around = here;
  }
  return inside ? inside : around;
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
