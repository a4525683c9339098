#pragma once

#include "core/amp/plan.h"
#include "core/engine/frame.h"
#include "core/engine/history.h"
#include "core/engine/recorder.h"

namespace hookscope::engine {

/// Carries out a precision plan: casts each op's inputs, rounds its results, and keeps the ledger.
class Caster {
 public:
  Caster(const Graph& graph, const PrecisionPlan& plan, Recorder& recorder, History& history)
      : graph_(graph), plan_(plan), recorder_(recorder), history_(history) {}

  /// Gives the arguments the values that the model's source has for them in this precision.
  void respell(NodeId id, Object& args, Object& kwargs) const;
  void castInputs(NodeId id, const Place& place, Object& args, Object& kwargs);
  /// Rounds the results to their dtypes. Storage from `firstSerial` on was made by the node, and is rounded in place.
  CastLoss finishResults(NodeId id, const Place& place, const Object& args, uint64_t firstSerial, Tensors& results);

  /// One conversion, on the tape but not in the ledger. What it destroys is added to `loss`.
  Tensor cast(const Tensor& tensor, DType dtype, CastLoss& loss);
  /// A parameter or input as the halved model has it. Ops get it unrounded, since an overridden one must.
  Tensor asStored(ValueId value, const Tensor& tensor);
  /// The dtype that a leaf's gradient is summed in.
  DType gradientDTypeOf(ValueId value, const Tensor& tensor) const {
    return plan_.storedAs[value].value_or(tensor.dtype());
  }

 private:
  void decorate(Object& object, const Operand& source, const Place& place);
  void castEach(Object& object, const Operand* source, const NodePrecision& precision, DType dtype, const Place& place);
  void enter(const Tensor& from, const Tensor& to, const Place& place, const std::string& value,
             const std::string& reason, CastLoss loss);

  const Graph& graph_;
  const PrecisionPlan& plan_;
  Recorder& recorder_;
  History& history_;
};

}  // namespace hookscope::engine
