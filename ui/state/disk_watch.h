#pragma once

#include <QFileSystemWatcher>
#include <QTimer>
#include <functional>
#include <string>
#include <vector>

#include "core/base/files.h"

namespace hookscope::ui {

/// Tells when files have changed and the writing seems to be over, however they were written: in place, by a rename,
/// or removed and made again.
class DiskWatch {
 public:
  explicit DiskWatch(std::function<void()> changed);

  /// In place of the earlier ones. Changes count from now.
  void watch(std::vector<Path> files);

 private:
  void look();
  void listen();

  std::vector<Path> files_;
  std::string stamp_;
  QFileSystemWatcher watcher_;
  QTimer quiet_;
};

}  // namespace hookscope::ui
