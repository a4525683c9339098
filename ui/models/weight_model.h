#pragma once

#include <QAbstractTableModel>
#include <QStringList>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/session/session.h"
#include "core/trace/trace.h"

namespace hookscope::ui {

/// One entry of the state dict, without its values.
struct WeightRow {
  QString name;
  SiteId site = kNoSite;
  Shape shape;
  DType stored = DType::Float32;
  DType saved = DType::Float32;
  std::optional<QString> key;  ///< Absent if a hook drops it.
  Statistics statistics;
};

/// Reads every weight, so the UI thread does not call it.
std::vector<WeightRow> weightRowsOf(const Model& model, const Session& session, const Weights& weights);

/// By a weight's site, the dtypes in which the ops that ran took it, looking through views such as a transpose.
/// An empty optional stands for a reader that took it as it is stored.
using ComputedDTypes = std::map<SiteId, std::set<std::optional<DType>>>;
ComputedDTypes computedDTypesOf(const Graph& graph, const Trace& trace);

class WeightModel : public QAbstractTableModel {
 public:
  enum Column : int { Name, Dimensions, Stored, Computed, Saved, Least, Most, Mean, Deviation, Key, ColumnCount };

  using QAbstractTableModel::QAbstractTableModel;

  const std::vector<WeightRow>& rows() const { return rows_; }
  void setRows(std::vector<WeightRow> rows, ComputedDTypes computed);

  int rowCount(const QModelIndex& parent = {}) const override;
  int columnCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : ColumnCount; }
  QVariant data(const QModelIndex& index, int role) const override;
  QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

 private:
  std::set<DType> dtypesAt(const WeightRow& row, int column) const;
  QString textAt(const WeightRow& row, int column) const;

  std::vector<WeightRow> rows_;
  ComputedDTypes computed_;
};

}  // namespace hookscope::ui
