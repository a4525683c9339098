#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "core/base/open_file.h"
#include "core/live/job_history.h"

namespace hookscope::live {

/// Follows a running job or a recording on a thread of its own, which does all the reading and decoding.
/// Only the destructor waits for that thread.
class JobLink {
 public:
  /// If `path` cannot be opened, the first snapshot has no model, and its failure says why.
  explicit JobLink(const Path& path, HistoryBudget budget = {});
  ~JobLink();

  /// The newest snapshot, or null if there is none since the last call.
  std::shared_ptr<const JobSnapshot> take();
  void ask(const Query& query);
  void send(std::string command);
  /// The job goes on by itself, and its history can still be asked about.
  void disconnect();

 private:
  class Reader;
  struct Requests {
    Query query;
    std::vector<std::string> commands;
    bool disconnects = false;
  };

  void wake() const;

  std::mutex mutex_;
  Requests requests_;
  std::shared_ptr<const JobSnapshot> newest_;
  OpenFile wakeUp_;
  std::jthread thread_;
};

}  // namespace hookscope::live
