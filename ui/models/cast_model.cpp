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

QString describe(const CastEvent& cast) {
  const QString loss = cast.loss.any() ? "; " + lossText(cast.loss) + " of " + formatCount(cast.count) : QString();
  return QString("%1%2: %3 → %4, %5%6")
      .arg(cast.place.phase == Phase::Forward ? "" : "gradient of ", toQt(cast.value), shortName(cast.from),
           shortName(cast.to), toQt(cast.reason), loss);
}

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

QString CastModel::storyOf(int row) const {
  const bool isInRoot = moduleOf(*sites_, castAt(row).place.site) == kRootSite;
  return textAt(row, OpColumn) + (isInRoot ? "" : " in " + textAt(row, ModuleColumn)) + '\n' + describe(castAt(row));
}

QVariant CastModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const CastEvent& cast = castAt(index.row());
  const int column = index.column();
  switch (role) {
    case Qt::DisplayRole:
      return textAt(index.row(), column);
    case SiteRole:
      return cast.place.site;
    case SortRole:
      // Ops and modules sort in running order, and any overflow is worse than any flush.
      if (column == OpColumn) return cast.place.site;
      if (column == ModuleColumn) return moduleOf(*sites_, cast.place.site);
      if (column == LossColumn) return cast.loss.overflowed * 1e12 + static_cast<double>(cast.loss.flushed);
      return textAt(index.row(), column);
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
      return plainTooltip(storyOf(index.row()));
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
