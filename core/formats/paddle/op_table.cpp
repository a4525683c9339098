#include "core/formats/paddle/op_table.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"

namespace hookscope::paddle {
namespace {

using ArgumentKind = OpSpelling::Argument::Kind;

bool isSameName(std::string_view a, std::string_view b) {
  const auto plain = [](std::string_view name) {
    std::string result = lowerCase(name);
    std::erase(result, '_');
    return result;
  };
  return plain(a) == plain(b);
}

OpSpelling::Argument argumentOf(std::string_view word) {
  OpSpelling::Argument argument;
  if (word[0] == '*' || word[0] == '.') {
    argument.kind = word[0] == '*' ? ArgumentKind::MutableAttribute : ArgumentKind::Attribute;
    word.remove_prefix(1);
  }
  const std::vector<std::string_view> names = split(word, '=');
  argument.name = names[0];
  argument.legacyNames.assign(names.begin() + 1, names.end());
  argument.legacyNames.push_back(argument.name);
  return argument;
}

/// Attributes that say how and where Paddle runs an op, and nothing of its result.
bool isHousekeeping(const std::string& name) {
  static const std::set<std::string_view> kNames = {
      "struct_name", "place",           "place_type",        "stop_gradient",     "force_cpu", "infer_flags",
      "name",        "with_quant_attr", "workspace_size_MB", "exhaustive_search", "use_addto", "in_dtype"};
  return kNames.contains(name) || name.starts_with("op_") || name.starts_with("hookscope") ||
         name.starts_with("Scale_") || name.find("mkldnn") != std::string::npos ||
         name.find("onednn") != std::string::npos || name.find("cudnn") != std::string::npos || name == "use_quantizer";
}

void addAttributes(const FileOp& op, const std::set<std::string>& taken, BoundOp& bound) {
  for (size_t i = 0; i < op.attributes.keys.size(); ++i) {
    const std::string& name = op.attributes.keys[i];
    if (!isHousekeeping(name) && !taken.contains(name)) bound.attributes.add(name, op.attributes.items[i]);
  }
}

bool bindPirInputs(const FileOp& op, BoundOp& bound) {
  size_t next = 0;
  for (const OpSpelling::Argument& argument : bound.spelling->arguments) {
    if (argument.kind == ArgumentKind::Attribute || next == op.inputs.size()) continue;
    bound.inputs.push_back({argument.name, &op.inputs[next++], argument.kind != ArgumentKind::Tensor});
  }
  addAttributes(op, {}, bound);
  return next == op.inputs.size();
}

bool bindLegacyInputs(const FileOp& op, BoundOp& bound) {
  static const Slot kAbsent;
  std::set<std::string> taken;
  for (const OpSpelling::Argument& argument : bound.spelling->arguments) {
    const Slot* slot = nullptr;
    const Operand* attribute = nullptr;
    for (const std::string& name : argument.legacyNames) {
      for (const Slot& input : op.inputs) {
        if (!isSameName(input.name, name)) continue;
        taken.insert(input.name);
        if (slot == nullptr && !input.variables.empty()) slot = &input;
      }
      if (argument.kind == ArgumentKind::Tensor || op.attributes.find(name) == nullptr) continue;
      taken.insert(name);
      const bool isOpen = attribute == nullptr || (attribute->kind == TreeKind::List && attribute->items.empty());
      if (isOpen) attribute = op.attributes.find(name);
    }
    if (slot != nullptr || argument.kind == ArgumentKind::Tensor) {
      bound.inputs.push_back({argument.name, slot != nullptr ? slot : &kAbsent, argument.kind != ArgumentKind::Tensor});
    } else if (attribute != nullptr) {
      bound.attributes.add(argument.name, *attribute);
    }
  }
  addAttributes(op, taken, bound);
  return std::ranges::all_of(op.inputs, [&](const Slot& s) { return s.variables.empty() || taken.contains(s.name); });
}

}  // namespace

void OpTable::addOne(std::string_view spelling, std::function<Tensor(const Arguments&)> run) {
  addMany(spelling, [run = std::move(run)](const Arguments& arguments) { return Tensors{run(arguments)}; });
}

void OpTable::addMany(std::string_view spelling, std::function<Tensors(const Arguments&)> run) {
  insert(spelling, {.run = std::move(run)}, nullptr);
}

void OpTable::addComposite(std::string_view spelling, std::function<void(Node&, GraphBuilder&)> expand) {
  insert(spelling, {}, std::move(expand));
}

void OpTable::insert(std::string_view spelling, Op op, std::function<void(Node&, GraphBuilder&)> expand) {
  const std::vector<std::string_view> words = split(spelling, ' ');
  const std::string_view names = words[0].substr(words[0].starts_with('/') ? 1 : 0);
  op.canonical = names.substr(0, names.find_first_of(",/"));
  auto entry = std::make_shared<OpSpelling>(OpSpelling{.expand = std::move(expand)});
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    if (word->starts_with('~')) {
      op.canonical = word->substr(1);
    } else if (word->starts_with('>')) {
      const std::vector<std::string_view> parts = split(word->substr(1), '@');
      const size_t position = parts.size() > 1 ? std::stoul(std::string(parts[1])) : entry->results.size();
      entry->results.push_back({std::string(parts[0]), position});
    } else {
      entry->arguments.push_back(argumentOf(*word));
    }
  }
  if (entry->results.empty()) entry->results.push_back({"Out"});
  entry->op = std::make_shared<const Op>(std::move(op));

  const std::vector<std::string_view> byFormat = split(words[0], '/');
  for (const std::string_view name : split(byFormat.front(), ',')) pir_[std::string(name)] = entry;
  for (const std::string_view name : split(byFormat.back(), ',')) legacy_[std::string(name)] = entry;
}

const OpSpelling* OpTable::find(const FileOp& op, bool isLegacy) const {
  std::string_view name = op.plainType;
  if (!isLegacy && !op.type.starts_with("pd_op.")) return nullptr;
  const Entries& entries = isLegacy ? legacy_ : pir_;
  if (!isLegacy && !entries.contains(name) && name.ends_with('_')) name.remove_suffix(1);
  const auto found = entries.find(name);
  return name.empty() || found == entries.end() ? nullptr : found->second.get();
}

BoundOp bindAsSpelled(const FileOp& op) {
  BoundOp bound;
  for (const Slot& slot : op.inputs) {
    bound.inputs.push_back({slot.name.empty() ? std::to_string(bound.inputs.size()) : slot.name, &slot, false});
  }
  addAttributes(op, {}, bound);
  for (const Slot& slot : op.outputs)
    bound.results.insert(bound.results.end(), slot.variables.begin(), slot.variables.end());
  return bound;
}

BoundOp bindOp(const FileOp& op, bool isLegacy) {
  BoundOp bound{.spelling = opTable().find(op, isLegacy)};
  // An operand that is not understood may change the result, so the op then counts as unknown.
  if (bound.spelling == nullptr || !(isLegacy ? bindLegacyInputs(op, bound) : bindPirInputs(op, bound))) {
    return bindAsSpelled(op);
  }
  for (const OpSpelling::Result& result : bound.spelling->results) {
    Names names = op.output(result.legacySlot);
    if (!isLegacy && result.position < op.outputs.size()) names = op.outputs[result.position].variables;
    bound.results.insert(bound.results.end(), names.begin(), names.end());
  }
  return bound;
}

}  // namespace hookscope::paddle
