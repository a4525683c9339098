#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "core/graph/builder.h"

/// The small pieces of PyTorch's export schema, from JSON to plain values.
namespace hookscope::pt2 {

using Json = nlohmann::json;

/// The member, or an empty object if it is absent or null.
const Json& memberOrEmpty(const Json& object, const char* key);

std::optional<DType> dtypeOf(const Json& code);
std::string dtypeNameOf(const Json& code);

/// Sizes or strides as they were at export; -1 for one that depends on the data.
Ints exportedSizes(const Json& sizes);
/// `ranges` is the program's `range_constraints`.
std::vector<Dimension> dimensionsOf(const Json& sizes, const Json& ranges);

/// Looks up a tensor or a computed number by its name.
using Resolve = std::function<ValueId(const std::string&)>;
Operand operandOf(const Json& argument, const Resolve& resolve);

/// Puts a flat list of arguments into the structure that an `in_spec` or `out_spec` gives.
Operand unflatten(const std::string& spec, std::vector<Operand> flat);

struct StackEntry {
  CallScope scope;
  std::string className;
};
/// A node's `nn_module_stack`, root first. A call's key is its name in `module_call_graph`.
std::vector<StackEntry> parseModuleStack(std::string_view text);

}  // namespace hookscope::pt2
