#include "tests/ui/window_fixture.h"

#include <QAbstractButton>
#include <QApplication>
#include <QComboBox>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QMessageBox>
#include <QMimeData>

#include <QTabBar>
#include <QTest>
#include <QTreeView>

#include "ui/models/roles.h"
#include "ui/shell/launch.h"
#include "ui/theme/theme.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/code_edit.h"

namespace hookscope::ui {
namespace {

/// Only a hang takes this long.
constexpr int kPatienceMilliseconds = 120'000;

void clickWidget(QWidget& widget) {
  if (!widget.isVisible()) throw std::runtime_error(widget.objectName().toStdString() + " is not in view");
  // Near the left edge, where a check box takes clicks too.
  QTest::mouseClick(&widget, Qt::LeftButton, {}, {8, widget.height() / 2});
}

QMenu& clickItem(QMenu& menu, const std::function<bool(const QAction&)>& isWanted) {
  for (QAction* action : menu.actions()) {
    if (!isWanted(*action)) continue;
    QMenu& next = action->menu() ? *action->menu() : menu;
    QTest::mouseClick(&menu, Qt::LeftButton, {}, menu.actionGeometry(action).center());
    return next;
  }
  throw std::runtime_error("the menu has no such item");
}

}  // namespace

WindowFixture::WindowFixture() {
  applyTheme(*qApp, ColourScheme::Light);
  std::filesystem::copy_file(bundledExample().parent_path() / "tiny-transformer.pt2", pathOf("sorter.pt2"));
  restart();
}

WindowFixture::~WindowFixture() { window.reset(); }

void WindowFixture::restart() {
  window.reset();
  workspace = std::make_unique<Workspace>();
  window = std::make_unique<MainWindow>(*workspace, &settings_);
  window->resize(1366, 768);
  window->show();
  EXPECT_TRUE(QTest::qWaitForWindowActive(window.get()));
}

Path WindowFixture::writeSession(const std::string& body, const std::string& name) const {
  writeFileAtomically(pathOf(name), "format = 1\nmodel = 'sorter.pt2'\n" + body);
  return pathOf(name);
}

void WindowFixture::drop(const Path& file) {
  QMimeData data;
  data.setUrls({QUrl::fromLocalFile(toQt(file.string()))});
  QDragEnterEvent enter({10, 10}, Qt::CopyAction, &data, Qt::LeftButton, {});
  QApplication::sendEvent(window.get(), &enter);
  QDropEvent release({10, 10}, Qt::CopyAction, &data, Qt::LeftButton, {});
  QApplication::sendEvent(window.get(), &release);
  settle();
}

void WindowFixture::waitFor(const std::function<bool()>& condition) {
  if (!QTest::qWaitFor(condition, kPatienceMilliseconds)) throw std::runtime_error("what was waited for never came");
}

void WindowFixture::settle() {
  waitFor([this] { return workspace->isSettled(); });
}

std::string WindowFixture::textOf(const QString& name, const QObject* within) const {
  const auto& widget = find<QWidget>(name, within);
  if (widget.isHidden()) return {};
  if (const auto* banner = qobject_cast<const Banner*>(&widget)) return banner->text().toStdString();
  if (const auto* field = qobject_cast<const CodeEdit*>(&widget)) return field->value();
  return widget.property("text").toString().toStdString();
}

void WindowFixture::press(const QKeySequence& keys) {
  // There is no window manager to hand the focus back after a dialog.
  window->activateWindow();
  EXPECT_TRUE(QTest::qWaitForWindowActive(window.get()));
  QTest::keySequence(window->windowHandle(), keys);
}

void WindowFixture::click(const QString& name) { clickWidget(find<QWidget>(name)); }

void WindowFixture::clickTab(const QString& title) {
  for (QTabBar* bar : window->findChildren<QTabBar*>()) {
    for (int tab = 0; tab < bar->count(); ++tab) {
      if (bar->tabText(tab).startsWith(title))
        return QTest::mouseClick(bar, Qt::LeftButton, {}, bar->tabRect(tab).center());
    }
  }
  throw std::runtime_error("the window has no tab " + title.toStdString());
}

void WindowFixture::type(const QString& name, const QString& text, const QObject* within) {
  auto& field = find<QWidget>(name, within);
  clickWidget(field);
  field.setFocus();
  QTest::keySequence(&field, QKeySequence::SelectAll);
  if (text.isEmpty()) QTest::keyClick(&field, Qt::Key_Backspace);
  QTest::keyClicks(&field, text);
  if (QWidget* completions = QApplication::activePopupWidget()) QTest::keyClick(completions, Qt::Key_Escape);
}

void WindowFixture::pick(const QString& box, const QString& choice, const QObject* within) {
  auto& choices = find<QComboBox>(box, within);
  clickWidget(choices);
  QTest::keyClick(choices.view(), Qt::Key_Home);
  for (int row = choices.findText(choice); row > 0; --row) QTest::keyClick(choices.view(), Qt::Key_Down);
  QTest::keyClick(choices.view(), Qt::Key_Return);
  waitFor([] { return QApplication::activePopupWidget() == nullptr; });
}

void WindowFixture::select(const QString& site) {
  press(QKeySequence::Find);
  type("treeSearch", site);
  auto& tree = find<QTreeView>("modelTree");
  for (QModelIndex row = tree.model()->index(0, 0); row.isValid(); row = tree.indexBelow(row)) {
    const SiteId id = row.data(SiteRole).toInt();
    if (id == kNoSite || toQt(trace().sites()[id].label()) != site) continue;
    tree.scrollTo(row);
    return QTest::mouseClick(tree.viewport(), Qt::LeftButton, {}, tree.visualRect(row).center());
  }
  throw std::runtime_error("the search did not find " + site.toStdString());
}

void WindowFixture::attach(const QString& site, const QString& item, const QString& family) {
  select(site);
  auto& tree = find<QTreeView>("modelTree");
  const QPoint row = tree.viewport()->mapTo(window.get(), tree.visualRect(tree.currentIndex()).center());
  // Newer Qt asks the widget that the mouse last moved over, and drops a move to the place of the last click.
  QTest::mouseMove(window->windowHandle(), row + QPoint(1, 0));
  QTest::mouseClick(window->windowHandle(), Qt::RightButton, {}, row);
  auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
  if (!menu) throw std::runtime_error("the right click opened no menu");
  if (!family.isEmpty()) {
    menu = &clickItem(*menu, [&](const QAction& action) { return action.text().endsWith(family); });
    waitFor([menu] { return menu->isVisible(); });
  }
  clickItem(*menu, [&](const QAction& action) { return action.objectName() == item; });
}

void WindowFixture::whenModal(std::function<bool(QWidget&)> answer) {
  auto* poll = new QTimer(window.get());
  QObject::connect(poll, &QTimer::timeout, poll, [poll, answer = std::move(answer)] {
    QWidget* dialog = QApplication::activeModalWidget();
    if (dialog && answer(*dialog)) poll->stop();
  });
  poll->start(10);
}

void WindowFixture::typeIntoNextDialog(const Path& file) {
  whenModal([file](QWidget& dialog) {
    auto* name = dialog.findChild<QLineEdit*>("fileNameEdit");
    if (!name) return false;
    // All at once: typed key by key, the dialog selects each folder on the way.
    name->setText(toQt(file.string()));

    QTest::keyClick(name, Qt::Key_Return);
    if (dialog.isVisible()) {
      ADD_FAILURE() << "the dialog did not take " << name->text().toStdString();
      dialog.close();
    }
    return true;
  });
}

void WindowFixture::answerNextPrompt(int button) {
  whenModal([button](QWidget& dialog) {
    auto* prompt = qobject_cast<QMessageBox*>(&dialog);
    if (prompt) clickWidget(*prompt->button(static_cast<QMessageBox::StandardButton>(button)));
    return prompt != nullptr;
  });
}

std::vector<double> WindowFixture::output(size_t index) const {
  if (!trace().result()) throw std::runtime_error(trace().failure() ? trace().failure()->error.what() : "no result");
  return trace().result()->outputs.at(index).values->load().toValues();
}

}  // namespace hookscope::ui
