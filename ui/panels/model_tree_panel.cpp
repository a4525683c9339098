#include "ui/panels/model_tree_panel.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPainter>
#include <QScopedValueRollback>
#include <QTreeView>
#include <algorithm>

#include "ui/models/roles.h"
#include "ui/models/site_tree_model.h"
#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"

namespace hookscope::ui {
namespace {

constexpr int kMostBadges = 3;

/// Draws a name with its class, and at its right the item's hooks and health.
class NameDelegate : public RowDelegate {
 public:
  NameDelegate(const Overview& overview, QTreeView& tree) : RowDelegate(&tree), overview_(overview), tree_(tree) {}

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    if (option.state.testFlag(QStyle::State_Selected)) painter->fillRect(option.rect, colours().selection);
    const Outline& outline = *overview_.outline();
    const ItemId item = SiteTreeModel::itemOf(index);
    QRect box = option.rect.adjusted(2, 0, -2, 0);
    painter->save();
    paintSigns(*painter, box, item, !tree_.isExpanded(index));

    const bool isModule = outline.is(item, SiteKind::Module);
    QFont font = option.font;
    font.setWeight(isModule ? QFont::Medium : QFont::Normal);
    font.setItalic(outline.is(item, SiteKind::Value));
    const QFontMetrics metrics(font);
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
  /// Takes their room from the right of `box`.
  void paintSigns(QPainter& painter, QRect& box, ItemId item, bool isFolded) const {
    const auto take = [&](int width) {
      box.setRight(box.right() - width);
      return QPointF(box.right() + 1 + width / 2.0, box.center().y() + 1);
    };
    if (const Trouble& trouble = overview_.trouble(item, isFolded)) paintMark(painter, take(14), trouble.mark);
    if (isFolded) {
      painter.setRenderHint(QPainter::Antialiasing);
      painter.setPen(Qt::NoPen);
      for (const HookMark& hook : overview_.hooksInside(item)) {
        painter.setBrush(colourOf(hook.kind));
        painter.drawEllipse(take(7), 2.5, 2.5);
      }
    }
    const auto& hooks = overview_.hooksAt(item);
    for (int i = std::min(kMostBadges, static_cast<int>(hooks.size())) - 1; i >= 0; --i) {
      paintHookBadge(painter, take(kBadgeSize + 2), hooks[i].kind, hooks[i].enabled, hooks[i].edits, hooks[i].pauses);
    }
    const ItemId paused = overview_.pausedItem();
    if (paused == item || (isFolded && overview_.outline()->holds(item, paused))) {
      paintMark(painter, take(14), Mark::Paused);
    }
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
  tree_->setItemDelegate(new RowDelegate(tree_));
  tree_->setItemDelegateForColumn(SiteTreeModel::NameColumn, new NameDelegate(overview_, *tree_));
  tree_->setHeaderHidden(true);
  tree_->setUniformRowHeights(true);
  tree_->setIndentation(11);
  tree_->setTextElideMode(Qt::ElideLeft);
  tree_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  tree_->header()->setStretchLastSection(false);
  tree_->header()->setMinimumSectionSize(10);
  tree_->header()->setSectionResizeMode(SiteTreeModel::NameColumn, QHeaderView::Stretch);
  tree_->viewport()->installEventFilter(this);
  search_->installEventFilter(this);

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
  connect(&overview_, &Overview::outlineChanged, this, &ModelTreePanel::showModel);
  connect(&state, &ViewState::selectionChanged, this, &ModelTreePanel::showSelection);
  connect(&state, &ViewState::traceGrew, this, [this] {
    if (state_.trace()->state() != Trace::State::Running) fitColumns();
  });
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
  fitColumns();
}

void ModelTreePanel::search() {
  const QString text = search_->text().trimmed();
  model_->setSearch(text);
  std::set<ItemId> open = text.isEmpty() ? opened_ : std::set<ItemId>();
  for (ItemId item : model_->matches()) {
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

void ModelTreePanel::fitColumns() {
  const QFontMetrics metrics(smallFont());
  if (const auto& outline = overview_.outline()) {
    shapeWidth_ = 0;
    for (ItemId item = 0; item < outline->size(); ++item) {
      const Summary summary = overview_.summary(item);
      if (outline->is(item, SiteKind::Module) || summary.hasRun) {
        shapeWidth_ = std::max(shapeWidth_, metrics.horizontalAdvance(summary.shape) + 10);
      }
    }
  }
  const int width = tree_->viewport()->width();
  tree_->setColumnWidth(SiteTreeModel::DTypeColumn, kChipWidth + 3);
  tree_->setColumnWidth(SiteTreeModel::ShapeColumn, std::min(shapeWidth_, width / 4));
  tree_->setColumnWidth(SiteTreeModel::TimeColumn, metrics.horizontalAdvance("888 µs") + 10);
  tree_->setColumnHidden(SiteTreeModel::TimeColumn, width < 270);
}

bool ModelTreePanel::eventFilter(QObject* watched, QEvent* event) {
  if (watched != search_ && event->type() == QEvent::Resize) fitColumns();
  if (watched != search_ || event->type() != QEvent::KeyPress) return false;
  const int key = static_cast<QKeyEvent*>(event)->key();
  if (key == Qt::Key_Escape && !search_->text().isEmpty()) {
    search_->clear();
    return true;
  }
  if (key != Qt::Key_Return && key != Qt::Key_Enter && key != Qt::Key_Down) return false;
  if (!model_->matches().empty()) tree_->setCurrentIndex(model_->indexOf(model_->matches().front()));
  tree_->setFocus();
  return true;
}

}  // namespace hookscope::ui
