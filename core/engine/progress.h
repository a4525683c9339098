#pragma once

#include "core/engine/run.h"

namespace hookscope::engine {

/// Tells a watcher of each further hundredth of a pass.
class Progress {
 public:
  Progress(const Run& run, Phase phase, size_t total) : run_(run), phase_(phase), total_(total) {}

  void reach(size_t done) {
    if (!run_.recorder.isWatched() || done < next_) return;
    next_ = done + total_ / 100 + 1;
    double fraction = static_cast<double>(done) / static_cast<double>(total_);
    if (run_.setup.steps > 0) {
      fraction =
          (run_.step + (fraction + (phase_ == Phase::Backward ? 1 : 0)) / 2) / static_cast<double>(run_.setup.steps);
    }
    run_.recorder.sendOnce(ProgressEvent{phase_, fraction});
  }

 private:
  const Run& run_;
  Phase phase_;
  size_t total_;
  size_t next_ = 0;
};

}  // namespace hookscope::engine
