#pragma once

#include <optional>
#include <string>

#include "core/formats/onnx/proto.h"

/// The inverse of parseModel(): fill in the structs of proto.h, or edit parsed ones, and write them.
namespace hookscope::onnx {

/// ONNX's code for an element type, as `Cast` takes it.
int64_t codeOf(DType dtype);

TensorProto tensorOf(std::string name, const Tensor& tensor);
/// A graph's input or output with this tensor's dtype and shape.
ValueProto valueLike(std::string name, const Tensor& tensor);

Attribute intAttribute(std::string name, int64_t value);
Attribute floatAttribute(std::string name, double value);
Attribute textAttribute(std::string name, std::string value);
Attribute intsAttribute(std::string name, const Ints& values);

/// The whole file. What a parsed message had beyond its struct's fields is kept, so its file must still be mapped.
/// Functions are not written: inline them with makeExplicit().
std::string encodeModel(const ModelProto& model);

/// Replaces the file whole or not at all. If the model came with external data, or is too large for one file, its
/// weights go to `FILE.data`, whose path is returned.
std::optional<Path> saveModel(const ModelProto& model, const Path& file);

}  // namespace hookscope::onnx
