#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "core/formats/json_integer.h"
#include "core/formats/json_text.h"
#include "core/formats/paddle/program.h"

namespace hookscope::paddle {
namespace {

using Json = nlohmann::json;

const Json& listIn(const Json& object, const char* key) {
  static const Json kEmpty = Json::array();
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? kEmpty : *found;
}

int64_t idOf(const Json& value) { return integerIn(value.at("%")); }

/// `1.matmul` is `pd_op.matmul`.
std::string withDialectName(const std::string& type) {
  constexpr const char* kDialects[] = {"builtin", "pd_op", "cf", "custom_op", "pd_dist"};
  if (type.size() < 2 || type[1] != '.' || type[0] < '0' || type[0] > '4') return type;
  return kDialects[type[0] - '0'] + type.substr(1);
}

Variable variableOf(const Json& type) {
  static const std::map<std::string, DType> kDTypes = {
      {"0.t_bool", DType::Bool},   {"0.t_ui8", DType::UInt8},   {"0.t_i8", DType::Int8},
      {"0.t_i16", DType::Int16},   {"0.t_i32", DType::Int32},   {"0.t_i64", DType::Int64},
      {"0.t_index", DType::Int64}, {"0.t_f16", DType::Float16}, {"0.t_bf16", DType::BFloat16},
      {"0.t_f32", DType::Float32}, {"0.t_f64", DType::Float64}};
  const auto kind = type.at("#").get<std::string>();
  if (kind.ends_with("tensor_array")) return {.kind = Variable::Kind::TensorArray};
  if (kind != "0.t_dtensor") return {.kind = Variable::Kind::Bookkeeping};
  Variable variable{.shape = Ints()};
  for (const Json& size : type.at("D").at(1)) variable.shape->push_back(integerIn(size));
  const auto dtype = kDTypes.find(type.at("D").at(0).at("#").get<std::string>());
  if (dtype != kDTypes.end()) variable.dtype = dtype->second;
  return variable;
}

Operand dataOf(const Json& data, int depth) {
  if (depth > kMostNesting) fail("an attribute is nested too deeply");
  if (data.is_boolean()) return Operand::literal(data.get<bool>());
  if (data.is_number_integer()) return Operand::literal(data.get<int64_t>());
  if (data.is_number()) return Operand::literal(data.get<double>());
  if (data.is_string()) return Operand::literal(data.get<std::string>());
  if (data.is_array()) {
    Operand list = Operand::list();
    for (const Json& item : data) list.items.push_back(dataOf(item, depth + 1));
    return list;
  }
  if (!data.is_object()) return {};
  if (const auto special = data.find("VD"); special != data.end()) {
    return Operand::literal(*special == "NAN" ? std::nan("") : std::copysign(HUGE_VAL, *special == "INF" ? 1 : -1));
  }
  if (!data.contains("D")) return {};
  const std::string kind = data.value("#", "");
  const Json& held = data.at("D");
  if (kind == "1.a_dtype") {
    const auto name = held.get<std::string>();
    if (const std::optional<DType> dtype = parseDType(name)) return Operand::literal(*dtype);
    if (name.starts_with("Undefined")) return {};
  }
  // A scalar is its dtype, then its value.
  return dataOf(kind == "1.a_scalar" && held.is_array() ? held.at(1) : held, depth + 1);
}

Operand attributesIn(const Json& list) {
  Operand attributes = Operand::dict();
  for (const Json& entry : list) attributes.add(entry.at("N"), dataOf(entry.at("AT"), 0));
  return attributes;
}

template <class T>
T constantIn(const Operand& attributes, const char* name) {
  const Operand* found = attributes.find(name);
  const T* value = found == nullptr ? nullptr : std::get_if<T>(&found->constant);
  if (value == nullptr) fail("its attribute {} is missing or of the wrong kind", name);
  return *value;
}

bool flagOfResult(const Operand& attributes, const char* name, size_t result) {
  const Operand* flags = attributes.find(name);
  return flags != nullptr && result < flags->items.size() && flags->items[result].constant == Constant(true);
}

/// The operand that the first result overwrites.
std::optional<size_t> overwrittenOperand(const std::string& plainType) {
  if (plainType == "assign_out_") return 1;
  // These write only into running statistics or random state, or into nothing.
  const bool leavesIt = plainType.ends_with("batch_norm_") || plainType == "rnn_" || plainType == "share_data_";
  return plainType.ends_with('_') && !leavesIt ? std::optional<size_t>(0) : std::nullopt;
}

class PirParser {
 public:
  Program parse(const Json& file) {
    const auto header = file.find("base_code");
    if (header == file.end() || header->value("magic", "") != "pir") {
      throw Error("this JSON file is not a Paddle program")
          .withHint("Open the .json that paddle.jit.save wrote beside the .pdiparams file.");
    }
    program_.format = fmt::format("Paddle PIR program, version {}", integerIn(header->value("version", Json(0))));
    parseRegion(file.at("program").at("regions").at(0), program_.main, 0);
    for (const auto& [column, name] : fetched_) program_.outputs.push_back(name);
    return std::move(program_);
  }

 private:
  void parseRegion(const Json& region, Block& block, int depth) {
    if (depth > kMostNesting) fail("control flow is nested more than {} deep", kMostNesting);
    if (listIn(region, "blocks").empty()) return;
    const Json& json = region.at("blocks").at(0);
    for (const Json& argument : listIn(json, "args")) {
      const Slot slot = define(integerIn(argument.at("#")), argument.at("TT"), block);
      block.arguments.insert(block.arguments.end(), slot.variables.begin(), slot.variables.end());
    }
    int position = 0;
    for (const Json& op : listIn(json, "ops")) {
      const std::string type = withDialectName(op.at("#"));
      try {
        type == "p" ? parseParameter(op) : parseOp(op, type, block, depth);
      } catch (const Json::exception& problem) {
        fail("op {} ({}) is malformed: {}", position, type, jsonFault(problem));
      } catch (Error& problem) {
        throw problem.within(fmt::format("op {} ({})", position, type));
      }
      ++position;
    }
  }

  /// A list of tensors becomes one variable for each.
  Slot define(int64_t id, const Json& type, Block& block) {
    Slot slot{.isList = type.at("#") == "0.t_vec"};
    const auto add = [&](const std::string& name, const Json& itemType) {
      slot.variables.push_back(name);
      declared_[name] = &(block.variables[name] = variableOf(itemType));
    };
    if (slot.isList) {
      for (const Json& item : listIn(type, "D")) add(fmt::format("%{}.{}", id, slot.variables.size()), item);
    } else if (type.at("#") != "NULL") {
      add(fmt::format("%{}", id), type);
    }
    return values_[id] = slot;
  }

  void defineNamed(const Json& result, const std::string& name, bool isPersistable, bool stopsGradient) {
    Variable& variable = program_.main.variables[name] = variableOf(result.at("TT"));
    variable.isPersistable = isPersistable;
    variable.stopsGradient = stopsGradient;
    declared_[name] = &variable;
    rename(idOf(result), {.variables = {name}});
  }

  void rename(int64_t id, const Slot& slot) {
    values_[id] = slot;
    if (slot.variables.size() == 1) program_.synonyms[fmt::format("%{}", id)] = slot.variables[0];
  }

  void parseParameter(const Json& json) {
    const Json& flags = listIn(json, "OA");
    const bool isPersistable = flags.empty() || flags.at(0) != 0;
    const std::string name = json.at("A").at(3);
    defineNamed(json.at("O"), name, isPersistable, flags.size() > 1 && flags.at(1) != 0);
    // Such as a recurrent layer's random state, which no file holds.
    if (!isPersistable) declared_[name]->kind = Variable::Kind::Bookkeeping;
  }

  void parseOp(const Json& json, const std::string& type, Block& block, int depth) {
    FileOp op{.type = type, .plainType = type.substr(type.find('.') + 1)};
    for (const Json& input : listIn(json, "I")) {
      const int64_t id = idOf(input);
      if (id != 0 && !values_.contains(id)) fail("%{} is read before anything computes it", id);
      op.inputs.push_back(id == 0 ? Slot() : values_[id]);
    }
    op.attributes = attributesIn(listIn(json, "A"));
    const Json& results = listIn(json, "O");
    const Operand resultFlags = attributesIn(listIn(json, "OA"));
    if (parseBoundary(op, results, resultFlags, block) || parseListOp(op, results)) return;

    for (const Json& region : listIn(json, "regions")) parseRegion(region, op.blocks.emplace_back(), depth + 1);
    if (!results.empty()) op.id = fmt::format("%{}", idOf(results[0]));
    const std::optional<size_t> overwritten = overwrittenOperand(op.plainType);
    op.isInPlace = overwritten && *overwritten < op.inputs.size() && !op.inputs[*overwritten].variables.empty();
    for (size_t i = 0; i < results.size(); ++i) {
      const bool reusesOperand = i == 0 && op.isInPlace;
      if (reusesOperand) rename(idOf(results[i]), op.inputs[overwritten.value_or(0)]);
      op.outputs.push_back(reusesOperand ? values_[idOf(results[i])]
                                         : define(idOf(results[i]), results[i].at("TT"), block));
      if (reusesOperand) continue;
      for (const std::string& name : op.outputs.back().variables) {
        declared_.at(name)->stopsGradient = flagOfResult(resultFlags, "stop_gradient", i);
      }
    }
    if (op.attributes.find("struct_name") != nullptr)
      op.structName = constantIn<std::string>(op.attributes, "struct_name");
    block.ops.push_back(std::move(op));
  }

  static Names variablesIn(const std::vector<Slot>& slots) {
    Names names;
    for (const Slot& slot : slots) names.insert(names.end(), slot.variables.begin(), slot.variables.end());
    return names;
  }

  /// Ops that say what a block takes or gives.
  bool parseBoundary(const FileOp& op, const Json& results, const Operand& resultFlags, Block& block) {
    if (op.type == "pd_op.data" || op.type == "pd_op.feed") {
      const auto name = constantIn<std::string>(op.attributes, "name");
      const bool isPersistable = flagOfResult(resultFlags, "persistable", 0);
      if (!isPersistable && !program_.main.variables.contains(name)) program_.inputs.push_back(name);
      defineNamed(results.at(0), name, isPersistable, flagOfResult(resultFlags, "stop_gradient", 0));
    } else if (op.type == "pd_op.fetch") {
      for (const std::string& name : variablesIn(op.inputs)) {
        fetched_.emplace(constantIn<int64_t>(op.attributes, "col"), name);
      }
    } else if (op.type == "cf.yield") {
      block.yields = variablesIn(op.inputs);
    } else {
      return op.type == "builtin.shadow_output" || op.type == "builtin.set_parameter";
    }
    return true;
  }

  /// Ops that only put tensors into a list, or take them out.
  bool parseListOp(const FileOp& op, const Json& results) {
    const Names items = variablesIn(op.inputs);
    const auto pick = [&](const Json& result, size_t item) {
      if (item >= items.size()) fail("its list has only {} tensors", items.size());
      rename(idOf(result), {.variables = {items[item]}});
    };
    if (op.type == "builtin.combine") {
      // Lists of lists could double in length with each op.
      if (std::ranges::any_of(op.inputs, &Slot::isList)) fail("it puts a list into a list");
      values_[idOf(results.at(0))] = {.variables = items, .isList = true};
    } else if (op.type == "builtin.split") {
      for (size_t i = 0; i < results.size(); ++i) pick(results[i], i);
    } else if (op.type == "builtin.slice") {
      pick(results.at(0), constantIn<int64_t>(op.attributes, "index"));
    } else {
      return false;
    }
    return true;
  }

  Program program_;
  std::unordered_map<int64_t, Slot> values_;
  std::unordered_map<std::string, Variable*> declared_;
  std::multimap<int64_t, std::string> fetched_;
};

}  // namespace

Program parsePir(const Bytes& bytes) {
  try {
    return PirParser().parse(parseJsonText(bytes.view()));
  } catch (const Json::exception& problem) {
    fail("its program is malformed: {}", jsonFault(problem));
  }
}

}  // namespace hookscope::paddle
