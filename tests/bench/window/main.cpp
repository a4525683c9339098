// Times the real window off screen, and prints one JSON object. tests/bench/speed/window_rows.py makes the inputs.
//
//     window_bench launch|load|browse|rerun|steps THREADS FILE

#include <fmt/format.h>

#include <QApplication>
#include <QJsonDocument>
#include <QLineEdit>
#include <QTest>
#include <QTimer>
#include <algorithm>
#include <cstdlib>

#include "core/base/threads.h"
#include "core/live/snapshot.h"
#include "tests/bench/window/driver.h"
#include "ui/panels/steps_panel.h"
#include "ui/shell/launch.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/graph_view.h"

namespace hookscope::ui {
namespace {

void print(const QJsonObject& result) {
  fmt::print("{}\n", QJsonDocument(result).toJson(QJsonDocument::Compact).toStdString());
  std::fflush(stdout);
}

/// Inside the application's own start-up.
void exitWhenBrowsable() {
  auto* poll = new QTimer(qApp);
  QObject::connect(poll, &QTimer::timeout, [] {
    if (const QWidget* window = QApplication::activeWindow(); window && isBrowsable(*window)) {
      QCoreApplication::sendPostedEvents();  // The repaint.
      print({{"painted_at", nowMilliseconds()}});
      std::_Exit(0);
    }
  });
  poll->start(4);
}

/// The window runs a model as soon as it is open, so that run is cancelled before its first op.
double openWithoutRun(Driver& driver, const Path& file) {
  RunController& runs = driver.workspace().runs();
  const QObject scope;
  QObject::connect(&runs, &RunController::stateChanged, &scope, [&] { runs.cancel(); });
  driver.begin("open");
  const double milliseconds = driver.open(file);
  driver.settle();
  return milliseconds;
}

QJsonObject load(Driver& driver, const Path& file) { return {{"load", openWithoutRun(driver, file)}}; }

/// Selects ops all over the model by their names, which makes the tree, the graph and the inspector go there.
double selectFrame(Driver& driver) {
  constexpr size_t kPlaces = 7;
  const Graph& graph = driver.workspace().model()->graph;
  auto& search = driver.find<QLineEdit>("treeSearch");
  std::vector<double> frames;
  for (size_t place = 0; place < kPlaces; ++place) {
    const SiteId site = graph.nodes[graph.nodes.size() * (2 * place + 1) / (2 * kPlaces)].site;
    driver.frameOf([&] { search.setText(toQt((*graph.sites)[site].label())); });
    frames.push_back(driver.frameOf([&] { QTest::keyClick(&search, Qt::Key_Return); }));
    if (driver.workspace().view().selection().site != site) fail("Enter did not select the op");
    driver.frameOf([&] { QTest::keyClick(&search, Qt::Key_Escape); });
  }
  return medianOf(frames);
}

/// Each key of words that match a good part of the model.
double searchFrame(Driver& driver) {
  auto& search = driver.find<QLineEdit>("treeSearch");
  std::vector<double> frames;
  for (const std::string word : {"relu", "tanh", "add"}) {
    for (const char key : word) frames.push_back(driver.frameOf([&] { QTest::keyClick(&search, key); }));
    frames.push_back(driver.frameOf([&] { QTest::keyClick(&search, Qt::Key_Escape); }));
  }
  return medianOf(frames);
}

double panFrame(Driver& driver, GraphView& graph) {
  const QPoint centre = graph.rect().center();
  std::vector<double> frames;
  driver.frameOf([&] { QTest::mousePress(&graph, Qt::LeftButton, {}, centre); });
  for (const int shift : {15, 30, 45, 60, 45, 30, 15, -15, -30, -45, -60, -45, -30, -15, 0}) {
    frames.push_back(driver.frameOf([&] { QTest::mouseMove(&graph, centre + QPoint(shift, 2 * shift)); }));
  }
  driver.frameOf([&] { QTest::mouseRelease(&graph, Qt::LeftButton, {}, centre); });
  return medianOf(frames);
}

QJsonObject framesOf(Driver& driver) {
  auto& graph = driver.find<GraphView>();
  QJsonObject frames;
  driver.begin("search");
  frames["search"] = searchFrame(driver);
  driver.begin("select");
  frames["select"] = selectFrame(driver);
  driver.begin("pan");
  frames["pan"] = panFrame(driver, graph);
  driver.begin("zoom");
  frames["zoom"] = driver.zoomFrame(graph, -8);
  return frames;
}

QJsonObject browse(Driver& driver, const Path& file) {
  QJsonObject result = load(driver, file);
  result["before"] = framesOf(driver);
  for (const char* activity : {"run", "run again"}) {
    driver.begin(activity);
    driver.press(Qt::Key_F5);
    driver.settle();
    if (!driver.workspace().view().trace()->result()) fail("the model did not run");
  }
  result["after"] = framesOf(driver);
  for (const QString panel : {"gradient", "dtype", "cast", "weights", "range"}) {
    driver.begin(panel + " panel");
    driver.showPanel(panel);
  }
  driver.begin("open another");
  driver.open(bundledExample());
  driver.settle();
  return result;
}

/// The session has two hooks that edit: one before all the work, and one where the edit is to be timed.
QJsonObject rerun(Driver& driver, const Path& file) {
  constexpr int kRounds = 5;
  Workspace& workspace = driver.workspace();
  driver.begin("open");
  driver.open(file);
  driver.settle();
  driver.begin("run again");
  const QObject scope;
  double endedAt = 0;
  QObject::connect(&workspace.runs(), &RunController::finished, &scope, [&] { endedAt = nowMilliseconds(); });
  QJsonObject result;
  for (int round = 1; round <= kRounds; ++round) {
    for (const HookSpec& hook : std::vector(workspace.session().hooks)) {
      const std::string edit = fmt::format("{} + {}", hook.edit, round);
      driver.frameOf(
          [&] { workspace.document().editHook(hook.id, "Edit", [&](HookSpec& spec) { spec.edit = edit; }); });
      // F5 skips the wait for the next key.
      const double start = nowMilliseconds();
      driver.press(Qt::Key_F5);
      driver.settle();
      const QString name = toQt(hook.name);
      result[name] = std::min(result[name].toDouble(INFINITY), endedAt - start);
      result[name + "_reused"] = static_cast<qint64>(workspace.view().trace()->result()->opsReused);
    }
  }
  return result;
}

/// A job or a training, followed to its end with the loss on show.
QJsonObject steps(Driver& driver, const Path& file) {
  const ViewState& view = driver.workspace().view();
  driver.begin("open");
  driver.open(file);
  driver.begin("steps");
  if (!view.isJob()) {
    driver.waitFor([&] { return !view.trace()->steps().empty() || view.trace()->failure(); });
    driver.showPanel("steps");
  }
  driver.waitFor([&] { return !view.isJob() || !view.job()->isLive(); });
  driver.settle();

  const QList<StepsPanel*> panels = QApplication::activeWindow()->findChildren<StepsPanel*>();
  const auto shown = std::ranges::find_if(panels, &QWidget::isVisible);
  if (shown == panels.end()) fail("no plot of the steps is on show");
  Chart& chart = (*shown)->chart();
  const QList<QPointF> drawn = thinned(chart.data().series.at(0).points, chart.visibleX());
  const double peakStep = std::ranges::max(drawn, {}, &QPointF::y).x();
  driver.begin("zoom");
  return {{"frame", driver.zoomFrame(chart, 4)}, {"peak_step", peakStep}, {"last_step", drawn.back().x()}};
}

int measure(int argc, char** argv) {
  const std::map<std::string, QJsonObject (*)(Driver&, const Path&)> modes{
      {"load", load}, {"browse", browse}, {"rerun", rerun}, {"steps", steps}};
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() != 3 || (arguments[0] != "launch" && !modes.contains(arguments[0]))) {
    fail("usage: window_bench launch|load|browse|rerun|steps THREADS FILE");
  }
  qputenv("QT_QPA_PLATFORM", "offscreen");
  setThreadCount(std::stoi(arguments[1]));
  if (arguments[0] == "launch") {
    qAddPreRoutine(exitWhenBrowsable);
    return runWindow(argc, argv, arguments[2]);
  }
  QApplication application(argc, argv);
  applyTheme(application);
  Driver driver;
  QJsonObject result = modes.at(arguments[0])(driver, arguments[2]);
  result["window"] = driver.summary();
  print(result);
  return 0;
}

}  // namespace
}  // namespace hookscope::ui

int main(int argc, char** argv) {
  try {
    return hookscope::ui::measure(argc, argv);
  } catch (const std::exception& problem) {
    fmt::print(stderr, "{}\n", problem.what());
    return 1;
  }
}
