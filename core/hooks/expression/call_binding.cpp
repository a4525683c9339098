#include "core/hooks/expression/call_binding.h"

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/hooks/expression/functions.h"

namespace hookscope::expression {
namespace {

using Spellings = std::map<std::string, std::string>;

const Spellings kFunctionSpellings{
    {"clamp", "clip"}, {"to", "astype"}, {"amax", "max"}, {"amin", "min"}, {"mse_loss", "mse"}};
const Spellings kKeywordSpellings{{"dim", "axis"}, {"keepdim", "keepdims"}, {"min", "low"},
                                  {"max", "high"}, {"a_min", "low"},        {"a_max", "high"},
                                  {"p", "ord"},    {"correction", "ddof"},  {"target", "labels"}};
const Spellings kWaysAround{
    {"half", "Write astype(x, float16)."},
    {"bfloat16", "Write astype(x, bfloat16)."},
    {"float", "Write astype(x, float32) for a tensor, and inf or nan for those numbers."},
    {"double", "Write astype(x, float64)."},
    {"long", "Write astype(x, int64)."},
    {"int", "Write astype(x, int64), or divide with //."},
    {"bool", "Write astype(x, bool)."},
    {"size", "Write x.shape."},
    {"dim", "Write x.ndim."},
    {"pow", "Write x ** y."},
    {"square", "Write x ** 2."},
    {"matmul", "Write a @ b."},
    {"masked_fill", "Write where(mask, value, x)."},
    {"nan_to_num", "Write where(isfinite(x), x, 0)."},
    {"unsqueeze", "Index with None, as in x[:, None]."},
    {"clone", "Leave it out: an assignment never writes into another name's tensor."},
    {"item", "Leave it out: a tensor of one element serves as a number."},
    {"print", "A hook's capture shows what it was handed."},
};

const std::string& respelt(const Spellings& spellings, const std::string& name) {
  const auto found = spellings.find(name);
  return found == spellings.end() ? name : found->second;
}

const Function& functionNamed(const std::string& name, TextSpan span) {
  const auto& functions = allFunctions();
  const auto found = std::ranges::find(functions, respelt(kFunctionSpellings, name), &Function::name);
  if (found != functions.end()) return *found;

  Error problem = error("there is no function \"{}\"", name).over(span);
  if (kWaysAround.contains(name)) throw Error(problem.withHint(kWaysAround.at(name)));
  if (name.ends_with('_')) throw Error(problem.withHint("Nothing works in place. Assign instead, as in x[...] = 0."));
  std::vector<std::string> names;
  names.reserve(functions.size());
  for (const Function& function : functions) names.push_back(function.name);
  const bool isNear = !nearestNames(name, names).empty();
  throw Error(problem.withHint(isNear ? suggestion(name, names) : "The functions are: " + join(names, ", ") + "."));
}

}  // namespace

CallBinding::CallBinding(const std::string& name, TextSpan span)
    : function_(&functionNamed(name, span)), arguments_(function_->parameters.size()) {}

Error CallBinding::misuse(const std::string& cause, TextSpan span) const {
  return Error(cause).over(span).withHint("Write " + function_->usage() + ".");
}

void CallBinding::addPositional(Term argument) {
  if (hasKeyword_) throw misuse("an argument without a name cannot follow one with a name", argument.span);
  if (positionalCount_ == arguments_.size())
    throw misuse(function_->name + " is given too many arguments", argument.span);
  arguments_[positionalCount_++] = std::move(argument);
}

void CallBinding::addKeyword(const std::string& keyword, TextSpan span, Term argument) {
  const auto& parameters = function_->parameters;
  auto found = std::ranges::find(parameters, keyword);
  if (found == parameters.end()) found = std::ranges::find(parameters, respelt(kKeywordSpellings, keyword));
  if (found == parameters.end()) throw misuse(fmt::format("{} has no argument \"{}\"", function_->name, keyword), span);
  std::optional<Term>& slot = arguments_[found - parameters.begin()];
  if (slot) throw misuse(fmt::format("{} is given \"{}\" twice", function_->name, *found), span);
  slot = std::move(argument);
  hasKeyword_ = true;
}

std::vector<Term> CallBinding::finish(TextSpan call) {
  std::vector<Term> terms;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (!arguments_[i] && i < function_->requiredCount) {
      throw misuse(fmt::format("{} needs its argument \"{}\"", function_->name, function_->parameters[i]), call);
    }
    terms.push_back(std::move(arguments_[i]).value_or(Term{}));
  }
  return terms;
}

}  // namespace hookscope::expression
