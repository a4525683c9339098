#pragma once

#include <QJsonObject>
#include <functional>
#include <vector>

#include "ui/shell/main_window.h"
#include "ui/state/workspace.h"

namespace hookscope::ui {

/// The monotonic clock, which other processes share.
double nowMilliseconds();
double medianOf(std::vector<double> values);
/// The tree and the graph hold the model.
bool isBrowsable(const QWidget& window);

/// Uses the real window as a user would, and times all that the UI thread does.
class Driver {
 public:
  using Action = std::function<void()>;

  Driver();

  /// Gives the milliseconds until the tree and the graph are painted.
  double open(const Path& file);
  void waitFor(const std::function<bool()>& condition);
  /// Until nothing runs, and every panel has caught up.
  void settle();
  /// Input, as one turn of the event loop.
  void act(const Action& input);
  /// The UI thread's CPU milliseconds for some input and all that follows from it, painting included.
  double frameOf(const Action& input);

  void press(const QKeySequence& keys);
  /// Through the View menu.
  void showPanel(const QString& name);
  /// The median frame of turning the wheel by these notches, and back.
  double zoomFrame(QWidget& widget, int notches);

  template <class Widget>
  Widget& find(const QString& name = {}, const QObject* within = nullptr) const {
    auto* found = (within ? within : &window_)->findChild<Widget*>(name);
    if (!found) fail("the window has no {}", name.toStdString());
    return *found;
  }
  Workspace& workspace() { return workspace_; }

  /// Names what is going on, for the longest stall.
  void begin(const QString& activity) { activity_ = activity; }
  /// The longest turn of the event loop in each activity, and the peak of resident memory.
  QJsonObject summary() const;

 private:
  void drain();

  Workspace workspace_;
  MainWindow window_{workspace_, nullptr};
  QString activity_;
  std::map<QString, double> stalls_;
  double busyMilliseconds_ = 0;
};

}  // namespace hookscope::ui
