#include "ui/models/cast_model.h"

#include <QStringList>
#include <array>

#include "ui/models/roles.h"
#include "ui/theme/format.h"
#include "ui/theme/marks.h"
#include "ui/theme/theme.h"

namespace hookscope::ui {
namespace {

QString lossText(const CastLoss& loss) {
  QStringList parts;
  if (loss.overflowed > 0) parts << formatCount(loss.overflowed) + " overflowed";
  if (loss.flushed > 0) parts << formatCount(loss.flushed) + " flushed";
  return parts.join(", ");
}

}  // namespace

CastModel::CastModel(ViewState& state, QObject* parent) : QAbstractTableModel(parent), state_(state) {
  connect(&state, &ViewState::modelChanged, this, &CastModel::restart);
  connect(&state, &ViewState::traceReset, this, &CastModel::restart);
  connect(&state, &ViewState::traceGrew, this, &CastModel::append);
  if (state.model()) restart();
}

void CastModel::restart() {
  beginResetModel();
  sites_ = state_.model()->graph.sites;
  casts_ = state_.trace()->all().casts;
  endResetModel();
}

void CastModel::append() {
  const auto& all = state_.trace()->all().casts;
  if (all.size() == casts_.size()) return;
  beginInsertRows({}, rowCount(), static_cast<int>(all.size()) - 1);
  casts_.insert(casts_.end(), all.begin() + rowCount(), all.end());
  endInsertRows();
}

int CastModel::rowCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(casts_.size());
}

QString CastModel::textAt(int row, int column) const {
  const CastEvent& cast = castAt(row);
  switch (column) {
    case OpColumn: {
      const Trace& trace = *state_.trace();
      const bool isRepeated = &trace.sites() == sites_.get() && trace.at(cast.place.site).calls.size() > 1;
      return toQt((*sites_)[cast.place.site].name) + (isRepeated ? QString(" #%1").arg(cast.place.call) : "");
    }
    case ModuleColumn:
      return toQt((*sites_)[moduleOf(*sites_, cast.place.site)].name);
    case ValueColumn: {
      // The module's name, which a weight's begins with, is in the column before.
      const QString prefix = textAt(row, ModuleColumn) + '.';
      const QString name = toQt(cast.value);
      return name.startsWith(prefix) ? name.mid(prefix.size()) : name;
    }
    case PassColumn:
      return cast.place.phase == Phase::Forward ? "forward" : "backward";
    case FromColumn:
      return toQt(nameOf(cast.from));
    case ToColumn:
      return toQt(nameOf(cast.to));
    case LossColumn:
      return lossText(cast.loss);
    default:
      return toQt(cast.reason);
  }
}

QVariant CastModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const CastEvent& cast = castAt(index.row());
  const int column = index.column();
  const auto text = [&](int of) { return textAt(index.row(), of); };
  switch (role) {
    case Qt::DisplayRole:
      return text(column);
    case SiteRole:
      return cast.place.site;
    case SortRole:
      // Ops and modules sort in running order, and any overflow is worse than any flush.
      if (column == OpColumn) return cast.place.site;
      if (column == ModuleColumn) return moduleOf(*sites_, cast.place.site);
      if (column == LossColumn) return cast.loss.overflowed * 1e12 + static_cast<double>(cast.loss.flushed);
      return text(column);
    case DTypeRole:
      if (column != FromColumn && column != ToColumn) return {};
      return static_cast<int>(column == FromColumn ? cast.from : cast.to);
    case Qt::ForegroundRole:
      if (column == LossColumn) return cast.loss.overflowed > 0 ? colours().danger : colours().warning;
      return column == PassColumn || column == ReasonColumn ? colours().muted : QVariant();
    case Qt::DecorationRole:
      if (column != LossColumn || !cast.loss.any()) return {};
      return iconOf(cast.loss.overflowed > 0 ? Mark::Overflow : Mark::Flush);
    case Qt::ToolTipRole:
      return plainTooltip(QString("%1 in %2, %3 pass\n%4: %5 to %6\n%7\n%8 of %9")
                              .arg(text(OpColumn), text(ModuleColumn), text(PassColumn), toQt(cast.value),
                                   text(FromColumn), text(ToColumn), text(ReasonColumn),
                                   cast.loss.any() ? text(LossColumn) : "None overflowed or flushed",
                                   formatCount(cast.count, "value")));
    default:
      return {};
  }
}

QVariant CastModel::headerData(int section, Qt::Orientation orientation, int role) const {
  constexpr std::array kTitles{"Op", "Module", "Value", "Pass", "From", "To", "Loss", "Reason"};
  if (orientation != Qt::Horizontal || section < 0 || section >= ColumnCount) return {};
  if (role == Qt::InitialSortOrderRole && section == LossColumn) return Qt::DescendingOrder;
  return role == Qt::DisplayRole ? kTitles[section] : QVariant();
}

}  // namespace hookscope::ui
