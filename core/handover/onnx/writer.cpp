#include "core/handover/onnx/writer.h"

#include <protozero/pbf_writer.hpp>

namespace hookscope::onnx {
namespace {

using Message = protozero::pbf_writer;

void addEntry(Message entry, const std::string& key, const std::string& value) {
  entry.add_string(1, key);
  entry.add_string(2, value);
}

void writeTensor(Message message, const TensorProto& tensor) {
  if (!tensor.foreignType.empty())
    fail("\"{}\" holds {} values, which cannot be written", tensor.name, tensor.foreignType);
  for (const int64_t size : tensor.stored.shape) message.add_int64(1, size);
  message.add_int64(2, codeOf(tensor.stored.dtype));
  message.add_string(8, tensor.name);
  message.add_bytes(9, tensor.stored.bytes.data, tensor.stored.bytes.size);
}

// A nested writer drops a message that stays empty, but an empty shape is a scalar's.
std::string encodeShape(const std::vector<Dimension>& shape) {
  std::string bytes;
  Message message(bytes);
  for (const Dimension& size : shape) {
    Message axis(message, 1);
    if (size.isDynamic()) {
      axis.add_string(2, size.symbol);
    } else {
      axis.add_int64(1, size.size);
    }
  }
  return bytes;
}

void writeValue(Message message, const ValueProto& value) {
  message.add_string(1, value.name);
  if (!value.dtype) return;
  Message type(message, 2);
  Message tensor(type, 1);
  tensor.add_int64(1, codeOf(*value.dtype));
  if (value.shape) tensor.add_message(2, encodeShape(*value.shape));
}

void writeGraph(Message message, const GraphProto& graph, const std::string& name);

/// Gives the attribute type of one such item. That of a list of them is 5 more.
int writeItem(Message& message, const Constant& item, bool isInList) {
  const int shift = isInList ? 5 : 0;
  if (const auto* number = std::get_if<double>(&item)) {
    message.add_float(2 + shift, static_cast<float>(*number));
    return 1;
  }
  if (const auto* integer = std::get_if<int64_t>(&item)) {
    message.add_int64(3 + shift, *integer);
    return 2;
  }
  const auto* text = std::get_if<std::string>(&item);
  if (text == nullptr) fail("an ONNX attribute cannot hold {}", toString(item));
  message.add_bytes(4 + shift, *text);
  return 3;
}

void writeAttribute(Message message, const Attribute& attribute) {
  message.add_string(1, attribute.name);
  int type = 7;
  if (attribute.tensor) {
    writeTensor(Message(message, 5), *attribute.tensor);
    type = 4;
  } else if (!attribute.graphs.empty()) {
    writeGraph(Message(message, 6), attribute.graphs[0], attribute.name);
    type = 5;
  } else if (attribute.value.isConstant()) {
    type = writeItem(message, attribute.value.constant, false);
  }
  for (const Operand& item : attribute.value.items) type = writeItem(message, item.constant, true) + 5;
  message.add_int32(20, type);
}

void writeNode(Message message, const NodeProto& node) {
  for (const std::string& name : node.inputs) message.add_string(1, name);
  for (const std::string& name : node.outputs) message.add_string(2, name);
  message.add_string(3, node.name);
  message.add_string(4, node.type);
  for (const Attribute& attribute : node.attributes) writeAttribute(Message(message, 5), attribute);
  if (!node.domain.empty()) message.add_string(7, node.domain);
  for (const auto& [key, value] : node.metadata) addEntry(Message(message, 9), key, value);
}

void writeGraph(Message message, const GraphProto& graph, const std::string& name) {
  for (const NodeProto& node : graph.nodes) writeNode(Message(message, 1), node);
  message.add_string(2, name);
  for (const TensorProto& tensor : graph.initializers) writeTensor(Message(message, 5), tensor);
  for (const ValueProto& value : graph.inputs) writeValue(Message(message, 11), value);
  for (const ValueProto& value : graph.outputs) writeValue(Message(message, 12), value);
  for (const ValueProto& value : graph.described) writeValue(Message(message, 13), value);
}

}  // namespace

int64_t codeOf(DType dtype) {
  int64_t code = 1;
  while (dtypeOf(code) != dtype) ++code;
  return code;
}

TensorProto tensorOf(std::string name, const Tensor& tensor) {
  return {.name = std::move(name), .stored = {tensor.dtype(), tensor.shape(), Bytes::from(encodeElements(tensor))}};
}

ValueProto valueLike(std::string name, const Tensor& tensor) {
  std::vector<Dimension> shape;
  shape.reserve(tensor.rank());
  for (const int64_t size : tensor.shape()) shape.push_back({.size = size});
  return {.name = std::move(name), .dtype = tensor.dtype(), .shape = std::move(shape)};
}

Attribute intAttribute(std::string name, int64_t value) { return {std::move(name), Operand::literal(value)}; }

Attribute floatAttribute(std::string name, double value) { return {std::move(name), Operand::literal(value)}; }

Attribute textAttribute(std::string name, std::string value) {
  return {std::move(name), Operand::literal(std::move(value))};
}

Attribute intsAttribute(std::string name, const Ints& values) {
  Attribute attribute{std::move(name), Operand::list()};
  for (const int64_t value : values) attribute.value.items.push_back(Operand::literal(value));
  return attribute;
}

std::string encodeModel(const ModelProto& model) {
  std::string bytes;
  Message message(bytes);
  message.add_int64(1, model.irVersion);
  message.add_string(2, model.producer);
  writeGraph(Message(message, 7), model.graph, "main");
  for (const auto& [domain, version] : model.opsets) {
    Message opset(message, 8);
    opset.add_string(1, domain);
    opset.add_int64(2, version);
  }
  return bytes;
}

}  // namespace hookscope::onnx
