#include "ui/shell/waiting.h"

#include <QApplication>
#include <QEventLoop>
#include <QProgressDialog>
#include <QScopeGuard>
#include <QTimer>
#include <future>

#include "core/session/bundle_file.h"
#include "core/session/session_source.h"

namespace hookscope::ui {
namespace {

constexpr int kUnnoticedMilliseconds = 300;

}  // namespace

void waitFor(const QString& activity, const std::function<void()>& work) {
  QProgressDialog dialog(activity, {}, 0, 0, QApplication::activeWindow());
  dialog.setWindowTitle("Hookscope");
  QTimer::singleShot(kUnnoticedMilliseconds, &dialog, &QWidget::show);

  QEventLoop painting;
  std::future<void> outcome = std::async(std::launch::async, [&] {
    const auto waking = qScopeGuard([&] { QMetaObject::invokeMethod(&painting, "quit", Qt::QueuedConnection); });
    work();
  });
  painting.exec(QEventLoop::ExcludeUserInputEvents);
  outcome.get();
}

void copyBundledFiles(const Session& session, const Path& target) {
  if (!bundleOf(session)) return;
  waitFor(QObject::tr("Copying the bundle's files beside the session…"),
          [session, target] { bundleOf(session)->copyOut(session, target); });
}

}  // namespace hookscope::ui
