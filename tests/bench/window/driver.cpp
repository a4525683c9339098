#include "tests/bench/window/driver.h"

#include <QAction>
#include <QApplication>
#include <QTest>
#include <QThread>
#include <QTreeView>
#include <QWheelEvent>
#include <algorithm>
#include <ctime>
#include <fstream>

#include "ui/widgets/graph_view.h"

namespace hookscope::ui {
namespace {

constexpr double kPatienceMilliseconds = 600'000;

double millisecondsOf(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_nsec) / 1e6;
}

/// Not from getrusage(), whose peak starts at that of the process that spawned this one.
double peakMegabytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes / 1024;
}

bool isPoolIdle() { return QThreadPool::globalInstance()->activeThreadCount() == 0; }

}  // namespace

double nowMilliseconds() { return millisecondsOf(CLOCK_MONOTONIC); }

double medianOf(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

bool isBrowsable(const QWidget& window) {
  const auto* graph = window.findChild<GraphView*>();
  const auto* tree = window.findChild<QTreeView*>("modelTree");
  return graph && graph->isVisible() && !graph->diagram().boxes.empty() && tree->model()->rowCount() > 0;
}

Driver::Driver() {
  QObject::connect(&workspace_, &Workspace::openFailed,
                   [](const Path& /*file*/, const Error& cause) { qFatal("%s", cause.what()); });
  window_.resize(1600, 1000);
  window_.show();
  if (!QTest::qWaitForWindowActive(&window_)) fail("the window did not open");
}

void Driver::act(const Action& input) {
  // On a busy machine the wall clock tells of other processes.
  static const clockid_t stallClock =
      qEnvironmentVariableIsSet("STALLS_BY_CPU") ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
  const double start = millisecondsOf(stallClock);
  const double busyBefore = millisecondsOf(CLOCK_THREAD_CPUTIME_ID);
  input();
  busyMilliseconds_ += millisecondsOf(CLOCK_THREAD_CPUTIME_ID) - busyBefore;
  stalls_[activity_] = std::max(stalls_[activity_], millisecondsOf(stallClock) - start);
}

void Driver::waitFor(const std::function<bool()>& condition) {
  const double deadline = nowMilliseconds() + kPatienceMilliseconds;
  while (!condition()) {
    if (nowMilliseconds() > deadline) fail("{} did not end", activity_.toStdString());
    QThread::usleep(500);
    act([] { QCoreApplication::processEvents(); });
  }
}

void Driver::drain() {
  // A result from the pool may start more work there, and then a repaint.
  for (int round = 0; round < 5; ++round) {
    while (!isPoolIdle()) QThread::usleep(200);
    act([] { QCoreApplication::processEvents(); });
  }
}

void Driver::settle() {
  constexpr double kLongestDelayOfPanels = 300;
  waitFor([this] { return workspace_.isSettled(); });
  const double end = nowMilliseconds() + kLongestDelayOfPanels;
  waitFor([end] { return nowMilliseconds() > end; });
  drain();
  if (const FailureEvent* failure = workspace_.view().trace()->failure()) throw Error(failure->error);
}

double Driver::open(const Path& file) {
  const double start = nowMilliseconds();
  act([&] { workspace_.open(file); });
  waitFor(
      [this] { return workspace_.fileBeingOpened().empty() && (workspace_.view().isJob() || isBrowsable(window_)); });
  act([] { QCoreApplication::processEvents(); });
  return nowMilliseconds() - start;
}

double Driver::frameOf(const Action& input) {
  const double before = busyMilliseconds_;
  act(input);
  drain();
  return busyMilliseconds_ - before;
}

void Driver::press(const QKeySequence& keys) {
  act([&] { QTest::keySequence(window_.windowHandle(), keys); });
}

void Driver::showPanel(const QString& name) {
  frameOf([&] { find<QAction>("show-" + name + "-panel").trigger(); });
}

double Driver::zoomFrame(QWidget& widget, int notches) {
  const QPoint centre = widget.rect().center();
  std::vector<double> frames;
  for (const int direction : {1, -1}) {
    for (int notch = 0; notch < std::abs(notches); ++notch) {
      const QPoint angle(0, 120 * direction * (notches < 0 ? -1 : 1));
      QWheelEvent wheel(centre, widget.mapToGlobal(centre), {}, angle, {}, {}, Qt::NoScrollPhase, false);
      frames.push_back(frameOf([&] { QApplication::sendEvent(&widget, &wheel); }));
    }
  }
  return medianOf(frames);
}

QJsonObject Driver::summary() const {
  QJsonObject stalls;
  for (const auto& [activity, milliseconds] : stalls_) stalls[activity] = milliseconds;
  return {{"stalls", stalls}, {"peak_mb", peakMegabytes()}};
}

}  // namespace hookscope::ui
