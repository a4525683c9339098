#include "ui/shell/launch.h"

#include <QApplication>
#include <QEventLoop>
#include <QLoggingCategory>
#include <QRegularExpression>
#include <QScreen>
#include <QSettings>
#include <QThreadPool>
#include <algorithm>

#include "core/live/discovery.h"
#include "core/session/fingerprint.h"
#include "ui/models/job_text.h"
#include "ui/models/notices.h"
#include "ui/shell/main_window.h"
#include "ui/shell/status_bar.h"
#include "ui/theme/theme.h"
#include "ui/tutorials/page.h"

namespace hookscope::ui {
namespace {

constexpr QSize kFirstSize(1600, 1000);

/// Panels post their background results back, and may then start more work or a short animation.
void waitUntilSettled(const Workspace& workspace) {
  constexpr int kQuietTicks = 12;
  QEventLoop loop;
  QTimer tick;
  int quiet = 0;
  QObject::connect(&tick, &QTimer::timeout, &loop, [&] {
    quiet = workspace.isSettled() && QThreadPool::globalInstance()->activeThreadCount() == 0 ? quiet + 1 : 0;
    if (quiet == kQuietTicks) loop.quit();
  });
  tick.start(20);
  loop.exec();
}

/// Null if the program has an application already.
std::unique_ptr<QApplication> startOffScreen(int& argc, char** argv) {
  std::unique_ptr<QApplication> application;
  if (!QApplication::instance()) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
    QLoggingCategory::setFilterRules("default.warning=false");  // Of all that a missing screen cannot do.
    application = std::make_unique<QApplication>(argc, argv);
  }
  applyTheme(*qApp);
  return application;
}

std::string summaryOf(Workspace& workspace) {
  if (const auto& job = workspace.view().job()) {
    QStringList parts{titleOf(job->info), describe(*job), firstFaultOf(*job)};
    parts.removeAll(QString());
    return parts.join(" · ").remove(QRegularExpression("[[:cntrl:]]")).toStdString();
  }
  const Trace& trace = *workspace.view().trace();
  QStringList parts{toQt(workspace.session().model.filename().string()),
                    formatCount(std::ssize(workspace.session().hooks), "hook")};
  if (fingerprintsDiffer(workspace.session().fingerprint, workspace.fingerprint())) {
    parts << "the model has changed since the session was saved";
  }
  if (trace.result()) parts << describe(*trace.result());
  if (workspace.agreement()) parts << describe(*workspace.agreement());
  return parts.join(" · ").toStdString();
}

}  // namespace

int runWindow(int& argc, char** argv, const Path& file) {
  QApplication application(argc, argv);
  QApplication::setOrganizationName("hookscope");
  QApplication::setApplicationName("hookscope");
  QApplication::setApplicationVersion(HOOKSCOPE_VERSION);
  QApplication::setDesktopFileName("hookscope");  // By which Wayland finds the icon.
  applyTheme(application);
  QSettings settings;
  Workspace workspace;
  // A model is read while the window is built. A job can be refused at once, which the window must hear of.
  const bool isReadEarly = !file.empty() && !live::isJobPath(file);
  if (isReadEarly) workspace.open(file);
  // Qt styles a widget anew each time that it or one around it gets a parent, so the style sheet comes last. It may
  // be taken away only while there is no widget, or Qt keeps pointers to dead ones.
  const QString styleSheet = application.styleSheet();
  application.setStyleSheet({});
  MainWindow window(workspace, &settings);
  if (application.styleSheet().isEmpty()) application.setStyleSheet(styleSheet);  // Else a saved theme has set it.
  if (!window.testAttribute(Qt::WA_Resized)) {
    const QSize room = window.screen()->availableSize();
    window.resize(kFirstSize.boundedTo(room));
    // The frame comes on top of that, and would push the status bar off a small screen.
    if (window.size() != kFirstSize) window.setWindowState(Qt::WindowMaximized);
  }
  window.show();
  if (file.empty()) {
    window.openExample();
  } else if (!isReadEarly) {
    workspace.open(file);
  }
  return QApplication::exec();
}

std::string saveScreenshot(int& argc, char** argv, const Path& session, const Path& png, int width, int height) {
  const auto application = startOffScreen(argc, argv);
  Workspace workspace;
  workspace.setIgnoresBreakpoints(true);
  std::optional<Error> refusal;
  QObject::connect(&workspace, &Workspace::openFailed,
                   [&](const Path& /*file*/, const Error& cause) { refusal = cause; });
  MainWindow window(workspace, nullptr);
  window.resize(width, height);
  window.show();
  workspace.open(session);
  waitUntilSettled(workspace);
  if (refusal) throw Error(*refusal);

  writeFileAtomically(png, pictureOf(window));
  // The picture shows how far a failed run came, so it is kept.
  if (const FailureEvent* failure = workspace.view().trace()->failure()) throw Error(failure->error);
  if (const auto& job = workspace.view().job(); job && job->failure) throw Error(*job->failure);
  return summaryOf(workspace);
}

Path saveTutorial(int& argc, char** argv, const Path& tutorial, const Path& folder) {
  const auto application = startOffScreen(argc, argv);
  return writePage(readTutorial(tutorial), folder);
}

Path bundledExample() { return bundledFile("examples/tiny-transformer.hooks.toml"); }

}  // namespace hookscope::ui
