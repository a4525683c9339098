#include "core/formats/onnx/proto.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <unordered_set>

#include "core/base/text.h"
#include "core/formats/little_endian.h"
#include "core/formats/model_folder.h"
#include "core/formats/protobuf.h"

namespace hookscope::onnx {
namespace {

using protobuf::Field;
using protobuf::fieldOf;
using protobuf::fieldsOf;

constexpr int kDeepestGraph = 64;

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype;
  int packedBits = 0;  ///< For integers narrower than a byte.
};

/// By code.
const ElementType kElementTypes[] = {{"undefined"},
                                     {"float32", DType::Float32},
                                     {"uint8", DType::UInt8},
                                     {"int8", DType::Int8},
                                     {"uint16", DType::UInt16},
                                     {"int16", DType::Int16},
                                     {"int32", DType::Int32},
                                     {"int64", DType::Int64},
                                     {"string"},
                                     {"bool", DType::Bool},
                                     {"float16", DType::Float16},
                                     {"float64", DType::Float64},
                                     {"uint32", DType::UInt32},
                                     {"uint64", DType::UInt64},
                                     {"complex64"},
                                     {"complex128"},
                                     {"bfloat16", DType::BFloat16},
                                     {"float8e4m3fn"},
                                     {"float8e4m3fnuz"},
                                     {"float8e5m2"},
                                     {"float8e5m2fnuz"},
                                     {"uint4", {}, 4},
                                     {"int4", {}, 4},
                                     {"float4e2m1"},
                                     {"float8e8m0"},
                                     {"uint2", {}, 2},
                                     {"int2", {}, 2}};

const ElementType& elementType(int64_t code) {
  return kElementTypes[code > 0 && code < std::ssize(kElementTypes) ? code : 0];
}

/// Repeated floats come packed, or one at a time.
std::string floatBytes(const Field& field, int width) {
  return field.isScalar() ? toLittleEndian(field.number, width) : field.text();
}

void addEntry(std::map<std::string, std::string>& entries, std::string_view message) {
  entries[fieldOf(message, 1).text()] = fieldOf(message, 2).text();
}

std::string domainOf(const Field& field) { return field.bytes == "ai.onnx" ? std::string() : field.text(); }

void addOpset(Opsets& opsets, std::string_view message) {
  opsets[domainOf(fieldOf(message, 1))] = fieldOf(message, 2).number;
}

double floatFromBits(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

/// The lowest bits come first.
Bytes unpacked(const Bytes& packed, int64_t count, int bits, bool isSigned) {
  const int perByte = 8 / bits;
  if (count > static_cast<int64_t>(packed.size) * perByte)
    fail("{} bytes are too few for {} elements", packed.size, count);
  std::string bytes(count, '\0');
  for (int64_t i = 0; i < count; ++i) {
    const int value = static_cast<uint8_t>(packed.data[i / perByte]) >> (i % perByte * bits) & ((1 << bits) - 1);
    bytes[i] = static_cast<char>(isSigned && value >= 1 << (bits - 1) ? value - (1 << bits) : value);
  }
  return Bytes::from(std::move(bytes));
}

Dimension parseDimension(std::string_view message, const std::string& valueName, size_t axis) {
  if (const Field size = fieldOf(message, 1); size.tag != 0 && size.number >= 0) return {.size = size.number};
  // Some exporters give every unknown size the same placeholder, which does not make them equal.
  const std::string symbol = fieldOf(message, 2).text();
  static const std::unordered_set<std::string> placeholders{"", "?", "-1", "none", "unk", "unknown", "dynamic"};
  return {.symbol = placeholders.contains(lowerCase(symbol)) ? fmt::format("{}_{}", valueName, axis) : symbol};
}

ValueProto parseValue(std::string_view message) {
  ValueProto value{.name = fieldOf(message, 1).text(), .encoded = message};
  static const std::map<uint32_t, std::string> containers{{4, "sequence"}, {5, "map"}, {8, "sparse"}, {9, "optional"}};
  for (const Field& type : fieldsOf(fieldOf(message, 2).bytes)) {
    if (containers.contains(type.tag)) value.foreignType = containers.at(type.tag);
    if (type.tag != 1) continue;
    const int64_t code = fieldOf(type.bytes, 1).number;
    value.dtype = dtypeOf(code);
    if (!value.dtype && code != 0) value.foreignType = dtypeNameOf(code);
    const Field shape = fieldOf(type.bytes, 2);
    if (shape.tag == 0) continue;
    value.shape.emplace();
    for (const Field& axis : fieldsOf(shape.bytes)) {
      value.shape->push_back(parseDimension(axis.bytes, value.name, value.shape->size()));
    }
  }
  return value;
}

class Parser {
 public:
  explicit Parser(const MappedFile& file) : path_(file.path()), bytes_(file.bytes()) {}

  ModelProto parse() {
    ModelProto model{.encoded = bytes_.view()};
    bool hasGraph = false;
    for (const Field& field : fieldsOf(bytes_.view())) {
      if (field.tag == 1) model.irVersion = field.number;
      if (field.tag == 2) model.producer = field.text();
      if (field.tag == 7) model.graph = parseGraph(field.bytes);
      if (field.tag == 8) addOpset(model.opsets, field.bytes);
      if (field.tag == 25) model.functions.push_back(parseFunction(field.bytes));
      hasGraph = hasGraph || field.tag == 7;
    }
    if (!hasGraph || model.graph.outputs.empty()) {
      throw Error("it holds no ONNX graph with outputs").withHint("Check that it is the model, and not its data file.");
    }
    if (model.opsets.empty()) {
      throw Error("it names no opset, so its end may be missing").withHint("Download or export it again.");
    }
    for (const auto& [location, file] : dataFiles_) model.dataFiles.push_back(file);
    return model;
  }

 private:
  Bytes within(std::string_view part) const { return {bytes_.owner, part.data(), part.size()}; }

  const MappedFile& dataFile(const std::string& location) {
    std::shared_ptr<const MappedFile>& file = dataFiles_[location];
    if (file) return *file;
    std::string portable = location;
    std::ranges::replace(portable, '\\', '/');
    const Path named = fileBeside(path_, portable);
    try {
      file = MappedFile::open(named);
    } catch (const Error& problem) {
      throw error("its data file \"{}\" cannot be read: {}", location, problem.message())
          .withHint("Copy that file along with the model, into the same folder.");
    }
    return *file;
  }

  Bytes externalBytes(std::map<std::string, std::string>& entries) {
    const auto number = [&](const std::string& key, size_t fallback) {
      const std::string& text = entries[key];
      const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), fallback);
      if (!text.empty() && (status != std::errc() || end != text.data() + text.size())) {
        fail("its {} \"{}\" is not a count of bytes", key, text);
      }
      return fallback;
    };
    const Bytes all = dataFile(entries["location"]).bytes();
    const size_t offset = number("offset", 0);
    const size_t length = number("length", all.size - std::min(offset, all.size));
    try {
      return all.slice(offset, length);
    } catch (Error& problem) {
      throw problem.within(entries["location"]);
    }
  }

  Bytes elementsOf(const std::vector<Field>& fields, int width) {
    std::map<std::string, std::string> external;
    bool isExternal = false;
    Ints integers;
    std::string copied;
    const auto isFloats = [](const Field& field) { return field.tag == 4 || field.tag == 10; };
    const bool isOneRun = std::ranges::count_if(fields, isFloats) == 1;
    for (const Field& field : fields) {
      if (field.tag == 9 && !field.bytes.empty()) return within(field.bytes);
      if (isFloats(field) && isOneRun && !field.isScalar()) return within(field.bytes);
      if (isFloats(field)) copied += floatBytes(field, width);
      if (field.tag == 5 || field.tag == 7 || field.tag == 11) field.appendTo(integers);
      if (field.tag == 13) addEntry(external, field.bytes);
      if (field.tag == 14) isExternal = field.number == 1;
    }
    if (isExternal) return externalBytes(external);
    for (const int64_t integer : integers) copied += toLittleEndian(integer, width);
    return Bytes::from(std::move(copied));
  }

  TensorProto parseTensor(std::string_view message) {
    const std::vector<Field> fields = fieldsOf(message);
    TensorProto tensor{.encoded = message};
    StoredTensor& stored = tensor.stored;
    int64_t code = 0;
    for (const Field& field : fields) {
      if (field.tag == 1) field.appendTo(stored.shape);
      if (field.tag == 2) code = field.number;
      if (field.tag == 8) tensor.name = field.text();
    }
    const ElementType& type = elementType(code);
    if (!type.dtype) tensor.foreignType = dtypeNameOf(code);
    tensor.isWidened = type.packedBits > 0;
    if (!type.dtype && !tensor.isWidened) return tensor;
    try {
      const bool isSigned = type.name.front() == 'i';
      stored.dtype = type.dtype.value_or(isSigned ? DType::Int8 : DType::UInt8);
      stored.bytes = elementsOf(fields, bytesInFile(stored.dtype));
      if (tensor.isWidened)
        stored.bytes = unpacked(stored.bytes, elementCount(stored.shape), type.packedBits, isSigned);
      stored.check();
    } catch (Error& problem) {
      throw problem.within(fmt::format("tensor \"{}\"", tensor.name));
    }
    return tensor;
  }

  Attribute parseAttribute(std::string_view message) {
    Attribute attribute{.encoded = message};
    Operand list = Operand::list();
    Ints integers;
    std::string floats;
    int64_t type = 0;
    for (const Field& field : fieldsOf(message)) {
      if (field.tag == 1) attribute.name = field.text();
      if (field.tag == 2) attribute.value = Operand::literal(floatFromBits(field.number));
      if (field.tag == 3) attribute.value = Operand::literal(field.number);
      if (field.tag == 4) attribute.value = Operand::literal(field.text());
      if (field.tag == 5) attribute.tensor = parseTensor(field.bytes);
      if (field.tag == 6) attribute.graphs = {parseGraph(field.bytes)};
      if (field.tag == 7) floats += floatBytes(field, 4);
      if (field.tag == 8) field.appendTo(integers);
      if (field.tag == 9) list.items.push_back(Operand::literal(field.text()));
      if (field.tag == 20) type = field.number;
      if (field.tag == 21) attribute.reference = field.text();
      if (field.tag == 22) attribute.tensor = TensorProto{.foreignType = "sparse"};
    }
    for (const int64_t integer : integers) list.items.push_back(Operand::literal(integer));
    for (size_t at = 0; at + 4 <= floats.size(); at += 4) {
      list.items.push_back(Operand::literal(floatFromBits(fromLittleEndian(std::string_view(floats).substr(at, 4)))));
    }
    // Types 1 to 3 are a float, an integer and text, whose zero a writer may leave out. 6 to 8 are lists of them.
    const Constant zeros[] = {0.0, int64_t{0}, std::string()};
    if (attribute.value.isNone() && type >= 1 && type <= 3) attribute.value = Operand::literal(zeros[type - 1]);
    if (!list.items.empty() || (type >= 6 && type <= 8)) attribute.value = std::move(list);
    return attribute;
  }

  NodeProto parseNode(std::string_view message) {
    NodeProto node{.encoded = message};
    for (const Field& field : fieldsOf(message)) {
      if (field.tag == 1) node.inputs.push_back(field.text());
      if (field.tag == 2) node.outputs.push_back(field.text());
      if (field.tag == 3) node.name = field.text();
      if (field.tag == 4) node.type = field.text();
      if (field.tag == 5) node.attributes.push_back(parseAttribute(field.bytes));
      if (field.tag == 7) node.domain = domainOf(field);
      if (field.tag == 8) node.overload = field.text();
      if (field.tag == 9) addEntry(node.metadata, field.bytes);
    }
    return node;
  }

  GraphProto parseGraph(std::string_view message) {
    if (++depth_ > kDeepestGraph) fail("its graphs are nested more than {} deep", kDeepestGraph);
    GraphProto graph{.encoded = message};
    for (const Field& field : fieldsOf(message)) {
      if (field.tag == 1) graph.nodes.push_back(parseNode(field.bytes));
      if (field.tag == 5) graph.initializers.push_back(parseTensor(field.bytes));
      if (field.tag == 11) graph.inputs.push_back(parseValue(field.bytes));
      if (field.tag == 12) graph.outputs.push_back(parseValue(field.bytes));
      if (field.tag == 13) graph.described.push_back(parseValue(field.bytes));
      if (field.tag == 15) {
        graph.initializers.push_back(
            {.name = fieldOf(fieldOf(field.bytes, 1).bytes, 8).text(), .foreignType = "sparse"});
      }
    }
    --depth_;
    return graph;
  }

  FunctionProto parseFunction(std::string_view message) {
    FunctionProto function;
    for (const Field& field : fieldsOf(message)) {
      if (field.tag == 1) function.name = field.text();
      if (field.tag == 4) function.inputs.push_back(field.text());
      if (field.tag == 5) function.outputs.push_back(field.text());
      if (field.tag == 7) function.nodes.push_back(parseNode(field.bytes));
      if (field.tag == 9) addOpset(function.opsets, field.bytes);
      if (field.tag == 10) function.domain = domainOf(field);
      if (field.tag == 11) function.defaults.push_back(parseAttribute(field.bytes));
      if (field.tag == 13) function.overload = field.text();
    }
    return function;
  }

  Path path_;
  Bytes bytes_;
  std::map<std::string, std::shared_ptr<const MappedFile>> dataFiles_;
  int depth_ = 0;
};

void addOuterReads(const GraphProto& graph, Names& reads) {
  std::unordered_set<std::string> own;
  for (const ValueProto& input : graph.inputs) own.insert(input.name);
  for (const TensorProto& tensor : graph.initializers) own.insert(tensor.name);
  for (const NodeProto& node : graph.nodes) own.insert(node.outputs.begin(), node.outputs.end());
  const auto read = [&](const std::string& name) {
    if (own.insert(name).second) reads.push_back(name);
  };
  for (const NodeProto& node : graph.nodes) std::ranges::for_each(node.reads(), read);
  for (const ValueProto& output : graph.outputs) read(output.name);
}

}  // namespace

std::optional<DType> dtypeOf(int64_t code) { return elementType(code).dtype; }

std::string dtypeNameOf(int64_t code) {
  return &elementType(code) == kElementTypes ? fmt::format("type {}", code) : std::string(elementType(code).name);
}

const Attribute* NodeProto::attribute(std::string_view key) const {
  const auto found = std::ranges::find(attributes, key, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

Names NodeProto::reads() const {
  Names names = inputs;
  for (const Attribute& each : attributes) {
    for (const GraphProto& graph : each.graphs) addOuterReads(graph, names);
  }
  std::erase(names, "");
  return names;
}

ModelProto parseModel(const MappedFile& file) {
  try {
    return Parser(file).parse();
  } catch (const protobuf::Malformed& problem) {
    throw Error(problem.isCutShort ? "it ends in the middle of a record, so it is cut short or is no ONNX model"
                                   : "it is damaged, or is no ONNX model")
        .withHint("Download or export it again.");
  }
}

}  // namespace hookscope::onnx
