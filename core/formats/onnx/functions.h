#pragma once

#include "core/formats/onnx/proto.h"

namespace hookscope::onnx {

/// Replaces each call of a function by its body, and gives every node a name and its opset.
void inlineFunctions(ModelProto& model);

}  // namespace hookscope::onnx
