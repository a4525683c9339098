#pragma once

#include <gmock/gmock.h>

#include <QSettings>
#include <QTemporaryDir>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ui/shell/main_window.h"

namespace hookscope::ui {

/// The real window on a copy of the example model, and what a user can do to it with mouse and keyboard.
class WindowFixture : public testing::Test {
 protected:
  WindowFixture();
  ~WindowFixture() override;

  /// As after quitting and starting the program again.
  void restart();
  Path pathOf(const std::string& name) const { return Path(folder_.path().toStdString()) / name; }
  /// A session on the example model.
  Path writeSession(const std::string& body, const std::string& name = "test.hooks.toml") const;
  /// Drops the file on the window, and waits until its run has ended or paused.
  void drop(const Path& file);
  void settle();
  static void waitFor(const std::function<bool()>& condition);

  template <class Widget>
  Widget& find(const QString& name, const QObject* within = nullptr) const {
    auto* found = (within ? within : window.get())->findChild<Widget*>(name);
    if (!found) throw std::runtime_error("the window has no " + name.toStdString());
    return *found;
  }
  std::string textOf(const QString& name, const QObject* within = nullptr) const;

  void press(const QKeySequence& keys);
  void click(const QString& name);
  void clickTab(const QString& title);
  /// Replaces the field's text.
  void type(const QString& name, const QString& text, const QObject* within = nullptr);
  void pick(const QString& box, const QString& choice, const QObject* within = nullptr);
  /// Searches the tree for a module, and selects it.
  void select(const QString& site);
  /// Right-clicks it in the tree, then clicks the item, which may be in the submenu whose title holds `family`.
  void attach(const QString& site, const QString& item, const QString& family = {});
  /// Answers the next file dialog, or the next message box, when it comes.
  void typeIntoNextDialog(const Path& file);
  void answerNextPrompt(int button);

  const Trace& trace() const { return *workspace->view().trace(); }
  const std::vector<HookSpec>& hooks() const { return workspace->session().hooks; }
  std::string selected() const { return trace().sites()[workspace->view().selection().site].label(); }
  std::vector<double> output(size_t index) const;

  std::unique_ptr<Workspace> workspace;
  std::unique_ptr<MainWindow> window;

 private:
  void whenModal(std::function<bool(QWidget&)> answer);

  QTemporaryDir folder_;
  QSettings settings_{folder_.filePath("settings.ini"), QSettings::IniFormat};
};

/// What the example answers on its own inputs: each row's digits in order.
inline const std::vector<double> kSortedDigits{1, 1, 2, 3, 4, 5, 6, 9, 1, 2, 2, 4, 5, 7, 8, 8};

}  // namespace hookscope::ui
