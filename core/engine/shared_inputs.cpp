#include "core/engine/shared_inputs.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/inputs/batches.h"

namespace hookscope {
namespace {

bool haveSameName(const Value& a, const Value& b) { return lowerCase(a.name) == lowerCase(b.name); }

bool areOfOneKind(const Value& a, const Value& b) {
  return (!a.dtype || !b.dtype || isFloat(*a.dtype) == isFloat(*b.dtype)) &&
         (!a.shape || !b.shape || a.shape->size() == b.shape->size());
}

}  // namespace

std::vector<std::optional<size_t>> pairInputs(const Graph& from, const Graph& to) {
  std::vector<std::optional<size_t>> pairs(to.main.inputs.size());
  for (const auto belongTogether : {haveSameName, areOfOneKind}) {
    for (size_t i = 0; i < pairs.size(); ++i) {
      for (size_t j = 0; j < from.main.inputs.size() && !pairs[i]; ++j) {
        const bool isFree = std::ranges::find(pairs, std::optional(j)) == pairs.end();
        if (isFree && belongTogether(from.values[from.main.inputs[j]], to.values[to.main.inputs[i]])) pairs[i] = j;
      }
    }
  }
  return pairs;
}

bool isSameFile(const Path& a, const Path& b) {
  std::error_code ignored;
  return a == b || std::filesystem::equivalent(a, b, ignored);
}

bool borrowsInputs(const Session& session, const Session& lender) {
  if (!session.inputs.empty()) return false;
  return !isSameFile(session.model, lender.model) || (session.file.empty() && !lender.inputs.empty());
}

std::vector<InputSpec> borrowedInputs(const Model& from, const Session& lender, const Model& to) {
  std::vector<std::string> allNames;
  allNames.reserve(lender.inputs.size());
  for (const InputSpec& spec : lender.inputs) allNames.push_back(spec.name);
  const Batch batch = InputBatches(from, lender.inputs, lender.train ? lender.train->batchSize : 0, allNames).at(0);

  std::vector<InputSpec> specs;
  const std::vector<std::optional<size_t>> pairs = pairInputs(from.graph, to.graph);
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (!pairs[i]) continue;
    specs.push_back(
        {.name = to.graph.values[to.graph.main.inputs[i]].name, .values = batch.inputs[*pairs[i]].asNumber(false)});
  }
  try {
    resolveInputs(to, specs);
  } catch (Error& problem) {
    throw problem.within("it cannot take the inputs of " + from.path.filename().string())
        .inFile(to.path.string())
        .withHint("Give each model a session with [inputs] that it takes.");
  }
  return specs;
}

}  // namespace hookscope
