#include "ui/models/call_entry_model.h"

#include <algorithm>

#include "ui/models/health.h"
#include "ui/models/roles.h"
#include "ui/theme/format.h"
#include "ui/theme/marks.h"
#include "ui/theme/theme.h"

namespace hookscope::ui {

void CallEntryModel::setEntries(std::vector<CallEntry> entries) {
  const bool isAlike = std::equal(entries.begin(), entries.end(), entries_.begin(), entries_.end(),
                                  [](const CallEntry& a, const CallEntry& b) { return a.key() == b.key(); });
  if (!isAlike) beginResetModel();
  entries_ = std::move(entries);
  if (!isAlike) {
    endResetModel();
  } else if (!entries_.empty()) {
    emit dataChanged(index(0, 0), index(rowCount() - 1, ColumnCount - 1));
  }
}

QVariant CallEntryModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const CallEntry& entry = entries_[index.row()];
  const QString label = entry.hook ? entry.note + " · " + entry.label + (entry.edited ? ", edited" : "")
                                   : (entry.label + "  " + entry.note).trimmed();
  const QString value = entry.tensor ? formatShape(entry.tensor->shape) : entry.constant;
  if (role == Qt::ToolTipRole) return plainTooltip(label + '\n' + value);
  if (role == Qt::ForegroundRole)
    return entry.tensor && index.column() == LabelColumn ? colours().text : colours().muted;

  if (index.column() == LabelColumn) {
    if (role == Qt::DecorationRole && entry.hook) return iconOf(*entry.hook);
    return role == Qt::DisplayRole ? label : QVariant();
  }
  if (index.column() == DTypeColumn) {
    if (!entry.tensor) return {};
    if (role == DTypeRole) return static_cast<int>(entry.tensor->dtype);
    return role == Qt::DisplayRole ? toQt(nameOf(entry.tensor->dtype)) : QVariant();
  }
  if (role == Qt::DecorationRole && entry.tensor) {
    if (const Mark mark = markOfNonFinite(entry.tensor->statistics); mark != Mark::None) return iconOf(mark);
  }
  if (role == Qt::FontRole) return smallFont();
  return role == Qt::DisplayRole ? value : QVariant();
}

}  // namespace hookscope::ui
