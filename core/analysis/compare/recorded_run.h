#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/engine/control.h"
#include "core/session/session.h"
#include "core/trace/events.h"

namespace hookscope::compare {

/// An input, or one tensor that a call of a module or op gave out, as the run's hooks left it.
struct SeenTensor {
  SiteId site = kNoSite;
  int call = 0;
  int turn = 0;   ///< As `call`, but counted from the start of the training step that was recorded.
  int index = 0;  ///< Among the call's flattened outputs.
  TensorRecord value;
  std::optional<TensorRecord> gradient;
  /// The tensors that it was computed from, and those computed from it, as positions in the run.
  std::vector<int> sources;
  std::vector<int> readers;
  /// The op's own result if a module only hands that on; else its own position.
  int origin = 0;
  const Node* node = nullptr;  ///< The op that computed its origin.
};

/// A hook with an edit, at one of the sites where it ran.
struct Edit {
  SiteId site = kNoSite;
  HookSpec hook;
};

/// Every tensor of one run and how they depend on each other; of a training run, those of the last step.
/// What does not fit in memory lies in a temporary file.
struct RecordedRun {
  std::shared_ptr<const Model> model;
  std::vector<SeenTensor> tensors;  ///< In running order.
  std::vector<NamedRecord> keptGradients;
  std::vector<Edit> edits;
  bool hasLoss = false;
  double lossScale = 1;  ///< By which the gradients in `tensors` are multiplied.
  bool isTraining = false;

  const Site& siteOf(int tensor) const { return model->sites()[tensors[tensor].site]; }
};

/// Lets another thread end a series of runs.
class Cancellation {
 public:
  void cancel() {
    isCancelled_ = true;
    control_->cancel();
  }
  bool isCancelled() const { return isCancelled_; }
  const std::shared_ptr<RunControl>& control() const { return control_; }

 private:
  std::atomic<bool> isCancelled_{false};
  std::shared_ptr<RunControl> control_ = std::make_shared<RunControl>();
};

/// A run that fails or is cancelled is an Error.
RecordedRun recordRun(const std::shared_ptr<const Model>& model, const Session& session,
                      const Cancellation& cancellation = {});

}  // namespace hookscope::compare
