#include "ui/panels/model_tree_panel.h"

#include <QBoxLayout>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPainter>
#include <QScopedValueRollback>
#include <QTreeView>
#include <algorithm>
#include <ranges>
#include <utility>

#include "ui/models/roles.h"
#include "ui/models/site_tree_model.h"
#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"

namespace hookscope::ui {
namespace {

constexpr int kMostBadges = 3;
constexpr int kSignWidth = kBadgeSize + 1;
constexpr int kDotWidth = 7;
/// Later matches wait in folded rows, since a tree lays out every row that is open.
constexpr int kMostOpenedMatches = 200;

/// Draws a whole row. Facts line up in columns, but a long name takes the room of the time, then of the shape.
class SiteDelegate : public RowDelegate {
 public:
  SiteDelegate(const Overview& overview, QTreeView& tree) : RowDelegate(&tree), overview_(overview), tree_(tree) {}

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
    painter->setFont(font);
    painter->setPen(isModule ? colours().text : blend(colours().text, colours().muted, 0.7));
    painter->drawText(box, Qt::AlignVCenter | Qt::TextSingleLine, name);

    box.setLeft(box.left() + metrics.horizontalAdvance(name) + 6);
    const QFontMetrics small(smallFont());
    const QString kind = outline.is(item, SiteKind::Op) || item == kRootSite ? "" : outline.kindText(item);
    if (box.width() >= std::min(56, small.horizontalAdvance(kind))) {
      painter->setFont(smallFont());
      painter->setPen(colours().muted);
      painter->drawText(box, Qt::AlignVCenter | Qt::TextSingleLine,
                        small.elidedText(kind, Qt::ElideRight, box.width()));
    }
    painter->restore();
  }

 private:
  /// Takes their room from the right of `box`, leaving `needed` if it can.
  static void paintFacts(QPainter& painter, QRect& box, const QModelIndex& index, int needed) {
    painter.setFont(smallFont());
    painter.setPen(colours().muted);
    const QFontMetrics metrics(smallFont());
    const QString shape = index.siblingAtColumn(SiteTreeModel::ShapeColumn).data().toString();
    const int timeWidth = metrics.horizontalAdvance("888 µs") + 6;
    const int shapeWidth = metrics.horizontalAdvance(shape) + 4;
    const int shapeColumn = std::max(shapeWidth, std::min(metrics.horizontalAdvance("8×88×88×88"), box.right() / 4));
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
    const int marks = (overview_.trouble(item, isFolded) ? 1 : 0) + (showsPause(item, isFolded) ? 1 : 0);
    const int dots = isFolded ? static_cast<int>(overview_.hooksInside(item).size()) : 0;
    return (badges + marks) * kSignWidth + dots * kDotWidth;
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
    if (const Trouble& trouble = overview_.trouble(item, isFolded)) paintMark(painter, take(kSignWidth), trouble.mark);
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
};

class SiteTreeView : public QTreeView {
 protected:
  void drawBranches(QPainter* painter, const QRect& rect, const QModelIndex& index) const override {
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
  // Letters are left to the window's shortcuts; the search field finds names.
  void keyboardSearch(const QString& /*text*/) override {}
};

}  // namespace

ModelTreePanel::ModelTreePanel(ViewState& state, QWidget* parent)
    : QWidget(parent),
      state_(state),
      overview_(Overview::of(state)),
      model_(new SiteTreeModel(overview_, this)),
      search_(searchField("Search by name, class or type", "treeSearch")),
      tree_(new SiteTreeView),
      note_(new EmptyNote(*tree_)) {
  QVBoxLayout* layout = panelLayout(*this);
  addBar(*layout)->addWidget(search_);
  layout->addWidget(tree_);
  tree_->setObjectName("modelTree");
  tree_->setAccessibleName("Model tree");
  tree_->setModel(model_);
  tree_->setItemDelegate(new SiteDelegate(overview_, *tree_));
  for (int column = 1; column < SiteTreeModel::ColumnCount; ++column) tree_->hideColumn(column);
  tree_->setHeaderHidden(true);
  tree_->setUniformRowHeights(true);
  tree_->setIndentation(11);
  tree_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  search_->installEventFilter(this);
  tree_->installEventFilter(this);

  connect(tree_->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this](const QItemSelection& rows) {
    const SiteId site = rows.empty() ? kNoSite : rows.first().topLeft().data(SiteRole).toInt();
    if (!isFollowing_ && site != kNoSite) state_.select({site});
  });
  connect(tree_, &QTreeView::expanded, this, [this](const QModelIndex& index) {
    if (search_->text().isEmpty()) opened_.insert(SiteTreeModel::itemOf(index));
  });
  connect(tree_, &QTreeView::collapsed, this, [this](const QModelIndex& index) {
    if (search_->text().isEmpty()) opened_.erase(SiteTreeModel::itemOf(index));
  });
  onRowMenu(*tree_, [this](const QModelIndex& index, const QPoint& where) {
    tree_->setCurrentIndex(index.siblingAtColumn(0));
    if (const SiteId site = index.data(SiteRole).toInt(); site != kNoSite) emit state_.siteMenuRequested(site, where);
  });
  connect(search_, &QLineEdit::textChanged, this, &ModelTreePanel::search);
  connect(model_, &SiteTreeModel::searched, this, &ModelTreePanel::showRows);
  connect(&overview_, &Overview::outlineChanged, this, &ModelTreePanel::showModel);
  connect(&state, &ViewState::selectionChanged, this, &ModelTreePanel::showSelection);
  connect(&overview_, &Overview::changed, tree_->viewport(), qOverload<>(&QWidget::update));
  showModel();
}

void ModelTreePanel::focusSearch() {
  search_->setFocus(Qt::ShortcutFocusReason);
  search_->selectAll();
}

void ModelTreePanel::showModel() {
  opened_ = {kRootSite};
  if (const auto& outline = overview_.outline()) {
    for (SiteId site = 0; outline->isSite(site); ++site) {
      if (outline->is(site, SiteKind::Module) && (*outline)[site].block == kNoSite) opened_.insert(site);
    }
  }
  const QSignalBlocker quiet(search_);
  search_->clear();
  search();
}

void ModelTreePanel::search() {
  isMatchAwaited_ = false;
  model_->setSearch(search_->text().trimmed());
}

void ModelTreePanel::showRows() {
  std::set<ItemId> open = search_->text().trimmed().isEmpty() ? opened_ : std::set<ItemId>();
  for (ItemId item : model_->matches() | std::views::take(kMostOpenedMatches)) {
    while ((item = (*overview_.outline())[item].parent) != kNone) open.insert(item);
  }
  for (const ItemId item : open) tree_->expand(model_->indexOf(item));
  if (!overview_.outline()) {
    note_->setText("Open a model, or drop one on the window, to see its modules here.");
  } else {
    note_->setText(model_->rowCount() > 0 ? ""
                                          : "Nothing is called that. Try part of a name, a class or an op's type.");
  }
  showSelection();
  if (std::exchange(isMatchAwaited_, false)) chooseBestMatch();
}

void ModelTreePanel::chooseBestMatch() {
  isMatchAwaited_ = model_->isSearching();
  if (!isMatchAwaited_ && !model_->matches().empty()) tree_->setCurrentIndex(model_->indexOf(model_->bestMatch()));
}

void ModelTreePanel::showSelection() {
  const QScopedValueRollback following(isFollowing_, true);
  const SiteId site = state_.selection().site;
  const auto& outline = overview_.outline();
  const QModelIndex index = outline && outline->isSite(site) ? model_->indexOf(outline->shownAs(site)) : QModelIndex();
  if (!index.isValid()) {
    tree_->selectionModel()->clear();
  } else if (!tree_->selectionModel()->isSelected(index)) {
    tree_->setCurrentIndex(index);
    tree_->scrollTo(index);
  }
}

bool ModelTreePanel::eventFilter(QObject* watched, QEvent* event) {
  if (event->type() != QEvent::KeyPress) return false;
  const int key = static_cast<QKeyEvent*>(event)->key();
  if (key == Qt::Key_Escape && !search_->text().isEmpty()) {
    search_->clear();
    return true;
  }
  if (watched != search_ || (key != Qt::Key_Return && key != Qt::Key_Enter && key != Qt::Key_Down)) return false;
  chooseBestMatch();
  tree_->setFocus();
  return true;
}

}  // namespace hookscope::ui
