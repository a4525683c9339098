#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/engine/control.h"
#include "core/engine/observer.h"
#include "core/graph/model.h"
#include "core/session/session.h"
#include "core/trace/trace.h"

namespace hookscope {

struct RunOptions {
  /// Sends an event for every module, op and gradient, with values while there is room: what the window shows.
  bool watch = false;
  /// Starts at the first op that can differ from this engine's last run, and leaves checkpoints for the next.
  bool reuse = false;
  /// Without one, a `pause_if` that holds is reported and the run goes on.
  std::shared_ptr<RunControl> control;
  /// Stops where the backward pass begins.
  bool pauseAtBackward = false;
  /// By output, undefined for some. If given, the backward pass starts from these and not from the loss.
  Tensors cotangents;
  /// Sees the tensors of all that runs, which leaves out what is reused. It must outlive the run.
  RunObserver* observer = nullptr;
  /// Gives captures a histogram by exponent, though not by value, even if the run is not watched.
  bool countsExponents = false;
};

/// Runs sessions on one model, on the calling thread, one at a time.
class Engine {
 public:
  explicit Engine(std::shared_ptr<const Model> model);
  ~Engine();

  /// Throws nothing: bad input ends the events with a FailureEvent.
  void run(const Session& session, const RunOptions& options, const EventSink& sink);
  Trace run(const Session& session, const RunOptions& options = {});

  struct Memory;

 private:
  std::shared_ptr<const Model> model_;
  std::unique_ptr<Memory> memory_;
};

/// Fails if the session cannot start on this model. It reads the input files, so the UI thread does not call it.
void checkSession(const Model& model, const Session& session);
/// Checks the text of a loss or an expectation; the Error has the span.
void checkOutputExpression(const Graph& graph, const std::string& text);

}  // namespace hookscope
