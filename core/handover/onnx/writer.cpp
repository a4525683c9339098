#include "core/handover/onnx/writer.h"

#include <algorithm>

#include "core/base/atomic_file.h"
#include "core/formats/protobuf.h"

namespace hookscope::onnx {
namespace {

using Message = protobuf::Writer;

/// Protobuf reads no message of 2 GiB, and the nodes need room too.
constexpr size_t kMostInlineBytes = 1'900'000'000;
constexpr size_t kLeastExternalBytes = 1024;
/// Runtimes map external data, page by page.
constexpr uint64_t kPageBytes = 4096;

/// Copies the fields of a parsed message, but for those with these tags.
void copyFields(Message& message, std::string_view encoded, std::initializer_list<uint32_t> skipped) {
  for (const protobuf::Field& field : protobuf::fieldsOf(encoded)) {
    if (std::ranges::count(skipped, field.tag) == 0) message.add(field);
  }
}

std::string_view innerMessage(std::string_view encoded, uint32_t tag) { return protobuf::fieldOf(encoded, tag).bytes; }

void addEntry(Message entry, const std::string& key, const std::string& value) {
  entry.addBytes(1, key);
  entry.addBytes(2, value);
}

void writeShape(Message message, const std::vector<Dimension>& shape) {
  for (const Dimension& size : shape) {
    Message axis(message, 1);
    if (size.isDynamic()) {
      axis.addBytes(2, size.symbol);
    } else {
      axis.addInteger(1, size.size);
    }
  }
}

void writeValue(Message message, const ValueProto& value) {
  message.addBytes(1, value.name);
  if (!value.dtype) {
    copyFields(message, value.encoded, {1});
    return;
  }
  copyFields(message, value.encoded, {1, 2});
  const std::string_view parsedType = innerMessage(value.encoded, 2);
  Message type(message, 2);
  copyFields(type, parsedType, {1});
  Message tensor(type, 1);
  tensor.addInteger(1, codeOf(*value.dtype));
  copyFields(tensor, innerMessage(parsedType, 1), {1});
  if (value.encoded.empty() && value.shape) writeShape(Message(tensor, 2), *value.shape);
}

/// Gives the attribute type of one such item. That of a list of them is 5 more.
int writeItem(Message& message, const Constant& item, bool isInList) {
  const int shift = isInList ? 5 : 0;
  if (const auto* number = std::get_if<double>(&item)) {
    message.addFloat(2 + shift, static_cast<float>(*number));
    return 1;
  }
  if (const auto* integer = std::get_if<int64_t>(&item)) {
    message.addInteger(3 + shift, *integer);
    return 2;
  }
  const auto* text = std::get_if<std::string>(&item);
  if (text == nullptr) fail("an ONNX attribute cannot hold {}", toString(item));
  message.addBytes(4 + shift, *text);
  return 3;
}

/// The reader's integers of 4 or 2 bits, back in the width that the file had.
Bytes packed(const TensorProto& tensor) {
  const size_t bits = tensor.foreignType.ends_with('4') ? 4 : 2;
  const std::string_view wide = tensor.stored.bytes.view();
  std::string bytes((wide.size() * bits + 7) / 8, '\0');
  for (size_t i = 0; i < wide.size(); ++i) {
    char& byte = bytes[i * bits / 8];
    byte = static_cast<char>(byte | (wide[i] & ((1 << bits) - 1)) << (i * bits % 8));
  }
  return Bytes::from(std::move(bytes));
}

class Encoder {
 public:
  /// With `data`, large weights go there, and the model names it by `location`.
  explicit Encoder(AtomicFile* data = nullptr, std::string location = {})
      : data_(data), location_(std::move(location)) {}

  std::string encode(const ModelProto& model) {
    std::string bytes;
    Message message(bytes);
    message.addInteger(1, model.irVersion);
    message.addBytes(2, model.producer);
    writeGraph(Message(message, 7), model.graph, "main");
    copyFields(message, model.encoded, {1, 2, 7, 8, 25});
    for (const auto& [domain, version] : model.opsets) {
      Message opset(message, 8);
      opset.addBytes(1, domain);
      opset.addInteger(2, version);
    }
    return bytes;
  }

 private:
  void writeElements(Message& message, const Bytes& bytes) {
    if (data_ == nullptr || bytes.size < kLeastExternalBytes) {
      message.addBytes(9, bytes.view());
      return;
    }
    const uint64_t offset = (data_->size() + kPageBytes - 1) / kPageBytes * kPageBytes;
    data_->writeAt(offset, bytes.view());
    addEntry(Message(message, 13), "location", location_);
    addEntry(Message(message, 13), "offset", std::to_string(offset));
    addEntry(Message(message, 13), "length", std::to_string(bytes.size));
    message.addInteger(14, 1);
  }

  void writeTensor(Message message, const TensorProto& tensor) {
    message.addBytes(8, tensor.name);
    if (tensor.isWidened) {
      copyFields(message, tensor.encoded, {5, 8, 9, 13, 14});
      writeElements(message, packed(tensor));
    } else if (tensor.foreignType.empty()) {
      copyFields(message, tensor.encoded, {1, 2, 4, 5, 7, 8, 9, 10, 11, 13, 14});
      for (const int64_t size : tensor.stored.shape) message.addInteger(1, size);
      message.addInteger(2, codeOf(tensor.stored.dtype));
      writeElements(message, tensor.stored.bytes);
    } else if (!tensor.encoded.empty() && innerMessage(tensor.encoded, 13).empty()) {
      copyFields(message, tensor.encoded, {8});
    } else {
      fail("the {} values of \"{}\" cannot be written", tensor.foreignType, tensor.name);
    }
  }

  void writeAttribute(Message message, const Attribute& attribute) {
    message.addBytes(1, attribute.name);
    int type = 7;
    if (attribute.tensor) {
      writeTensor(Message(message, 5), *attribute.tensor);
      type = 4;
    } else if (!attribute.graphs.empty()) {
      writeGraph(Message(message, 6), attribute.graphs[0], attribute.name);
      type = 5;
    } else if (!attribute.encoded.empty()) {
      copyFields(message, attribute.encoded, {1});
      return;
    } else if (attribute.value.isConstant()) {
      type = writeItem(message, attribute.value.constant, false);
    }
    for (const Operand& item : attribute.value.items) type = writeItem(message, item.constant, true) + 5;
    message.addInteger(20, type);
  }

  void writeNode(Message message, const NodeProto& node) {
    for (const std::string& name : node.inputs) message.addBytes(1, name);
    for (const std::string& name : node.outputs) message.addBytes(2, name);
    if (!node.name.empty()) message.addBytes(3, node.name);
    message.addBytes(4, node.type);
    for (const Attribute& attribute : node.attributes) writeAttribute(Message(message, 5), attribute);
    if (!node.domain.empty()) message.addBytes(7, node.domain);
    for (const auto& [key, value] : node.metadata) addEntry(Message(message, 9), key, value);
    copyFields(message, node.encoded, {1, 2, 3, 4, 5, 7, 9});
  }

  void writeGraph(Message message, const GraphProto& graph, const std::string& fallbackName) {
    for (const TensorProto& tensor : graph.initializers) {
      if (!tensor.wasNode) continue;
      const Attribute value{.name = "value", .tensor = tensor};
      writeNode(Message(message, 1), {.type = "Constant", .outputs = {tensor.name}, .attributes = {value}});
    }
    for (const NodeProto& node : graph.nodes) writeNode(Message(message, 1), node);
    if (innerMessage(graph.encoded, 2).empty()) message.addBytes(2, fallbackName);
    for (const TensorProto& tensor : graph.initializers) {
      if (!tensor.wasNode && tensor.foreignType != "sparse") writeTensor(Message(message, 5), tensor);
    }
    for (const ValueProto& value : graph.inputs) writeValue(Message(message, 11), value);
    for (const ValueProto& value : graph.outputs) writeValue(Message(message, 12), value);
    for (const ValueProto& value : graph.described) writeValue(Message(message, 13), value);
    copyFields(message, graph.encoded, {1, 5, 11, 12, 13});
  }

  AtomicFile* data_;
  std::string location_;
};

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

std::string encodeModel(const ModelProto& model) { return Encoder().encode(model); }

std::optional<Path> saveModel(const ModelProto& model, const Path& file) {
  size_t weightBytes = 0;
  forEachGraph(model.graph, [&](const GraphProto& graph) {
    for (const TensorProto& tensor : graph.initializers) weightBytes += tensor.stored.bytes.size;
  });
  if (model.dataFiles.empty() && weightBytes <= kMostInlineBytes) {
    writeFileAtomically(file, encodeModel(model));
    return std::nullopt;
  }
  const Path dataPath = Path(file) += ".data";
  AtomicFile graph(file);
  AtomicFile data(dataPath);
  graph.append(Encoder(&data, dataPath.filename().string()).encode(model));
  const bool hasData = data.size() > 0;
  if (hasData) data.commit();
  graph.commit();
  return hasData ? std::optional(dataPath) : std::nullopt;
}

}  // namespace hookscope::onnx
