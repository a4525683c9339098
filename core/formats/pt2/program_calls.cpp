// A program's module calls: which one a node is in, and their signatures.
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/formats/pt2/program.h"
#include "core/formats/stack_trace.h"

namespace hookscope::pt2 {

NodeOrigin ProgramReader::readOrigin(const Json& json) {
  const Json& metadata = memberOrEmpty(json, "metadata");
  NodeOrigin origin{.source = parseStackTrace(metadata.value("stack_trace", ""))};
  for (StackEntry& entry : parseModuleStack(metadata.value("nn_module_stack", ""))) {
    builder_.declareModule(entry.scope.path, entry.className);
    if (!entry.scope.path.empty()) origin.calls.push_back(std::move(entry.scope));
  }
  return origin;
}

// Inside a no_grad or autocast block, export leaves the marks that it should have turned into a signature.
void ProgramReader::readTracepoint(const Json& json, Scope& scope) {
  std::vector<Operand> marked;
  std::string kind;
  for (const Json& input : json.at("inputs")) {
    if (input.value("name", "").empty()) marked.push_back(operandIn(scope, input.at("arg")));
    if (input.at("name") == "kind") kind = input.at("arg").value("as_string", "");
  }
  bindNames(json.at("outputs"), Operand::list(marked).leaves(), scope);
  if (const NodeOrigin origin = readOrigin(json); !origin.calls.empty()) {
    tracepoints_[origin.calls.back().key + " " + kind] = std::move(marked);
  }
}

void ProgramReader::readSignatures(const std::vector<Operand>& inputs, const std::vector<Operand>& outputs) {
  const auto flatList = [&](const std::string& key, const Json& signature, const std::string& side) {
    if (const auto marked = tracepoints_.find(key + " module_call_" + side); marked != tracepoints_.end())
      return marked->second;
    std::vector<Operand> flat;
    for (const Json& argument : signature.at(side)) flat.push_back(operand(argument));
    return flat;
  };
  for (const Json& entry : program_.at("graph_module").at("module_call_graph")) {
    const auto key = entry.at("fqn").get<std::string>();
    const std::string path = key.substr(0, key.rfind('@'));
    builder_.declareModule(path, {});
    const Json& signature = memberOrEmpty(entry, "signature");
    if (signature.empty()) continue;
    try {
      Operand arguments = unflatten(signature.at("in_spec"), key.empty() ? inputs : flatList(key, signature, "inputs"));
      Operand result = unflatten(signature.at("out_spec"), key.empty() ? outputs : flatList(key, signature, "outputs"));
      if (arguments.items.size() != 2) continue;
      builder_.setSignature(key,
                            {path, std::move(arguments.items[0]), std::move(arguments.items[1]), std::move(result)});
    } catch (const Error&) {
      // Decomposing can remove a value that a signature names. The call then goes by what crosses its boundary.
      continue;
    }
  }
}

}  // namespace hookscope::pt2
