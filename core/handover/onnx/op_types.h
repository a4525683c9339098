#pragma once

#include <optional>

#include "core/formats/onnx/proto.h"

/// What ONNX's schemas say of the element types of an op.
namespace hookscope::onnx {

/// Whether the op, in its opset, may have all its float inputs in this dtype.
bool accepts(const NodeProto& node, DType dtype);
/// An input whose type is not bound to the others', such as the scales of a Resize.
bool isSetting(const NodeProto& node, size_t input);
/// The type of an output that does not follow an input's.
std::optional<DType> fixedTypeOf(const NodeProto& node, size_t output);
/// The input whose type the other outputs have. Empty if that is not known, or if they are no tensors.
std::optional<size_t> leadingInputOf(const NodeProto& node);
/// True for `names` such as `"Shape Size"`, in the default domain.
bool isOneOf(const NodeProto& node, std::string_view names);

}  // namespace hookscope::onnx
