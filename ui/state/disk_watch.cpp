#include "ui/state/disk_watch.h"

#include <sys/stat.h>

#include <QFileInfo>
#include <algorithm>
#include <utility>

namespace hookscope::ui {
namespace {

constexpr int kQuietMilliseconds = 500;

std::string stampOf(const std::vector<Path>& files) {
  std::string stamp;
  for (const Path& file : files) {
    struct stat facts{};
    ::stat(file.c_str(), &facts);
    stamp += fmt::format("{} {} {}.{}\n", facts.st_ino, facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
  }
  return stamp;
}

}  // namespace

DiskWatch::DiskWatch(std::function<void()> changed) {
  quiet_.setSingleShot(true);
  quiet_.setInterval(kQuietMilliseconds);
  QObject::connect(&watcher_, &QFileSystemWatcher::fileChanged, &quiet_, [this] { look(); });
  QObject::connect(&watcher_, &QFileSystemWatcher::directoryChanged, &quiet_, [this] { look(); });
  QObject::connect(&quiet_, &QTimer::timeout, &quiet_, [this, changed = std::move(changed)] {
    look();
    const auto isThere = [](const Path& file) { return QFileInfo::exists(QString::fromStdString(file.string())); };
    if (!quiet_.isActive() && std::ranges::all_of(files_, isThere)) changed();
  });
}

void DiskWatch::watch(std::vector<Path> files) {
  quiet_.stop();
  files_ = std::move(files);
  stamp_ = stampOf(files_);
  listen();
}

void DiskWatch::look() {
  const std::string now = stampOf(files_);
  if (std::exchange(stamp_, now) == now) return;
  listen();
  quiet_.start();
}

/// A watch ends with the file that it was set on, so the folders are watched too, and all are set afresh.
void DiskWatch::listen() {
  if (const QStringList old = watcher_.files() + watcher_.directories(); !old.isEmpty()) watcher_.removePaths(old);
  QStringList paths;
  for (const Path& file : files_) {
    const QFileInfo info(QString::fromStdString(file.string()));
    paths << info.absolutePath();
    if (info.exists()) paths << info.absoluteFilePath() << info.canonicalPath();
  }
  paths.removeDuplicates();
  if (!paths.isEmpty()) watcher_.addPaths(paths);
}

}  // namespace hookscope::ui
