#pragma once

#include "core/graph/graph.h"
#include "core/trace/events.h"

namespace hookscope {

/// A plain or composite op has computed; its forward hooks have not run yet.
struct OpComputed {
  Place place;  ///< Its site is kNoSite for a node that a reader added.
  NodeId node;
  /// As the pre hooks left them, and as the kernel got them after any casts.
  const Object& args;
  const Object& kwargs;
  const Object& castArgs;
  const Object& castKwargs;
  const Arguments& arguments;
  /// Rounded, with what that destroyed. Some may be undefined.
  const Tensors& results;
  CastLoss rounding;
};

/// One step of the backward pass, from a slot of the tape (see Tensor::slot) to one of its inputs.
struct GradientHanded {
  Place place;  ///< The call that made `from`. Its site is kNoSite in the loss.
  uint32_t from;
  uint32_t to;
  const Tensor& arrived;  ///< The whole gradient of `from`.
  const Tensor& handed;   ///< Not yet rounded, nor summed down to the input's shape.
  const Tensor& total;    ///< The gradient of `to` so far, rounded, with this part.
};

/// Sees a run's tensors on its thread, at no cost in statistics or memory. A Tensor may be kept by copying it.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  /// A module or an op has returned, and its forward hooks have run.
  virtual void returned(const Place&, const Object& /*args*/, const Object& /*kwargs*/, const Object& /*output*/) {}
  virtual void computed(const OpComputed&) {}
  virtual void handedBack(const GradientHanded&) {}
};

}  // namespace hookscope
