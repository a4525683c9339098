#pragma once

#include <QCoreApplication>
#include <QThreadPool>
#include <atomic>
#include <exception>
#include <functional>
#include <memory>

namespace hookscope::ui {

/// Work on the global thread pool, of which only the newest counts. Nothing is delivered once this is gone.
class LatestJob {
 public:
  using Delivery = std::function<void()>;

  explicit LatestJob(std::function<void(const QString&)> failed) : failed_(std::move(failed)) {}
  LatestJob(const LatestJob&) = delete;
  LatestJob& operator=(const LatestJob&) = delete;
  ~LatestJob() { cancel(); }

  /// `work` touches only what it owns, and returns what the UI thread then runs.
  void start(std::function<Delivery()> work) {
    QThreadPool::globalInstance()->start([newest = newest_, id = ++*newest_, work = std::move(work), failed = failed_] {
      if (*newest != id) return;
      Delivery deliver;
      try {
        deliver = work();
      } catch (const std::exception& error) {
        deliver = [failed, text = QString::fromUtf8(error.what())] { failed(text); };
      }
      const auto deliverIfNewest = [newest, id, deliver] {
        if (*newest == id) deliver();
      };
      if (*newest == id) QMetaObject::invokeMethod(qApp, deliverIfNewest, Qt::QueuedConnection);
    });
  }
  void cancel() { ++*newest_; }

 private:
  std::function<void(const QString&)> failed_;
  std::shared_ptr<std::atomic<uint64_t>> newest_ = std::make_shared<std::atomic<uint64_t>>(0);
};

}  // namespace hookscope::ui
