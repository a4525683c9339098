#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/commands/commands.h"
#include "app/commands/terminal.h"
#include "core/base/text.h"
#include "core/session/session_file.h"

namespace hookscope::commands {
namespace {

using Json = nlohmann::ordered_json;

std::string dtypeOf(const Value& value) { return value.dtype ? std::string(nameOf(*value.dtype)) : "?"; }

std::string describe(const Graph& graph, const Operand& operand) {
  if (operand.isConstant()) return toString(operand.constant);
  if (operand.isLeaf()) {
    const Value& value = graph.values[operand.leaf];
    return value.isNumber ? "number" : dtypeOf(value) + declaredShape(value);
  }
  std::vector<std::string> items;
  items.reserve(operand.items.size());
  for (size_t i = 0; i < operand.items.size(); ++i) {
    items.push_back((operand.kind == TreeKind::Dict ? operand.keys[i] + "=" : "") + describe(graph, operand.items[i]));
  }
  return "(" + join(items, ", ") + ")";
}

Json valuesToJson(const Graph& graph, const std::vector<ValueId>& ids) {
  Json list = Json::array();
  for (const ValueId id : ids) {
    const Value& value = graph.values[id];
    Json shape = value.shape ? Json::array() : Json();
    for (const Dimension& axis : value.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(axis.isDynamic() ? Json(axis.symbol) : Json(axis.size));
    }
    list.push_back({{"name", value.name}, {"dtype", dtypeOf(value)}, {"shape", shape}});
  }
  return list;
}

Json modulesToJson(const Graph& graph) {
  std::vector<std::vector<const ModuleCall*>> calls(graph.sites->size());
  for (const ModuleCall& call : graph.calls) calls[call.site].push_back(&call);
  Json list = Json::array();
  for (SiteId id = 0; id < calls.size(); ++id) {
    const Site& site = (*graph.sites)[id];
    if (site.kind != SiteKind::Module) continue;
    const ModuleCall none;
    const ModuleCall& call = calls[id].empty() ? none : *calls[id].front();
    Json args = Json::array();
    for (const Operand& arg : call.args.items) args.push_back(describe(graph, arg));
    Json kwargs = Json::object();
    for (size_t i = 0; i < call.kwargs.keys.size(); ++i)
      kwargs[call.kwargs.keys[i]] = describe(graph, call.kwargs.items[i]);
    list.push_back({{"name", site.name},
                    {"class", site.type},
                    {"calls", calls[id].size()},
                    {"signature", call.hasSignature},
                    {"args", args},
                    {"kwargs", kwargs},
                    {"output", describe(graph, call.result)}});
  }
  return list;
}

Json opsToJson(const SiteTree& sites, const std::map<std::string, std::vector<SiteId>>& byType) {
  Json list = Json::array();
  for (const auto& [type, ids] : byType) {
    Json names = Json::array();
    for (const SiteId id : ids) names.push_back(sites[id].name);
    list.push_back({{"type", type}, {"ops", names}});
  }
  return list;
}

Json modelToJson(const Model& model) {
  const Graph& graph = model.graph;
  int64_t parameters = 0;
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (graph.values[id].role == ValueRole::Parameter) parameters += elementCount(model.weights.shapeOf(id));
  }
  Json notes = Json::array();
  for (const ModelNote& note : model.notes) notes.push_back({{"kind", note.kind}, {"text", note.text}});
  return {{"format", 1},
          {"model", model.format},
          {"training", model.isTraining},
          {"ops", std::ranges::count_if(model.sites(), [](const Site& site) { return !site.plainType.empty(); })},
          {"parameters", parameters},
          {"inputs", valuesToJson(graph, graph.main.inputs)},
          {"outputs", valuesToJson(graph, graph.main.outputs)},
          {"modules", modulesToJson(graph)},
          {"unsupported", opsToJson(model.sites(), unknownOps(graph))},
          {"no_gradient", opsToJson(model.sites(), opsWithoutGradient(graph))},
          {"notes", notes}};
}

void printLine(const std::string& line) { say("{}\n", oneLine(line)); }

std::string textOf(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

std::string listed(const Json& items) {
  std::vector<std::string> parts;
  for (const auto& [key, item] : items.items()) parts.push_back((items.is_object() ? key + "=" : "") + textOf(item));
  return join(parts, ", ");
}

void printSection(const char* title, const Json& items, std::string (*line)(const Json&)) {
  if (items.empty()) return;
  say("\n{}\n", title);
  for (const Json& item : items) printLine("  " + line(item));
}

std::string valueLine(const Json& value) {
  return fmt::format("{}  {}[{}]", textOf(value["name"]), textOf(value["dtype"]),
                     value["shape"].is_null() ? "?" : listed(value["shape"]));
}

std::string moduleLine(const Json& module) {
  std::string line = textOf(module["name"]) + "  " + textOf(module["class"]);
  if (module["calls"] == 0) return line;
  const char* between = module["args"].empty() || module["kwargs"].empty() ? "" : ", ";
  line += fmt::format("({}{}{}) -> {}", listed(module["args"]), between, listed(module["kwargs"]),
                      textOf(module["output"]));
  return module["calls"] == 1 ? line : fmt::format("{}  ({} calls)", line, textOf(module["calls"]));
}

std::string opsLine(const Json& ops) { return textOf(ops["type"]) + ": " + listed(ops["ops"]); }

}  // namespace

int inspect(const Path& file, bool asJson) {
  const Json model = modelToJson(*loadModelOf(openSession(file)));
  if (asJson) {
    say("{}\n", model.dump(2, ' ', true, Json::error_handler_t::replace));
    return kDone;
  }
  printLine(fmt::format("{}: {}, {} ops, {} parameters, {} mode", file.filename().string(), textOf(model["model"]),
                        textOf(model["ops"]), textOf(model["parameters"]),
                        model["training"].get<bool>() ? "train" : "eval"));
  printSection("Inputs", model["inputs"], valueLine);
  printSection("Outputs", model["outputs"], valueLine);
  printSection("Modules", model["modules"], moduleLine);
  printSection("Ops that Hookscope cannot run", model["unsupported"], opsLine);
  printSection("Ops that Hookscope cannot differentiate", model["no_gradient"], opsLine);
  printSection("Notes", model["notes"], [](const Json& note) { return textOf(note["text"]); });
  return kDone;
}

}  // namespace hookscope::commands
