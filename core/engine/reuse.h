#pragma once

#include <memory>
#include <set>

#include "core/base/cache.h"
#include "core/engine/forward.h"

namespace hookscope::engine {

/// Lets a run start at the first step that can differ from the run before. It keeps that run's history and
/// checkpoints in the Cache, and starts earlier if they were evicted.
class Reuse {
 public:
  explicit Reuse(const Graph& graph);
  Reuse(const Reuse&) = delete;
  Reuse& operator=(const Reuse&) = delete;
  ~Reuse() { Cache::shared().dropOwner(owner_); }

  /// Brings `run` and `pass` to the latest checkpoint that holds for this set-up, and sends its events again.
  void begin(const std::shared_ptr<const Setup>& setup, Run& run, ForwardPass& pass);
  void beforeStep(size_t step, const Run& run, const ForwardPass& pass);
  /// Also after a forward pass that failed or was cancelled: what it did so far is sound.
  void end(const Run& run, const ForwardPass& pass);

 private:
  size_t firstChangedStep(const Setup& setup) const;

  const Graph& graph_;
  uint64_t owner_ = nextSerial();
  /// Steps of the main region between checkpoints, at least.
  size_t spacing_;
  std::shared_ptr<const Setup> setup_;
  bool wasWatched_ = false;
  std::set<size_t> steps_;
};

}  // namespace hookscope::engine
