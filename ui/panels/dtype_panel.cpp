#include "ui/panels/dtype_panel.h"

#include <algorithm>
#include <map>

#include "ui/models/cast_model.h"
#include "ui/models/overview.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"

namespace hookscope::ui {

DTypePanel::DTypePanel(ViewState& state, QWidget* parent)
    : LayerPanel(state, Level::Ops, "Dtypes and casts along the run", parent) {
  refresh();
}

void DTypePanel::findCasts(const std::vector<Layer>& layers) {
  std::map<SiteId, std::vector<size_t>> positions;
  for (size_t i = 0; i < layers.size(); ++i) positions[layers[i].site].push_back(i);
  casts_.assign(layers.size(), {});
  const SiteTree& sites = state().trace()->sites();
  for (const CastEvent* cast : state().trace()->all().casts) {
    for (SiteId site = cast->place.site; site != kNoSite; site = sites[site].parent) {
      const auto found = positions.find(site);
      if (found == positions.end()) continue;
      // An op that runs more often than its module is counted with the module's last call.
      const auto& calls = state().trace()->at(cast->place.site).calls;
      const int callInStep = calls.empty() ? 0 : cast->place.call - calls.front()->place.call;
      casts_[found->second[std::min<size_t>(callInStep, found->second.size() - 1)]].push_back(cast);
      break;
    }
  }
}

QString DTypePanel::plot(const std::vector<Layer>& layers, ChartData& data) {
  findCasts(layers);
  std::map<std::pair<Phase, DType>, double, std::greater<>> castLaneOf;
  for (const CastEvent* cast : state().trace()->all().casts) castLaneOf[{cast->place.phase, cast->to}];
  for (auto& [kind, lane] : castLaneOf) {
    lane = static_cast<double>(data.lanes.size());
    data.lanes << (kind.first == Phase::Forward ? "cast to " : "grad to ") + shortName(kind.second);
  }
  std::map<DType, double> laneOf;
  for (const Layer& layer : layers) laneOf[layer.outputs.front()->dtype];
  for (auto& [dtype, lane] : laneOf) {
    lane = static_cast<double>(data.lanes.size());
    data.lanes << toQt(nameOf(dtype));
  }
  data.y = {-0.6, static_cast<double>(data.lanes.size()) - 0.4};

  data.series = {{{}, ChartSeries::Style::Line, withAlpha(colours().muted, 0.3)}};
  for (size_t i = 0; i < layers.size(); ++i) {
    const auto x = static_cast<double>(i);
    const DType dtype = layers[i].outputs.front()->dtype;
    data.series[0].points << QPointF(x, laneOf[dtype]);
    addDot(data, dtype, {x, laneOf[dtype]});
    for (const CastEvent* cast : casts_[i]) {
      const QPointF at(x, castLaneOf[{cast->place.phase, cast->to}]);
      const CallEvent* served =
          cast->loss.any() ? findCall(*state().trace(), cast->place.site, cast->place.call) : nullptr;
      const Trouble trouble = troubleOfCast(*cast, served);
      data.markers.push_back({at, trouble ? trouble.mark : Mark::Cast, trouble ? QColor() : colourOf(cast->to)});
    }
  }
  std::stable_partition(data.markers.begin(), data.markers.end(), [](const auto& m) { return m.mark == Mark::Cast; });
  return {};
}

QStringList DTypePanel::describe(const Layer& layer, int position) const {
  constexpr size_t kMostListed = 6;
  const TensorRecord& output = *layer.outputs.front();
  QStringList lines{toQt(nameOf(output.dtype)) + "  " + formatShape(output.shape)};
  const auto& casts = casts_[position];
  for (size_t i = 0; i < std::min(casts.size(), kMostListed); ++i) lines << ui::describe(*casts[i]);
  if (casts.size() > kMostListed)
    lines << "and " + formatCount(static_cast<int64_t>(casts.size() - kMostListed), "more cast");
  return lines;
}

}  // namespace hookscope::ui
