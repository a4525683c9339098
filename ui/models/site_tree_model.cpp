#include "ui/models/site_tree_model.h"

#include <utility>

#include "ui/models/roles.h"
#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

/// Up to here a search takes a millisecond or so.
constexpr int kMostItemsSearchedAtOnce = 4000;

}  // namespace

SiteTreeModel::SiteTreeModel(Overview& overview, QObject* parent)
    : QAbstractItemModel(parent),
      overview_(overview),
      search_([this](const QString& /*why*/) { showSearch(allRows_); }) {
  connect(&overview, &Overview::outlineChanged, this, &SiteTreeModel::readOutline);
  // Views repaint all that is on screen for a range of cells, so one signal does for thousands of rows.
  connect(&overview, &Overview::changed, this, [this] {
    if (rowCount() > 0) emit dataChanged(index(0, 0), index(0, ColumnCount - 1));
  });
  readOutline();
}

void SiteTreeModel::readOutline() {
  search_.cancel();
  isSearching_ = false;
  beginResetModel();
  outline_ = overview_.outline();
  rows_ = allRows_ = outline_ ? std::make_shared<SiteSearch>(*outline_, QString()) : std::make_shared<SiteSearch>();
  endResetModel();
}

void SiteTreeModel::setSearch(const QString& text) {
  search_.cancel();
  if (!outline_ || text.isEmpty()) return showSearch(allRows_);
  if (outline_->size() <= kMostItemsSearchedAtOnce) return showSearch(std::make_shared<SiteSearch>(*outline_, text));
  isSearching_ = true;
  search_.start([this, outline = outline_, text] {
    return [this, rows = std::make_shared<SiteSearch>(*outline, text)] { showSearch(rows); };
  });
}

void SiteTreeModel::showSearch(Rows rows) {
  isSearching_ = false;
  beginResetModel();
  rows_ = std::move(rows);
  endResetModel();
  emit searched();
}

QModelIndex SiteTreeModel::indexOf(ItemId item) const {
  const int row = rows_->rowOf(item);
  return row < 0 ? QModelIndex() : createIndex(row, 0, static_cast<quintptr>(item));
}

QModelIndex SiteTreeModel::index(int row, int column, const QModelIndex& parent) const {
  if (!hasIndex(row, column, parent)) return {};
  return createIndex(row, column,
                     static_cast<quintptr>(parent.isValid() ? rows_->child(itemOf(parent), row) : kRootSite));
}

QModelIndex SiteTreeModel::parent(const QModelIndex& child) const {
  return child.isValid() ? indexOf((*outline_)[itemOf(child)].parent) : QModelIndex();
}

int SiteTreeModel::rowCount(const QModelIndex& parent) const {
  if (!parent.isValid()) return indexOf(kRootSite).isValid() ? 1 : 0;
  return parent.column() == 0 ? rows_->childCount(itemOf(parent)) : 0;
}

QVariant SiteTreeModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid() || outline_ != overview_.outline()) return {};
  const ItemId item = itemOf(index);
  const int column = index.column();
  if (role == SiteRole) return outline_->isSite(item) ? item : kNoSite;
  if (role == Qt::ToolTipRole) return plainTooltip(overview_.describe(item));
  if (column == NameColumn) return role == Qt::DisplayRole ? (*outline_)[item].label : QVariant();
  if (role != Qt::DisplayRole && role != DTypeRole) return {};
  const Summary summary = overview_.summary(item);
  if (column == DTypeColumn && summary.dtype) {
    return role == DTypeRole ? QVariant(static_cast<int>(*summary.dtype)) : toQt(nameOf(*summary.dtype));
  }
  if (role != Qt::DisplayRole) return {};
  if (column == ShapeColumn) return summary.shape;
  return column == TimeColumn && summary.seconds ? formatSeconds(*summary.seconds) : QVariant();
}

}  // namespace hookscope::ui
