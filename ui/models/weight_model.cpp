#include "ui/models/weight_model.h"

#include <algorithm>
#include <array>

#include "core/engine/state_dict.h"
#include "ui/models/health.h"
#include "ui/models/roles.h"
#include "ui/theme/format.h"
#include "ui/theme/marks.h"

namespace hookscope::ui {
namespace {

bool isView(const Node& node) { return node.op && node.op->isView && !node.args.leaves().empty(); }

/// The dtype that `node` was handed this value in, if it was cast for it.
std::optional<DType> castFor(const Graph& graph, const Trace& trace, const Node& node, ValueId value) {
  if (node.site == kNoSite) return std::nullopt;
  for (const CastEvent* cast : trace.at(node.site).casts) {
    if (cast->place.phase == Phase::Forward && cast->value == graph.values[value].name) return cast->to;
  }
  return std::nullopt;
}

std::optional<double> numberAt(const WeightRow& row, int column) {
  const Statistics& values = row.statistics;
  if (column < WeightModel::Least || column > WeightModel::Deviation) return std::nullopt;
  return std::array{values.min, values.max, values.mean, values.std}[column - WeightModel::Least];
}

}  // namespace

std::vector<WeightRow> weightRowsOf(const Model& model, const Session& session, const Weights& weights) {
  std::vector<WeightRow> rows;
  for (const SavedWeight& entry : stateDictOf(model, session, weights, true)) {
    rows.push_back({toQt(entry.name), entry.site, entry.real.shape(), entry.real.dtype(), entry.saved.dtype(),
                    entry.key ? std::optional(toQt(*entry.key)) : std::nullopt, statisticsOf(entry.real)});
  }
  return rows;
}

ComputedDTypes computedDTypesOf(const Graph& graph, const Trace& trace) {
  ComputedDTypes result;
  for (const Node& reader : graph.nodes) {
    // A composite op decides for the ops inside it, which have no plain type.
    const bool decides = reader.kind == Node::Kind::Composite || (reader.kind == Node::Kind::Plain && !isView(reader));
    if (!decides || reader.site == kNoSite || trace.sites()[reader.site].plainType.empty()) continue;
    if (trace.at(reader.site).calls.empty()) continue;
    for (const ValueId argument : reader.args.leaves()) {
      if (argument == kNone) continue;
      ValueId value = graph.origin(argument);
      std::optional<DType> dtype = castFor(graph, trace, reader, value);
      while (graph.values[value].producer != kNone && isView(graph.nodes[graph.values[value].producer])) {
        const Node& view = graph.nodes[graph.values[value].producer];
        value = graph.origin(view.args.leaves().front());
        if (!dtype) dtype = castFor(graph, trace, view, value);
      }
      const Value& source = graph.values[value];
      if (source.role == ValueRole::Parameter || source.role == ValueRole::Buffer) result[source.site].insert(dtype);
    }
  }
  return result;
}

void WeightModel::setRows(std::vector<WeightRow> rows, ComputedDTypes computed) {
  // The same weights keep their rows, and so the view its place and selection.
  const bool hasSameRows = !rows.empty() && std::ranges::equal(rows, rows_, {}, &WeightRow::name, &WeightRow::name);
  if (!hasSameRows) beginResetModel();
  rows_ = std::move(rows);
  computed_ = std::move(computed);
  if (!hasSameRows) return endResetModel();
  emit dataChanged(index(0, 0), index(rowCount() - 1, ColumnCount - 1));
}

int WeightModel::rowCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(rows_.size());
}

std::set<DType> WeightModel::dtypesAt(const WeightRow& row, int column) const {
  std::set<DType> dtypes;
  if (column == Stored) dtypes.insert(row.stored);
  if (column == Saved && row.key) dtypes.insert(row.saved);
  if (const auto found = computed_.find(row.site); column == Computed && found != computed_.end()) {
    for (const std::optional<DType>& dtype : found->second) dtypes.insert(dtype.value_or(row.stored));
  }
  return dtypes;
}

QString WeightModel::textAt(const WeightRow& row, int column) const {
  if (column == Name) return row.name;
  if (column == Dimensions) return formatShape(row.shape);
  if (column == Key) return !row.key ? tr("dropped") : *row.key == row.name ? QString() : *row.key;
  if (const auto number = numberAt(row, column)) return row.statistics.finite() > 0 ? formatNumber(*number, 3) : "–";
  QStringList names;
  for (const DType dtype : dtypesAt(row, column)) names << shortName(dtype);
  return names.isEmpty() ? "–" : names.join(", ");
}

QVariant WeightModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const WeightRow& row = rows_[index.row()];
  const int column = index.column();
  const Statistics& values = row.statistics;
  const std::optional<double> number = numberAt(row, column);
  switch (role) {
    case Qt::DisplayRole:
      return textAt(row, column);
    case Qt::ToolTipRole:
      return plainTooltip(tr("%1\n%2, %3 NaN, %4 infinite, %5 zero\n%6 to %7, mean %8, std %9")
                              .arg(row.name, formatCount(values.count, "value"), formatCount(values.nan),
                                   formatCount(values.inf), formatCount(values.zeros), textAt(row, Least),
                                   textAt(row, Most), textAt(row, Mean), textAt(row, Deviation)) +
                          '\n' + (row.key ? tr("Saved as %1").arg(*row.key) : tr("A hook drops it")));
    case Qt::DecorationRole:
      if (column != Name || values.finite() == values.count) return {};
      return iconOf(markOfNonFinite(values));
    case Qt::TextAlignmentRole:
      return (Qt::AlignVCenter | (number ? Qt::AlignRight : Qt::AlignLeft)).toInt();
    case SiteRole:
      return row.site;
    case DTypeRole: {
      const std::set<DType> dtypes = dtypesAt(row, column);
      return dtypes.size() == 1 ? QVariant(static_cast<int>(*dtypes.begin())) : QVariant();
    }
    case SortRole:
      if (column == Dimensions) return static_cast<double>(values.count);
      return number ? QVariant(*number) : QVariant(textAt(row, column));
    default:
      return {};
  }
}

QVariant WeightModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (orientation != Qt::Horizontal || section < 0 || section >= ColumnCount) return {};
  constexpr std::array kTitles{"Weight", "Shape", "Stored", "Computed", "Saved",
                               "Min",    "Max",   "Mean",   "Std",      "Saved as"};
  if (role == Qt::DisplayRole) return tr(kTitles[section]);
  if (role != Qt::TextAlignmentRole) return {};
  return (Qt::AlignVCenter | (section >= Least && section <= Deviation ? Qt::AlignRight : Qt::AlignLeft)).toInt();
}

}  // namespace hookscope::ui
