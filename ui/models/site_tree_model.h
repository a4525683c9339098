#pragma once

#include <QAbstractItemModel>
#include <memory>
#include <vector>

#include "ui/models/overview.h"

namespace hookscope::ui {

/// The outline as rows. A run changes only their data, so a view keeps its selection and its place.
class SiteTreeModel : public QAbstractItemModel {
 public:
  enum Column : int { NameColumn, DTypeColumn, ShapeColumn, TimeColumn, ColumnCount };

  explicit SiteTreeModel(Overview& overview, QObject* parent = nullptr);

  /// Keeps the items whose name, class or type holds every word, with what they hold and what holds them.
  /// `*` stands for any text.
  void setSearch(const QString& text);
  /// The outermost items that the search found, in order.
  const std::vector<ItemId>& matches() const { return matches_; }

  /// The site that the search names in full, else the first whose own label it is, else the first match; or kNone.
  ItemId bestMatch() const;

  static ItemId itemOf(const QModelIndex& index) {
    return index.isValid() ? static_cast<ItemId>(index.internalId()) : kNone;
  }
  /// Invalid if the search hides it.
  QModelIndex indexOf(ItemId item) const;

  QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
  QModelIndex parent(const QModelIndex& child) const override;
  int rowCount(const QModelIndex& parent = {}) const override;
  int columnCount(const QModelIndex& /*parent*/ = {}) const override { return ColumnCount; }
  QVariant data(const QModelIndex& index, int role) const override;

 private:
  void rebuild();

  Overview& overview_;
  std::shared_ptr<const Outline> outline_;
  QString search_;
  std::vector<std::vector<ItemId>> children_;
  std::vector<int> rows_;  ///< By item; -1 for one that is hidden.
  std::vector<ItemId> matches_;
};

}  // namespace hookscope::ui
