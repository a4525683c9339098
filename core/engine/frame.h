#pragma once

#include <memory>

#include "core/graph/graph.h"
#include "core/hooks/registry.h"
#include "core/trace/events.h"

namespace hookscope::engine {

/// When in a call hooks and the user see it, which says what they can edit.
enum class Moment : uint8_t { Before, After, Gradient };

/// One call of a module or op, or one named tensor, while hooks and the user look at it.
struct Frame {
  Place place;
  /// How many calls are open around it.
  int depth = 0;
  /// Null unless the site is a module.
  const ModuleCall* call = nullptr;
  /// True where the graph binds each argument to a value of its own, so that an edit must keep their structure.
  bool hasFixedArguments = false;
  std::shared_ptr<const SiteHooks> hooks;
  Object args = Object::list();
  Object kwargs = Object::dict();
  /// At Moment::Gradient, the gradient.
  Object output;
  /// How many of its forward hooks have begun.
  size_t forwardHooksBegun = 0;
  /// The run's time in kernels when it began.
  double secondsAtStart = 0;
};

/// Runs `statements` with the frame's names added to `scope`, and takes back what they assigned.
/// An edit that the graph cannot honour fails, and leaves the frame as it was.
void applyEdit(const Expression& statements, Scope scope, Moment moment, Frame& frame);

/// `scope` with what is visible at this moment.
Scope withFrame(Scope scope, const Frame& frame, Moment moment, bool withKwargs);

}  // namespace hookscope::engine
