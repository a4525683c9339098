#include "ui/widgets/site_tree_view.h"

#include <QPainter>
#include <algorithm>
#include <ranges>

#include "ui/models/roles.h"
#include "ui/models/site_tree_model.h"
#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/trouble_sign.h"

namespace hookscope::ui {
namespace {

constexpr int kMostBadges = 3;
constexpr int kSignWidth = kBadgeSize + 1;
constexpr int kDotWidth = 7;

/// Draws a whole row. Facts line up in columns, but a long name takes the room of the time, then of the shape.
class SiteDelegate : public RowDelegate {
 public:
  SiteDelegate(const Overview& overview, QTreeView& tree) : RowDelegate(&tree), overview_(overview), tree_(tree) {
    connect(&overview, &Overview::changed, this, [this] { shapeColumn_ = 0; });
  }

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    if (option.state.testFlag(QStyle::State_Selected)) painter->fillRect(option.rect, colours().selection);
    const Outline& outline = *overview_.outline();
    const ItemId item = SiteTreeModel::itemOf(index);
    QRect box = option.rect.adjusted(2, 0, -4, 0);
    const bool isModule = outline.is(item, SiteKind::Module);
    const bool isFolded = !tree_.isExpanded(index);
    QFont font = option.font;
    font.setWeight(isModule ? QFont::Medium : QFont::Normal);
    font.setItalic(outline.is(item, SiteKind::Value));
    const QFontMetrics metrics(font);
    painter->save();
    // What the file declares may not be what this run will give.
    if (!overview_.summary(item).hasRun && !outline.isWeight(item)) painter->setOpacity(0.5);
    paintFacts(*painter, box, index, metrics.horizontalAdvance(outline[item].label) + widthOfSigns(item, isFolded) + 2);
    painter->setOpacity(1);
    paintSigns(*painter, box, item, isFolded);

    const QString name = metrics.elidedText(outline[item].label, Qt::ElideMiddle, box.width());
    if (outline[item].group == Outline::Group::Bookkeeping) painter->setOpacity(0.6);
    painter->setFont(font);
    painter->setPen(isModule ? colours().text : blend(colours().text, colours().muted, 0.7));
    painter->drawText(box, Qt::AlignVCenter | Qt::TextSingleLine, name);

    box.setLeft(box.left() + metrics.horizontalAdvance(name) + 6);
    const QFontMetrics small(smallFont());
    const QString kind = outline.gloss(item);
    if (box.width() >= std::min(56, small.horizontalAdvance(kind))) {
      painter->setFont(smallFont());
      painter->setPen(colours().muted);
      painter->drawText(box, Qt::AlignVCenter | Qt::TextSingleLine,
                        small.elidedText(kind, Qt::ElideRight, box.width()));
    }
    painter->restore();
  }

 private:
  /// As wide as the shapes of the model's first parts need, so that most rows line up.
  int widthOfShapes() const {
    constexpr int kPartsMeasured = 24;
    if (shapeColumn_ > 0) return shapeColumn_;
    const QFontMetrics metrics(smallFont());
    shapeColumn_ = metrics.horizontalAdvance("8×88×88×88");
    for (const ItemId part : (*overview_.outline())[kRootSite].children | std::views::take(kPartsMeasured)) {
      shapeColumn_ = std::max(shapeColumn_, metrics.horizontalAdvance(overview_.summary(part).shape) + 4);
    }
    return shapeColumn_;
  }

  /// Takes their room from the right of `box`, leaving `needed` if it can.
  void paintFacts(QPainter& painter, QRect& box, const QModelIndex& index, int needed) const {
    painter.setFont(smallFont());
    painter.setPen(colours().muted);
    const QFontMetrics metrics(smallFont());
    const QString shape = index.siblingAtColumn(SiteTreeModel::ShapeColumn).data().toString();
    const int timeWidth = metrics.horizontalAdvance("888 µs") + 6;
    const int shapeWidth = metrics.horizontalAdvance(shape) + 4;
    const int shapeColumn = std::max(shapeWidth, std::min(widthOfShapes(), box.right() * 2 / 7));
    const int spare = box.width() - needed - (kChipWidth + 6);
    const auto write = [&](const QString& text, int width, Qt::Alignment side) {
      box.setRight(box.right() - width);
      painter.drawText(QRect(box.right() + 1, box.top(), width, box.height()),
                       static_cast<int>(side | Qt::AlignVCenter), text);
    };
    if (spare >= timeWidth + shapeWidth) {
      write(index.siblingAtColumn(SiteTreeModel::TimeColumn).data().toString(), timeWidth, Qt::AlignRight);
      write(shape, std::min(shapeColumn, spare - timeWidth), Qt::AlignLeft);
    } else if (spare >= shapeWidth) {
      write(shape, shapeWidth, Qt::AlignRight);
    }
    box.setRight(box.right() - kChipWidth - 6);
    if (const QVariant dtype = index.siblingAtColumn(SiteTreeModel::DTypeColumn).data(DTypeRole); dtype.isValid()) {
      paintDTypeChip(painter, {box.right() + 3 + kChipWidth / 2.0, box.center().y() + 1.0},
                     static_cast<DType>(dtype.toInt()));
    }
  }

  int widthOfSigns(ItemId item, bool isFolded) const {
    const int badges = std::min(kMostBadges, static_cast<int>(overview_.hooksAt(item).size()));
    const int pauses = showsPause(item, isFolded) ? 1 : 0;
    const int dots = isFolded ? static_cast<int>(overview_.hooksInside(item).size()) : 0;
    return (badges + pauses) * kSignWidth + dots * kDotWidth +
           widthOfSign(overview_.trouble(item, isFolded), smallFont());
  }

  bool showsPause(ItemId item, bool isFolded) const {
    const ItemId paused = overview_.pausedItem();
    return paused == item || (isFolded && overview_.outline()->holds(item, paused));
  }

  /// Takes their room from the right of `box`.
  void paintSigns(QPainter& painter, QRect& box, ItemId item, bool isFolded) const {
    const auto take = [&](int width) {
      box.setRight(box.right() - width);
      return QPointF(box.right() + 1 + width / 2.0, box.center().y() + 1);
    };
    const Trouble& trouble = overview_.trouble(item, isFolded);
    paintSign(painter, QPointF(box.right() + 1, box.center().y() + 1), trouble, smallFont());
    take(widthOfSign(trouble, smallFont()));
    if (isFolded) {
      painter.setRenderHint(QPainter::Antialiasing);
      painter.setPen(Qt::NoPen);
      for (const HookMark& hook : overview_.hooksInside(item)) {
        painter.setBrush(colourOf(hook.kind));
        painter.drawEllipse(take(kDotWidth), 2.5, 2.5);
      }
    }
    const auto& hooks = overview_.hooksAt(item);
    for (int i = std::min(kMostBadges, static_cast<int>(hooks.size())) - 1; i >= 0; --i) {
      paintHookBadge(painter, take(kSignWidth), hooks[i].kind, hooks[i].enabled, hooks[i].edits, hooks[i].pauses);
    }
    if (showsPause(item, isFolded)) paintMark(painter, take(kSignWidth), Mark::Paused);
  }

  const Overview& overview_;
  const QTreeView& tree_;
  mutable int shapeColumn_ = 0;
};

}  // namespace

SiteTreeView::SiteTreeView(SiteTreeModel& rows, const Overview& overview) {
  setModel(&rows);
  setItemDelegate(new SiteDelegate(overview, *this));
  for (int column = 1; column < SiteTreeModel::ColumnCount; ++column) hideColumn(column);
  setHeaderHidden(true);
  setUniformRowHeights(true);
  setIndentation(11);
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  connect(&overview, &Overview::changed, viewport(), qOverload<>(&QWidget::update));
}

void SiteTreeView::drawBranches(QPainter* painter, const QRect& rect, const QModelIndex& index) const {
  painter->fillRect(rect, selectionModel()->isSelected(index) ? colours().selection : colours().base);
  if (!model()->hasChildren(index)) return;
  painter->save();
  painter->setRenderHint(QPainter::Antialiasing);
  painter->translate(rect.right() - indentation() / 2.0 + 1, rect.center().y() + 1);
  if (isExpanded(index)) painter->rotate(90);
  painter->setPen(QPen(colours().muted, 1.3, Qt::SolidLine, Qt::RoundCap, Qt::RoundJoin));
  painter->drawPolyline(QPolygonF({{-1.5, -3}, {1.5, 0}, {-1.5, 3}}));
  painter->restore();
}

}  // namespace hookscope::ui
