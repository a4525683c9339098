#include <QApplication>
#include <QBoxLayout>
#include <QHeaderView>
#include <QKeyEvent>
#include <QLineEdit>
#include <QMainWindow>
#include <QMenuBar>
#include <QPointer>
#include <QPushButton>
#include <QRegularExpression>
#include <QTreeWidget>
#include <algorithm>

#include "ui/features/features.h"
#include "ui/shell/actions.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/controls.h"

namespace hookscope::ui {
namespace {

constexpr int kMostRows = 200;
constexpr int kEntryRole = Qt::UserRole;
constexpr QSize kSize(640, 380);

struct Entry {
  QString title;
  QString group;  ///< A command's menus, or a module's class.
  QString keys;
  std::function<void()> choose;
};

QString withoutMnemonic(QString text) {
  static const QRegularExpression mnemonic("&(.)");
  return text.replace(mnemonic, "\\1");
}

bool holdsInOrder(const QString& text, const QString& letters) {
  qsizetype at = -1;
  return std::ranges::all_of(letters, [&](QChar letter) {
    at = text.indexOf(letter, at + 1, Qt::CaseInsensitive);
    return at >= 0;
  });
}

/// Lower is better. Empty if it does not match.
std::optional<int> rankOf(const Entry& entry, const QStringList& words) {
  const QString query = words.join(' ');
  const auto holdsAll = [&](const QString& text) {
    return std::ranges::all_of(words, [&](const QString& word) { return text.contains(word, Qt::CaseInsensitive); });
  };
  if (entry.title.compare(query, Qt::CaseInsensitive) == 0) return 0;
  if (entry.title.startsWith(query, Qt::CaseInsensitive)) return 1;
  if (entry.title.contains(query, Qt::CaseInsensitive)) return 2;
  if (holdsAll(entry.title)) return 3;
  if (holdsAll(entry.title + " " + entry.group)) return 4;
  if (holdsInOrder(entry.title, words.join(QString()))) return 5;
  return std::nullopt;
}

class Palette : public QFrame {
 public:
  explicit Palette(const Shell& shell)
      : QFrame(&shell.window, Qt::Popup),
        shell_(shell),
        search_(searchField(tr("Type a command, a panel or a module"), "palette-search")),
        list_(new QTreeWidget),
        note_(new EmptyNote(*list_)) {
    setObjectName("palette");
    setAttribute(Qt::WA_DeleteOnClose);
    setStyleSheet("#palette { background: palette(base); border: 1px solid palette(highlight); }");
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(8, 8, 8, 8);
    column->addWidget(search_);
    column->addWidget(list_);
    makeList();
    search_->installEventFilter(this);
    connect(search_, &QLineEdit::textChanged, this, &Palette::search);
    connect(search_, &QLineEdit::returnPressed, this, [this] { choose(list_->currentItem()); });
    connect(list_, &QTreeWidget::itemClicked, this, &Palette::choose);
    connect(&shell.workspace.view(), &ViewState::modelChanged, this, &QWidget::close);

    addOffers();
    for (const QAction* title : shell.window.menuBar()->actions())
      addMenu(*title->menu(), withoutMnemonic(title->text()));
    addModules();
    search({});
    resize(kSize.boundedTo(shell.window.size()));
    move(shell.window.mapToGlobal(QPoint((shell.window.width() - width()) / 2, shell.window.centralWidget()->y())));
    search_->setFocus();
  }

 protected:
  bool eventFilter(QObject* /*watched*/, QEvent* event) override {
    if (event->type() != QEvent::KeyPress) return false;
    const int key = static_cast<QKeyEvent*>(event)->key();
    if (key != Qt::Key_Up && key != Qt::Key_Down && key != Qt::Key_PageUp && key != Qt::Key_PageDown) return false;
    QApplication::sendEvent(list_, event);
    return true;
  }

 private:
  void makeList() {
    list_->setObjectName("palette-list");
    list_->setAccessibleName(tr("Matches"));
    list_->setColumnCount(3);
    list_->setHeaderHidden(true);
    list_->setRootIsDecorated(false);
    list_->setUniformRowHeights(true);
    list_->setFocusPolicy(Qt::NoFocus);
    list_->setItemDelegate(new RowDelegate(list_));
    list_->header()->setStretchLastSection(false);
    list_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    list_->setColumnWidth(1, 200);
    list_->setColumnWidth(2, 96);
  }

  /// The buttons of the messages on show.
  void addOffers() {
    for (const Banner* banner : shell_.window.findChildren<Banner*>()) {
      const QPointer<QPushButton> button = banner->findChild<QPushButton*>();
      if (!button->isVisible()) continue;
      entries_.push_back({button->text(), banner->text().simplified(), {}, [button] {
                            if (button) button->click();
                          }});
    }
  }

  void addMenu(QMenu& menu, const QString& path) {
    emit menu.aboutToShow();  // Some fill themselves only then.
    for (QAction* action : menu.actions()) {
      if (action->isSeparator() || !action->isEnabled() || !action->isVisible() || action->objectName() == "palette")
        continue;
      const QString title = withoutMnemonic(action->text());
      if (action->menu()) {
        addMenu(*action->menu(), path + " ▸ " + title);
        continue;
      }
      const bool isPanel = action->objectName().endsWith("-panel");
      const auto trigger = [command = QPointer<QAction>(action)] {
        if (command) command->trigger();
      };
      const QString state = action->isChecked() ? " ✓" : "";
      entries_.push_back({title, isPanel ? tr("Panel") : path + state,
                          action->shortcut().toString(QKeySequence::NativeText), trigger});
    }
  }

  void addModules() {
    if (!shell_.workspace.model()) return;
    const SiteTree& sites = shell_.workspace.model()->sites();
    for (SiteId site = kRootSite + 1; site < std::ssize(sites); ++site) {
      if (sites[site].kind != SiteKind::Module) continue;
      const QString type = sites[site].type.empty() ? tr("Module") : toQt(sites[site].type);
      entries_.push_back(
          {toQt(sites[site].name), type, {}, [&view = shell_.workspace.view(), site] { view.select({site}); }});
    }
  }

  void search(const QString& text) {
    const QStringList words = text.split(' ', Qt::SkipEmptyParts);
    std::vector<std::pair<int, int>> matches;
    for (int index = 0; index < std::ssize(entries_); ++index) {
      if (const auto rank = rankOf(entries_[index], words)) matches.emplace_back(*rank, index);
    }
    std::ranges::sort(matches);
    if (matches.size() > kMostRows) matches.resize(kMostRows);
    list_->clear();
    for (const auto& [rank, index] : matches) {
      const Entry& entry = entries_[index];
      auto* row = new QTreeWidgetItem(list_, {entry.title, entry.group, entry.keys});
      row->setData(0, kEntryRole, index);
      row->setTextAlignment(2, Qt::AlignRight | Qt::AlignVCenter);
      for (const int column : {1, 2}) row->setForeground(column, colours().muted);
    }
    list_->setCurrentItem(list_->topLevelItem(0));
    note_->setText(matches.empty() ? tr("Nothing is called that. Try part of a command or of a module's name.")
                                   : QString());
  }

  void choose(const QTreeWidgetItem* row) {
    if (!row) return;
    // Once the palette has gone, so that a dialog gets the keys.
    QTimer::singleShot(0, &shell_.window, entries_[row->data(0, kEntryRole).toInt()].choose);
    close();
  }

  Shell shell_;
  std::vector<Entry> entries_;
  QLineEdit* search_;
  QTreeWidget* list_;
  EmptyNote* note_;
};

}  // namespace

void addPalette(const Shell& shell) {
  QAction* action = addCommand(shell.viewMenu, "palette", QObject::tr("Command &palette…"),
                               Qt::CTRL | Qt::SHIFT | Qt::Key_P, [shell] { (new Palette(shell))->show(); });
  shell.viewMenu.insertAction(shell.viewMenu.actions().first(), action);
}

}  // namespace hookscope::ui
