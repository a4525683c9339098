#pragma once

#include <set>
#include <string>

#include "core/amp/plan.h"
#include "core/formats/onnx/proto.h"
#include "core/handover/onnx/constant_edits.h"

namespace hookscope::onnx {

/// Spells out the plan's casts, and the edits, in `proto`: the file of `graph`, after makeExplicit(). With `emulates`,
/// each 16-bit op computes in float32 between casts. Returns the types of the ops that had to, since ONNX has no 16-bit
/// form of them.
std::set<std::string> insertCasts(ModelProto& proto, const Graph& graph, const PrecisionPlan& plan,
                                  const ConstantEdits& edits, bool emulates);

}  // namespace hookscope::onnx
