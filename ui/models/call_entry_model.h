#pragma once

#include <QAbstractTableModel>

#include "ui/models/call_entries.h"

namespace hookscope::ui {

/// A call's entries as rows.
class CallEntryModel : public QAbstractTableModel {
 public:
  enum Column : int { LabelColumn, DTypeColumn, ShapeColumn, ColumnCount };

  using QAbstractTableModel::QAbstractTableModel;
  void setEntries(std::vector<CallEntry> entries);
  const std::vector<CallEntry>& entries() const { return entries_; }

  int rowCount(const QModelIndex& parent = {}) const override {
    return parent.isValid() ? 0 : static_cast<int>(entries_.size());
  }
  int columnCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : ColumnCount; }
  QVariant data(const QModelIndex& index, int role) const override;

 private:
  std::vector<CallEntry> entries_;
};

}  // namespace hookscope::ui
