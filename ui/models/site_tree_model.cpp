#include "ui/models/site_tree_model.h"

#include <algorithm>
#include <functional>

#include "ui/models/roles.h"
#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

bool holdsWord(const QString& text, const QString& word) {
  qsizetype from = 0;
  for (const QString& part : word.split('*', Qt::SkipEmptyParts)) {
    from = text.indexOf(part, from, Qt::CaseInsensitive);
    if (from < 0) return false;
    from += part.size();
  }
  return true;
}

bool isMatch(const Site& site, const QStringList& words) {
  QStringList texts{toQt(site.label()), toQt(site.type)};
  if (site.kind == SiteKind::Module) texts << "class:" + toQt(site.type);
  if (site.kind == SiteKind::Op) texts << "type:" + toQt(site.plainType);
  for (const std::string& alias : site.aliases) texts << toQt(alias);
  return std::all_of(words.begin(), words.end(), [&](const QString& word) {
    // Every op's label starts with "op:", which a search for "op" or "value" does not mean.
    return std::any_of(texts.begin(), texts.end(), [&](const QString& text) {
      const bool isPrefixed = text != toQt(site.name) && text != toQt(site.type) && !word.contains(':');
      return holdsWord(isPrefixed ? text.mid(text.indexOf(':') + 1) : text, word);
    });
  });
}

}  // namespace

SiteTreeModel::SiteTreeModel(Overview& overview, QObject* parent) : QAbstractItemModel(parent), overview_(overview) {
  connect(&overview, &Overview::outlineChanged, this, &SiteTreeModel::rebuild);
  // Views repaint all that is on screen for a range of cells, so one signal does for thousands of rows.
  connect(&overview, &Overview::changed, this, [this] {
    if (rowCount() > 0) emit dataChanged(index(0, 0), index(0, ColumnCount - 1));
  });
  rebuild();
}

void SiteTreeModel::setSearch(const QString& text) {
  search_ = text;
  rebuild();
}

ItemId SiteTreeModel::bestMatch() const {
  if (matches_.empty()) return kNone;
  ItemId labelled = kNone;
  for (SiteId site = kRootSite + 1; outline_->isSite(site); ++site) {
    if (rows_[site] < 0) continue;
    if (outline_->fullName(site) == search_ || toQt(outline_->sites()[site].name) == search_) return site;
    if (labelled == kNone && (*outline_)[site].label == search_) labelled = site;
  }
  return labelled == kNone ? matches_.front() : labelled;
}

void SiteTreeModel::rebuild() {
  beginResetModel();
  outline_ = overview_.outline();
  const int size = outline_ ? outline_->size() : 0;
  children_.assign(size, {});
  rows_.assign(size, -1);
  matches_.clear();
  const QStringList words = search_.split(' ', Qt::SkipEmptyParts);
  const std::function<bool(ItemId, bool)> keep = [&](ItemId item, bool isFound) {
    if (!isFound && item != kRootSite && outline_->isSite(item) && isMatch(outline_->sites()[item], words)) {
      matches_.push_back(item);
      isFound = true;
    }
    for (const ItemId child : (*outline_)[item].children) {
      if (!keep(child, isFound)) continue;
      rows_[child] = static_cast<int>(children_[item].size());
      children_[item].push_back(child);
    }
    return isFound || !children_[item].empty();
  };
  if (size > 0 && keep(kRootSite, words.empty())) rows_[kRootSite] = 0;
  endResetModel();
}

QModelIndex SiteTreeModel::indexOf(ItemId item) const {
  if (item < 0 || item >= static_cast<ItemId>(rows_.size()) || rows_[item] < 0) return {};
  return createIndex(rows_[item], 0, static_cast<quintptr>(item));
}

QModelIndex SiteTreeModel::index(int row, int column, const QModelIndex& parent) const {
  if (!hasIndex(row, column, parent)) return {};
  return createIndex(row, column, static_cast<quintptr>(parent.isValid() ? children_[itemOf(parent)][row] : kRootSite));
}

QModelIndex SiteTreeModel::parent(const QModelIndex& child) const {
  return child.isValid() ? indexOf((*outline_)[itemOf(child)].parent) : QModelIndex();
}

int SiteTreeModel::rowCount(const QModelIndex& parent) const {
  if (!parent.isValid()) return indexOf(kRootSite).isValid() ? 1 : 0;
  return parent.column() == 0 ? static_cast<int>(children_[itemOf(parent)].size()) : 0;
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
