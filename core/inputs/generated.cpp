#include "core/inputs/generated.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "core/base/text.h"
#include "core/tensor/convert.h"

namespace hookscope {
namespace {

/// The standard library's distributions differ from one library to the next; its engines do not.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::mt19937_64 engine_;
};

template <class Next>
Tensor generate(DType dtype, const Shape& shape, Next next) {
  const Tensor values = Tensor::empty(DType::Float64, shape);
  for (int64_t position = 0; position < values.count(); ++position) {
    values.mutableData<double>()[position] = next(position);
  }
  return convert(values, dtype);
}

Tensor filled(DType dtype, const Shape& shape, double value) {
  return generate(dtype, shape, [value](int64_t) { return value; });
}

std::vector<double> exampleValues(const Model& model, const Value& input) {
  const auto example = model.exampleInputs.find(input.name);
  return example == model.exampleInputs.end() ? std::vector<double>() : example->second.toValues();
}

DType dtypeOf(const Model& model, const Value& input) {
  const auto example = model.exampleInputs.find(input.name);
  return input.dtype.value_or(example == model.exampleInputs.end() ? DType::Float32 : example->second.dtype());
}

/// The rows of the smallest table that the input indexes directly, or 0.
int64_t rowsIndexedBy(const Model& model, ValueId input) {
  const Graph& graph = model.graph;
  int64_t rows = 0;
  for (const Node& node : graph.nodes) {
    if (!node.op || (node.op->canonical != "embedding" && node.op->canonical != "gather")) continue;
    std::vector<ValueId> operands = node.args.leaves();
    // Paddle puts the ids before the table.
    if (node.op->canonical == "embedding" && node.args.find("x") != nullptr) std::ranges::reverse(operands);
    if (operands.size() != 2 || graph.origin(operands[1]) != input) continue;
    const ValueId table = graph.origin(operands[0]);
    if (!model.weights.contains(table) || model.weights.shapeOf(table).size() != 2) continue;
    const int64_t size = model.weights.shapeOf(table)[0];
    rows = rows == 0 ? size : std::min(rows, size);
  }
  return rows;
}

/// The least and the most. What the example spans is valid, but for negative marks such as a label of -100.
std::pair<double, double> validIds(const Model& model, ValueId input) {
  std::vector<double> seen = exampleValues(model, model.graph.values[input]);
  std::erase_if(seen, [](double id) { return id < 0; });
  if (!seen.empty()) return {std::ranges::min(seen), std::ranges::max(seen)};
  const int64_t rows = rowsIndexedBy(model, input);
  return {0, rows > 0 ? rows - 1 : 1};
}

bool mentions(const std::string& name, std::string_view word) { return name.find(word) != std::string::npos; }

/// The value that leaves a position visible.
double openMaskValue(const std::string& name, DType dtype, const std::vector<double>& example) {
  const bool isAdditive = !example.empty() && std::ranges::max(example) <= 0;
  if (isAdditive || mentions(name, "pad")) return 0;
  // In torch.nn's layers true hides a position, and no mask hides the first from itself.
  if (dtype == DType::Bool && !example.empty() && !mentions(name, "attention_mask")) return example.front();
  return 1;
}

}  // namespace

Tensor randomInput(const Model& model, ValueId input, const Shape& shape, const std::string& distribution,
                   uint64_t seed) {
  const std::string kind = distribution.empty() ? "normal" : lowerCase(distribution);
  if (kind != "normal" && kind != "uniform") {
    throw error("there is no distribution \"{}\"", distribution).withHint(suggestion(kind, {"normal", "uniform"}));
  }
  const DType dtype = dtypeOf(model, model.graph.values[input]);
  Random random(seed);
  if (isFloat(dtype)) {
    const auto draw = kind == "normal" ? &Random::normal : &Random::uniform;
    return generate(dtype, shape, [&](int64_t) { return (random.*draw)(); });
  }
  const std::pair<double, double> ids = dtype == DType::Bool ? std::pair(0.0, 1.0) : validIds(model, input);
  return generate(dtype, shape,
                  [&](int64_t) { return ids.first + std::floor(random.uniform() * (ids.second - ids.first + 1)); });
}

Tensor defaultInput(const Model& model, ValueId input, const Shape& shape, uint64_t seed) {
  const Value& value = model.graph.values[input];
  const std::string name = lowerCase(value.name);
  const DType dtype = dtypeOf(model, value);
  const std::vector<double> example = exampleValues(model, value);
  if (mentions(name, "mask")) return filled(dtype, shape, openMaskValue(name, dtype, example));
  if (isInteger(dtype) && mentions(name, "position") && !shape.empty()) {
    return generate(dtype, shape, [&](int64_t position) { return static_cast<double>(position % shape.back()); });
  }
  if (isInteger(dtype) && (mentions(name, "type_ids") || mentions(name, "segment"))) return filled(dtype, shape, 0);
  if (example.size() > 1 && std::ranges::count(example, example.front()) == std::ssize(example)) {
    return filled(dtype, shape, example.front());
  }
  // One is a valid length, count of steps and scale alike.
  if (value.isNumber || dtype == DType::Bool || (isInteger(dtype) && (shape.empty() || mentions(name, "len")))) {
    return filled(dtype, shape, 1);
  }
  return randomInput(model, input, shape, "normal", seed);
}

Tensor maskInput(const Model& model, ValueId input, const Tensor& isReal) {
  constexpr double kAdditiveHidden = -1e4;  // Fits float16.
  const Value& value = model.graph.values[input];
  const std::string name = lowerCase(value.name);
  const DType dtype = dtypeOf(model, value);
  const std::vector<double> example = exampleValues(model, value);
  const double open = openMaskValue(name, dtype, example);
  double hidden = 1 - open;
  if (open == 0 && isFloat(dtype) && !example.empty() && std::ranges::max(example) <= 0) {
    hidden = std::min(kAdditiveHidden, std::ranges::min(example));
  }
  return generate(dtype, isReal.shape(), [&](int64_t position) { return isReal.at(position) != 0 ? open : hidden; });
}

}  // namespace hookscope
