#include "core/inputs/batches.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/arrays.h"
#include "core/inputs/generated.h"
#include "core/inputs/sizes.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/tensor/convert.h"

namespace hookscope {
namespace {

using Source = InputSpec::Source;

Tensor readExtra(const InputSpec& spec) {
  if (spec.source != Source::File && spec.source != Source::Values) {
    fail("the model does not take it, so it needs a `file` or `values`");
  }
  Tensor tensor = spec.source == Source::File ? readInputFile(spec, {}) : spec.values;
  if (spec.source == Source::File && isTableFile(spec.path)) tensor = ops::squeeze(tensor, {1});
  return tensor.dtype() == DType::Float64 ? convert(tensor, DType::Float32) : tensor;
}

Tensor readWhole(const Model& model, const InputSpec& spec, const Value& input) {
  if (spec.source == Source::File) return readInputFile(spec, input);
  if (spec.source == Source::Random && spec.shape) {
    return randomInput(model, static_cast<ValueId>(&input - model.graph.values.data()), *spec.shape, spec.text,
                       spec.seed);
  }
  return spec.source == Source::Values ? spec.values : Tensor();
}

/// With no inputs given, the model's example is the data, as far as its batch size is free.
std::vector<InputSpec> examplesToCut(const Model& model) {
  std::vector<InputSpec> specs;
  for (const ValueId id : model.graph.main.inputs) {
    const Value& input = model.graph.values[id];
    const auto example = model.exampleInputs.find(input.name);
    if (example != model.exampleInputs.end() && input.shape && !input.shape->empty() &&
        input.shape->front().isDynamic()) {
      specs.push_back({.name = input.name, .values = example->second});
    }
  }
  return specs;
}

}  // namespace

InputBatches::InputBatches(const Model& model, std::vector<InputSpec> specs, int64_t rows,
                           const std::vector<std::string>& mentioned)
    : model_(model), rows_(rows) {
  if (rows > 0 && specs.empty()) specs = examplesToCut(model);
  for (InputSpec& spec : specs) {
    Feed& feed = feeds_.emplace_back(Feed{std::move(spec)});
    for (const ValueId id : model.graph.main.inputs) {
      const Value& input = model.graph.values[id];
      if (input.name == feed.spec.name || input.name == lowerCase(feed.spec.name)) feed.input = &input;
    }
    try {
      if (feed.input == nullptr && std::ranges::count(mentioned, feed.spec.name) > 0) feed.whole = readExtra(feed.spec);
      if (feed.input != nullptr && rows > 0) feed.whole = readWhole(model, feed.spec, *feed.input);
    } catch (Error& problem) {
      throw problem.within(fmt::format("input \"{}\"", feed.spec.name)).at(feed.spec.place);
    }
    if (rows > 0 && feed.whole.defined() && feed.whole.rank() > 0) dataRows_ = std::max(dataRows_, feed.whole.size(0));
  }
}

Batch InputBatches::at(int64_t step) const {
  Ints rows(dataRows_ > 0 ? rows_ : 0);
  for (int64_t i = 0; i < rows.size(); ++i) rows[i] = (step * rows_ + i) % dataRows_;
  Batch batch;
  std::vector<InputSpec> specs;
  for (const Feed& feed : feeds_) {
    const bool isData =
        !rows.empty() && feed.whole.defined() && feed.whole.rank() > 0 && feed.whole.size(0) == dataRows_;
    const Tensor part = isData ? ops::indexSelect(feed.whole, 0, Tensor::fromInts(rows, {rows_})) : feed.whole;
    if (feed.input == nullptr && part.defined()) {
      batch.extras[feed.spec.name] = part;
      continue;
    }
    InputSpec& spec = specs.emplace_back(feed.spec);
    if (!isData) continue;
    const bool isTable = spec.source == Source::File && isTableFile(spec.path);
    spec.source = Source::Values;
    spec.values = ops::reshape(part, plainShape(*feed.input, part.shape(), isTable));
  }
  batch.inputs = resolveInputs(model_, specs);
  return batch;
}

}  // namespace hookscope
