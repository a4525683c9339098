#include "ui/panels/model_tree_panel.h"

#include <QBoxLayout>
#include <QKeyEvent>
#include <QLineEdit>
#include <QScopedValueRollback>
#include <ranges>
#include <utility>

#include "ui/models/roles.h"
#include "ui/models/site_tree_model.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/site_tree_view.h"

namespace hookscope::ui {
namespace {

/// Later matches wait in folded rows, since a tree lays out every row that is open.
constexpr int kMostOpenedMatches = 200;

}  // namespace

ModelTreePanel::ModelTreePanel(ViewState& state, QWidget* parent)
    : QWidget(parent),
      state_(state),
      overview_(Overview::of(state)),
      model_(new SiteTreeModel(overview_, this)),
      search_(searchField("Search by name, class or type", "treeSearch")),
      tree_(new SiteTreeView(*model_, overview_)),
      note_(new EmptyNote(*tree_)) {
  QVBoxLayout* layout = panelLayout(*this);
  addBar(*layout)->addWidget(search_);
  layout->addWidget(tree_);
  tree_->setObjectName("modelTree");
  tree_->setAccessibleName("Model tree");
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
