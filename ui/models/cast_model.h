#pragma once

#include <QAbstractTableModel>
#include <memory>
#include <vector>

#include "ui/state/view_state.h"

namespace hookscope::ui {

/// `weight: f32 → f16, linear is on the low-precision list; 12 flushed`
QString describe(const CastEvent& cast);

/// The cast ledger of the newest run, in order of arrival.
class CastModel : public QAbstractTableModel {
 public:
  enum Column : int {
    OpColumn,
    ModuleColumn,
    ValueColumn,
    PassColumn,
    FromColumn,
    ToColumn,
    LossColumn,
    ReasonColumn,
    ColumnCount
  };

  explicit CastModel(ViewState& state, QObject* parent = nullptr);

  const CastEvent& castAt(int row) const { return *casts_[row]; }
  QString textAt(int row, int column) const;
  /// All of a row, with nothing cut short.
  QString storyOf(int row) const;

  int rowCount(const QModelIndex& parent = {}) const override;
  int columnCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : ColumnCount; }
  QVariant data(const QModelIndex& index, int role) const override;
  QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

 private:
  void restart();
  void append();

  ViewState& state_;
  std::shared_ptr<const SiteTree> sites_;
  std::vector<const CastEvent*> casts_;
};

}  // namespace hookscope::ui
