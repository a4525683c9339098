#include <algorithm>

#include "core/base/text.h"
#include "core/formats/paddle/program.h"
#include "core/formats/protobuf.h"

// The field numbers are those of Paddle's framework.proto.
namespace hookscope::paddle {
namespace {

using protobuf::Field;

class Message {
 public:
  explicit Message(std::string_view bytes) {
    try {
      fields_ = protobuf::fieldsOf(bytes);
    } catch (const protobuf::Malformed&) {
      throw Error("it is cut short or damaged, or Paddle did not write it").withHint("Copy or export the model again.");
    }
  }

  std::vector<Field> all(uint32_t tag) const {
    std::vector<Field> found;
    std::ranges::copy_if(fields_, std::back_inserter(found), [&](const Field& f) { return f.tag == tag; });
    return found;
  }
  /// Zero and empty if it is absent.
  Field operator[](uint32_t tag) const {
    const auto found = std::ranges::find(fields_, tag, &Field::tag);
    return found == fields_.end() ? Field() : *found;
  }
  Message child(uint32_t tag) const { return Message((*this)[tag].bytes); }

 private:
  std::vector<Field> fields_;
};

std::optional<DType> dtypeOf(int64_t code) {
  static const std::map<int64_t, DType> kDTypes = {
      {0, DType::Bool},    {1, DType::Int16},   {2, DType::Int32},  {3, DType::Int64}, {4, DType::Float16},
      {5, DType::Float32}, {6, DType::Float64}, {20, DType::UInt8}, {21, DType::Int8}, {22, DType::BFloat16}};
  const auto found = kDTypes.find(code);
  return found == kDTypes.end() ? std::nullopt : std::optional(found->second);
}

Variable variableOf(const Message& description) {
  constexpr int kTensor = 7;
  constexpr int kTensorArray = 13;
  const Message type = description.child(2);
  Variable variable{.kind = type[1].number == kTensorArray ? Variable::Kind::TensorArray : Variable::Kind::Bookkeeping};
  if (type[1].number == kTensor) {
    variable = parseTensorDescription(type.child(3)[1].bytes);
    variable.isPersistable = description[3].number != 0;
  }
  variable.stopsGradient = description[6].number != 0;
  return variable;
}

Constant scalarOf(const Field& field) {
  const Message scalar(field.bytes);
  if (scalar[1].number == 1) return scalar[2].number != 0;
  if (scalar[1].number == 2) return scalar[3].number;
  return scalar[4].real();
}

/// Where each type of attribute keeps its value.
struct AttributeType {
  uint32_t field;
  bool isList;
  Constant (*decode)(const Field&);
};

Constant integerOf(const Field& field) { return field.number; }
Constant realOf(const Field& field) { return field.real(); }
Constant textOf(const Field& field) { return field.text(); }
Constant flagOf(const Field& field) { return field.number != 0; }

constexpr uint64_t kBlockAttribute = 8;
constexpr uint64_t kVariableAttribute = 13;
constexpr uint64_t kVariablesAttribute = 14;
constexpr AttributeType kAttributeTypes[] = {
    {3, false, integerOf}, {4, false, realOf},    {5, false, textOf},  {6, true, integerOf},   {7, true, realOf},
    {8, true, textOf},     {10, false, flagOf},   {11, true, flagOf},  {12, false, integerOf}, {13, false, integerOf},
    {14, true, integerOf}, {15, true, integerOf}, {16, true, realOf},  {17, false, textOf},    {18, true, textOf},
    {19, false, realOf},   {20, false, scalarOf}, {21, true, scalarOf}};

Operand valueOf(const Message& attribute) {
  if (attribute[2].number < 0 || attribute[2].number >= std::ssize(kAttributeTypes)) return {};
  const AttributeType& type = kAttributeTypes[attribute[2].number];
  if (type.isList) {
    Operand list = Operand::list();
    for (const Field& item : attribute.all(type.field)) list.items.push_back(Operand::literal(type.decode(item)));
    return list;
  }
  const Field field = attribute[type.field];
  if (type.decode != integerOf || !attribute[1].bytes.ends_with("dtype")) return Operand::literal(type.decode(field));
  if (const std::optional<DType> dtype = dtypeOf(field.number)) return Operand::literal(*dtype);
  return field.number < 0 ? Operand() : Operand::literal(fmt::format("type {}", field.number));
}

std::vector<Slot> slotsIn(const std::vector<Field>& fields) {
  std::vector<Slot> slots;
  for (const Field& field : fields) {
    const Message message(field.bytes);
    Slot& slot = slots.emplace_back(Slot{.name = message[1].text()});
    for (const Field& name : message.all(2)) slot.variables.push_back(name.text());
    slot.isList = slot.variables.size() > 1;
  }
  return slots;
}

/// From the lines of a Python traceback.
std::vector<SourceLine> sourceOf(const Names& lines) {
  constexpr std::string_view kFile = "File \"";
  constexpr std::string_view kLine = "\", line ";
  std::vector<SourceLine> frames;
  for (const std::string& entry : lines) {
    for (const std::string_view untrimmed : split(entry, '\n')) {
      const std::string line(trimmed(untrimmed));
      if (const size_t end = line.find(kLine); line.starts_with(kFile) && end != std::string::npos) {
        const auto number = static_cast<int>(std::strtol(line.c_str() + end + kLine.size(), nullptr, 10));
        frames.push_back({line.substr(kFile.size(), end - kFile.size()), number});
      } else if (!frames.empty() && frames.back().code.empty()) {
        frames.back().code = line;
      }
    }
  }
  // Paddle 1 has a whole frame in each entry, and the innermost first.
  if (!lines.empty() && lines[0].find('\n') != std::string::npos) std::ranges::reverse(frames);
  std::erase_if(frames,
                [](const SourceLine& frame) { return frame.file.find("-packages/paddle/") != std::string::npos; });
  return frames;
}

class LegacyParser {
 public:
  explicit LegacyParser(const Bytes& bytes) : file_(bytes.view()), blocks_(file_.all(1)), isUsed_(blocks_.size()) {}

  Program parse() {
    if (blocks_.empty()) fail("it holds no Paddle program");
    const int64_t version = file_.child(4)[1].number;
    program_.format = version < 1'000'000 ? "Paddle legacy program"
                                          : fmt::format("Paddle {}.{}.{} legacy program", version / 1'000'000,
                                                        version / 1000 % 1000, version % 1000);
    parseBlock(0, program_.main, 0);
    for (const auto& [column, name] : fed_) program_.inputs.push_back(name);
    for (const auto& [column, name] : fetched_) program_.outputs.push_back(name);
    return std::move(program_);
  }

 private:
  void parseBlock(uint64_t index, Block& block, int depth) {
    if (index >= blocks_.size() || isUsed_[index]) fail("block {} is missing, or belongs to two ops", index);
    if (depth > kMostNesting) fail("control flow is nested more than {} deep", kMostNesting);
    isUsed_[index] = true;
    const Message message(blocks_[index].bytes);
    for (const Field& field : message.all(3)) {
      const Message description(field.bytes);
      const Variable variable = variableOf(description);
      (variable.isPersistable ? program_.main : block).variables[description[1].text()] = variable;
    }
    for (const Field& field : message.all(4)) {
      FileOp op = parseOp(Message(field.bytes), depth);
      const Operand* column = op.attributes.find("col");
      const auto* position = column == nullptr ? nullptr : std::get_if<int64_t>(&column->constant);
      if (op.type == "feed" && position != nullptr) {
        for (const std::string& name : op.output("Out")) fed_.emplace(*position, name);
      } else if (op.type == "fetch" && position != nullptr) {
        for (const std::string& name : op.input("X")) fetched_.emplace(*position, name);
      } else {
        block.ops.push_back(std::move(op));
      }
    }
  }

  FileOp parseOp(const Message& message, int depth) {
    FileOp op{.type = message[3].text(),
              .plainType = message[3].text(),
              .inputs = slotsIn(message.all(1)),
              .outputs = slotsIn(message.all(2))};
    for (const Field& field : message.all(4)) {
      const Message attribute(field.bytes);
      const std::string name = attribute[1].text();
      const uint64_t type = attribute[2].number;
      if (type == kBlockAttribute) {
        parseBlock(attribute[kAttributeTypes[type].field].number, op.blocks.emplace_back(), depth + 1);
      } else if (type == kVariableAttribute || type == kVariablesAttribute) {
        Slot& slot = op.inputs.emplace_back(Slot{.name = name, .isList = type == kVariablesAttribute});
        for (const Field& variable : attribute.all(kAttributeTypes[type].field))
          slot.variables.push_back(variable.text());
      } else if (name == "struct_name") {
        op.structName = attribute[kAttributeTypes[2].field].text();
      } else {
        op.attributes.add(name, valueOf(attribute));
      }
    }
    op.source = sourceOf(op.texts("op_callstack"));
    return op;
  }

  Message file_;
  std::vector<Field> blocks_;
  std::vector<bool> isUsed_;
  Program program_{.isLegacy = true};
  std::multimap<int64_t, std::string> fed_;
  std::multimap<int64_t, std::string> fetched_;
};

Names variablesInSlot(const std::vector<Slot>& slots, std::string_view name) {
  const auto found = std::ranges::find(slots, name, &Slot::name);
  return found == slots.end() ? Names() : found->variables;
}

}  // namespace

Names FileOp::input(std::string_view slot) const { return variablesInSlot(inputs, slot); }

Names FileOp::output(std::string_view slot) const { return variablesInSlot(outputs, slot); }

Names FileOp::texts(std::string_view attribute) const {
  Names result;
  if (const Operand* list = attributes.find(attribute)) {
    for (const Operand& item : list->items) {
      if (const auto* text = std::get_if<std::string>(&item.constant)) result.push_back(*text);
    }
  }
  return result;
}

bool FileOp::flag(std::string_view attribute, bool fallback) const {
  const Operand* found = attributes.find(attribute);
  return found == nullptr ? fallback : found->constant == Constant(true);
}

Variable parseTensorDescription(std::string_view bytes) {
  const Message description(bytes);
  Ints shape;
  for (const Field& size : description.all(2)) shape.push_back(size.number);
  return {.dtype = dtypeOf(description[1].number), .shape = shape};
}

Program parseLegacy(const Bytes& bytes) { return LegacyParser(bytes).parse(); }

}  // namespace hookscope::paddle
