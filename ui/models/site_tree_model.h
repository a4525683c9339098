#pragma once

#include <QAbstractItemModel>
#include <memory>
#include <vector>

#include "ui/models/overview.h"
#include "ui/models/site_search.h"
#include "ui/widgets/latest_job.h"

namespace hookscope::ui {

/// The outline as rows. A run changes only their data, so a view keeps its selection and its place.
class SiteTreeModel : public QAbstractItemModel {
  Q_OBJECT

 public:
  enum Column : int { NameColumn, DTypeColumn, ShapeColumn, TimeColumn, ColumnCount };

  explicit SiteTreeModel(Overview& overview, QObject* parent = nullptr);

  /// Leaves what a SiteSearch does. A large model is searched in the background, and the old rows stay meanwhile.
  void setSearch(const QString& text);
  bool isSearching() const { return isSearching_; }
  const std::vector<ItemId>& matches() const { return rows_->matches(); }
  ItemId bestMatch() const { return rows_->bestMatch(); }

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

 signals:
  /// The rows are those of the last setSearch().
  void searched();

 private:
  using Rows = std::shared_ptr<const SiteSearch>;

  void readOutline();
  void showSearch(Rows rows);

  Overview& overview_;
  std::shared_ptr<const Outline> outline_;
  Rows allRows_;
  Rows rows_;
  bool isSearching_ = false;
  LatestJob search_;
};

}  // namespace hookscope::ui
