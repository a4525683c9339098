#include <numeric>

#include "core/base/text.h"
#include "core/formats/load_model.h"
#include "core/hooks/check.h"
#include "core/hooks/site_pattern.h"
#include "tests/fuzz/target.h"

namespace hookscope::fuzz {
namespace {

Object counting(const Shape& shape, DType dtype) {
  std::vector<double> values(elementCount(shape));
  std::iota(values.begin(), values.end(), 0);
  return Object::of(Tensor::fromValues(values, shape, dtype));
}

/// A value of each kind, under the names that the seeds use.
Scope smallScope() {
  Object kwargs = Object::dict();
  kwargs.add("mask", counting({2}, DType::Bool));
  kwargs.add("cache", {});
  return {{"x", counting({2, 3, 4}, DType::Float32)},
          {"row", counting({4}, DType::Float16)},
          {"ids", counting({2, 3}, DType::Int64)},
          {"odd", counting({4}, DType::UInt8)},
          {"e", counting({0, 3}, DType::Float64)},
          {"args", Object::list({counting({}, DType::BFloat16), Object::of({})})},
          {"kwargs", kwargs},
          {"key", Object::literal(std::string("a.é.weight"))}};
}

void runExpression(std::string_view input) {
  static const Scope start = smallScope();
  const Expression expression = Expression::parseStatements(std::string(input));
  expression.uses({"x", "kwargs"});
  Scope scope = start;
  expression.run(scope);
}

Seeds expressionSeeds() {
  Seeds seeds{"key.replace('a', 'b')[::-1].removeprefix('t') + key[2]", "kwargs['mask'] = ~kwargs.mask; a, b = args",
              "e.T @ e if None in args else odd ** odd // ids[0, 1]", "cross_entropy(x, ids % 4) + max(e, axis=1)",
              "row[ids % 4] += astype(args[0], int8)"};
  const std::string answers = readFile("tests/fixtures/expressions/answers.tsv");
  for (const std::string_view line : split(answers, '\n')) seeds.emplace_back(line.substr(0, line.find('\t')));
  return seeds;
}

/// The first line is a site pattern, and the rest a pre hook's edit.
void checkAgainstModel(std::string_view input) {
  static const auto model = loadModel("tests/fixtures/models/files/tied.pt2");
  const std::string pattern(input.substr(0, input.find('\n')));
  if (pattern.size() == input.size()) matchKept(model->sites(), pattern);
  checkHook(model->graph, {.name = "h",
                           .kind = HookKind::Pre,
                           .at = pattern,
                           .withKwargs = true,
                           .edit = std::string(input.substr(pattern.size()))});
}

Seeds patternSeeds() {
  return {
      ".\nargs[0] = kwargs['a'][-1]", "**\n",           "*.weight", "value:**", "class:torch.nn.Linear\n", "op:*/*\n",
      "type:aten.linear.default\n",   "module.head.*\n"};
}

const AddTarget kExpression("expression", {runExpression, expressionSeeds});
const AddTarget kSitePattern("site-pattern", {checkAgainstModel, patternSeeds});

}  // namespace
}  // namespace hookscope::fuzz
