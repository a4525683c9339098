#pragma once

#include "core/engine/recorder.h"

namespace hookscope::engine {

/// Tells a watcher of each further hundredth of a pass.
class Progress {
 public:
  Progress(Recorder& recorder, Phase phase, size_t total) : recorder_(recorder), phase_(phase), total_(total) {}

  void reach(size_t done) {
    if (!recorder_.isWatched() || done < next_) return;
    next_ = done + total_ / 100 + 1;
    recorder_.sendOnce(ProgressEvent{phase_, static_cast<double>(done) / static_cast<double>(total_)});
  }

 private:
  Recorder& recorder_;
  Phase phase_;
  size_t total_;
  size_t next_ = 0;
};

}  // namespace hookscope::engine
