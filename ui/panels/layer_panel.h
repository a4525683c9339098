#pragma once

#include <QWidget>
#include <map>
#include <vector>

#include "ui/state/view_state.h"
#include "ui/widgets/chart_data.h"
#include "ui/widgets/controls.h"

class QComboBox;

namespace hookscope::ui {

class Chart;
class Overview;

enum class Level : uint8_t {
  Blocks,
  LeafModules,
  Ops,
  HookedSites,
  /// The calls of the selected site alone. A panel that has this level has no other.
  Iterations
};

/// A chart with one position for each call at the chosen level, in running order.
class LayerPanel : public QWidget {
  Q_OBJECT

 public:
  Chart& chart() const { return *chart_; }

 protected:
  struct Layer {
    SiteId site = kNoSite;
    int call = 0;
    const CallEvent* event = nullptr;  ///< Null for a weight, which only a hook sees.
    std::vector<const TensorRecord*> outputs;
    std::vector<const TensorRecord*> gradients;
  };

  LayerPanel(ViewState& state, Level level, const QString& name, QWidget* parent);

  /// Adds the series for these layers, which stand at x = 0, 1, …, and sets the y axis. With nothing to show,
  /// it returns what the user should do.
  virtual QString plot(const std::vector<Layer>& layers, ChartData& data) = 0;
  /// Lines for the tooltip.
  virtual QStringList describe(const Layer& layer, int position) const = 0;

  /// Adds a dot in the series of that dtype.
  static void addDot(ChartData& data, DType dtype, const QPointF& at);
  void addControl(QWidget* control);
  void refresh() { refresh_.now(); }
  ViewState& state() const { return state_; }
  const Overview& overview() const { return overview_; }
  Level level() const;
  /// Whose calls Level::Iterations shows: the selected site, or the last that repeats inside it.
  SiteId repeatedSite() const;
  void changeEvent(QEvent* event) override;
  void showEvent(QShowEvent* event) override;

 private:
  void chooseFirstLevel();
  bool isAt(Level level, SiteId site) const;
  void forgetLayers();
  void addLayer(Layer layer);
  void addHookedWeights();
  /// Takes in the events that are new since the last call.
  void findLayers();
  int widthOfAxis();
  QString whyNoLayers() const;
  void rebuild();
  void addZonesAndHooks(ChartData& data) const;
  void showSelection();
  /// The positions that stand for a site: its own, those inside it, or the one that holds it.
  std::optional<Span> spanOf(SiteId site, int call) const;
  const Layer* layerAt(double x) const;

  ViewState& state_;
  const Overview& overview_;
  Level preferredLevel_;
  QComboBox* levels_;
  QHBoxLayout* bar_;
  Chart* chart_;
  EmptyNote* note_;
  std::vector<Layer> layers_;
  std::map<std::pair<SiteId, int>, int> positions_;  ///< By site and call.
  std::map<SiteId, Span> spansInside_;               ///< Of the layers within a site.
  size_t callsRead_ = 0;
  size_t gradientsRead_ = 0;
  bool isStale_ = false;    ///< A hidden panel does no work until it is shown.
  int expectedLayers_ = 0;  ///< As many as the last whole run had, so that the axis holds still.
  SiteId repeated_ = kNoSite;
  SiteId zoomedSite_ = kNoSite;
  qsizetype fullestPlot_ = 0;  ///< The most points that a training step has drawn.
  Throttle refresh_;
};

}  // namespace hookscope::ui
