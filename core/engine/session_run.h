#pragma once

#include <map>
#include <memory>

#include "core/engine/backward.h"
#include "core/engine/engine.h"
#include "core/engine/reuse.h"

namespace hookscope::engine {

/// One session from its first op to its result: a forward pass, a backward pass if it has a loss, and both again
/// for each step if it trains or generates.
class SessionRun {
 public:
  SessionRun(Run& run, const Session& session, const RunOptions& options)
      : run_(run), session_(session), options_(options) {}

  /// `reuse` may be null.
  ResultEvent run(const std::shared_ptr<const Setup>& setup, Reuse* reuse);

 private:
  void train();
  void generate();
  void beginStep(int step);
  void forward(const std::shared_ptr<const Setup>& setup, Reuse* reuse);
  /// Leaves the unscaled gradients in `gradients_`.
  void backward(double lossScale);
  Seed seedFromLoss(double lossScale);
  Scope scopeWith(const Tensors& outputs) const;
  Tensor valueAt(SiteId site) const;
  void keepGradients();
  void checkExpectations();
  void warn();

  Run& run_;
  const Session& session_;
  const RunOptions& options_;
  Tensors outputs_;
  std::map<SiteId, Tensor> gradients_;
  ResultEvent result_;
};

}  // namespace hookscope::engine
