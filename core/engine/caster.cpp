#include "core/engine/caster.h"

#include <algorithm>

#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/straight_through.h"
#include "core/tensor/loop.h"
#include "core/tensor/weight_cache.h"

namespace hookscope::engine {
namespace {

using Rule = NodePrecision::Rule;

/// Any large weight has a few elements so near zero that they are flushed.
constexpr int64_t kElementsPerHarmlessFlush = 100;

bool isCastable(const Tensor& tensor) { return isTensor(tensor) && elementOf(tensor.dtype()) == Element::Float; }

const Operand* itemOf(const Operand* source, size_t place) {
  return source != nullptr && place < source->items.size() ? &source->items[place] : nullptr;
}

/// Whether the argument at this place goes along when the node runs in `dtype`.
bool takesPart(const Object& args, size_t place, const NodePrecision& precision, DType dtype) {
  if (place < args.keys.size() && args.keys[place] == "dtype_of") return false;  // Only its dtype is read.
  if (std::ranges::count(precision.numbers, place) > 0) return false;
  return dtype == DType::Float32 || std::ranges::count(precision.normWeights, place) == 0;
}

bool readsFloat32(const Object& args, const NodePrecision& precision) {
  const auto isFloat32 = [](const Tensor& tensor) { return isCastable(tensor) && tensor.dtype() == DType::Float32; };
  for (size_t i = 0; i < args.items.size(); ++i) {
    if (takesPart(args, i, precision, precision.dtype) && std::ranges::any_of(args.items[i].leaves(), isFloat32))
      return true;
  }
  return false;
}

/// A weight is rounded once, however many runs read it.
Tensor convertWeight(const Tensor& weight, DType dtype, CastLoss& loss) {
  const size_t bytes = withoutRepeats(weight).count() * bytesInMemory(dtype);
  const auto entry = WeightCache(weight, nameOf(dtype), bytes).findOrMake([&] {
    CastLoss lost;
    const Tensor rounded = convert(weight.detached(), dtype, &lost);
    rounded.storage()->markAsWeight();
    return std::pair(rounded, lost);
  });
  loss = entry->second;
  return entry->first;
}

bool needsRounding(DType dtype) { return isLowPrecision(dtype) || (isInteger(dtype) && bytesInFile(dtype) < 8); }

}  // namespace

void Caster::respell(NodeId id, Object& args, Object& kwargs) const {
  const NodePrecision& precision = plan_.nodes[id];
  for (const auto& [name, value] : precision.respellings) {
    Object* target = args.find(name) != nullptr ? args.find(name) : kwargs.find(name);
    const auto* number = std::get_if<double>(&value);
    if (target == nullptr) {
      kwargs.add(name, Object::literal(value));
    } else if (target->isLeaf() && number != nullptr) {
      target->leaf = ops::full(target->leaf.shape(), *number, target->leaf.dtype());
    } else {
      *target = Object::literal(value);
    }
  }
}

Tensor Caster::cast(const Tensor& tensor, DType dtype, CastLoss& loss) {
  const bool isWorthKeeping = tensor.storage()->isWeight() && isLowPrecision(dtype);
  CastLoss lost;
  const Tensor converted = isWorthKeeping ? convertWeight(tensor, dtype, lost) : convert(tensor, dtype, &lost);
  loss += lost;
  Tensor result = ops::withGradientOf(tensor, converted);
  if (result.slot() != 0) history_.tape.roundGradient(result.slot(), dtype);
  return result;
}

void Caster::enter(const Tensor& from, const Tensor& to, const Place& place, const std::string& value,
                   const std::string& reason, CastLoss loss) {
  if (place.site == kNoSite) return;
  recorder_.send(CastEvent{place, value, from.dtype(), to.dtype(), reason, from.count(), loss});
  if (to.slot() != 0 && from.slot() != 0) history_.castWatches.push_back({to.slot(), from.slot(), place, value});
}

void Caster::decorate(Object& object, const Operand& source, const Place& place) {
  for (size_t i = 0; i < std::min(object.items.size(), source.items.size()); ++i)
    decorate(object.items[i], source.items[i], place);
  if (!object.isLeaf() || !source.isLeaf() || !isCastable(object.leaf)) return;
  const ValueId weight = graph_.origin(source.leaf);
  const std::optional<DType> dtype = plan_.storedAs[weight];
  if (!dtype || object.leaf.dtype() == *dtype) return;
  CastLoss loss;
  Tensor result = cast(object.leaf, *dtype, loss);
  // This cast is no part of Paddle's program, so the ledger has it only where the weight does not fit.
  if (loss.overflowed > 0 || loss.flushed * kElementsPerHarmlessFlush > result.count())
    enter(object.leaf, result, place, graph_.values[weight].name, "O2 casts the weights before the run", loss);
  object.leaf = std::move(result);
}

void Caster::castEach(Object& object, const Operand* source, const NodePrecision& precision, DType dtype,
                      const Place& place) {
  for (size_t i = 0; i < object.items.size(); ++i)
    castEach(object.items[i], itemOf(source, i), precision, dtype, place);
  if (!object.isLeaf() || !isCastable(object.leaf) || object.leaf.dtype() == dtype) return;
  const Value* value = source != nullptr && source->isLeaf() ? &graph_.values[graph_.origin(source->leaf)] : nullptr;
  const bool isStored = value != nullptr && value->role != ValueRole::Computed && value->role != ValueRole::Constant;
  if (precision.rule == Rule::CastStored && !isStored) return;
  CastLoss loss;
  Tensor result = cast(object.leaf, dtype, loss);
  enter(object.leaf, result, place, value != nullptr ? value->name : "", precision.reason, loss);
  object.leaf = std::move(result);
}

void Caster::castInputs(NodeId id, const Place& place, Object& args, Object& kwargs) {
  const Node& node = graph_.nodes[id];
  const NodePrecision& precision = plan_.nodes[id];
  if (Object* like = args.find("dtype_of"); like != nullptr && !precision.isOverridden)
    like->leaf = asStored(node.args.find("dtype_of")->leaf, like->leaf);
  if (precision.readsDecoratedWeights) {
    decorate(args, node.args, place);
    decorate(kwargs, node.kwargs, place);
  }
  if (precision.rule == Rule::Keep) return;
  if (precision.rule == Rule::Refuse) throw Error(precision.reason);
  DType dtype = precision.dtype;
  if (precision.rule == Rule::Widest || precision.rule == Rule::Promote) {
    if (readsFloat32(args, precision)) {
      dtype = DType::Float32;
    } else if (precision.rule == Rule::Widest) {
      return;
    }
  }
  for (size_t i = 0; i < args.items.size(); ++i) {
    if (takesPart(args, i, precision, dtype)) castEach(args.items[i], itemOf(&node.args, i), precision, dtype, place);
  }
  if (precision.castsKwargs) castEach(kwargs, &node.kwargs, precision, dtype, place);
}

CastLoss Caster::finishResults(NodeId id, const Place& place, const Object& args, uint64_t firstSerial,
                               Tensors& results) {
  const Node& node = graph_.nodes[id];
  const NodePrecision& precision = plan_.nodes[id];
  const Tensor first = !args.items.empty() && args.items[0].isLeaf() ? args.items[0].leaf : Tensor();
  CastLoss loss;
  for (Tensor& result : results) {
    if (!result.defined() || result.isNumber()) continue;
    DType dtype = node.inPlace && first.defined() ? first.dtype() : result.dtype();
    // A plain norm's further results are its statistics.
    const bool isNormed =
        !precision.normWeights.empty() && (node.kind == Node::Kind::Composite || &result == results.data());
    if (isNormed && isCastable(first) && isCastable(result)) dtype = first.dtype();
    if (precision.isOverridden && elementOf(dtype) == Element::Float) dtype = precision.dtype;
    const bool isOwn = result.storage()->serial() >= firstSerial && !result.storage()->isWeight();
    if (dtype != result.dtype()) {
      result = cast(result, dtype, loss);
    } else if (isOwn && needsRounding(dtype)) {
      loss += roundInPlace(result);
    }
    // A result that is one of the inputs keeps the rounding that it has.
    if (result.slot() != 0 && !result.isSameAs(first)) history_.tape.roundGradient(result.slot(), dtype);
  }
  if (isExplicitCast(node) && isCastable(first) && isCastable(results.at(0)) && first.dtype() != results[0].dtype()) {
    CastLoss lost;
    convert(first, results[0].dtype(), &lost);
    const Operand& source = node.args.items[0];
    enter(first, results[0], place, source.isLeaf() ? graph_.values[source.leaf].name : "", "the model casts it", lost);
  }
  return loss;
}

Tensor Caster::asStored(ValueId value, const Tensor& tensor) {
  const std::optional<DType> dtype = plan_.storedAs[graph_.origin(value)];
  CastLoss loss;
  return dtype && isCastable(tensor) && tensor.dtype() != *dtype ? cast(tensor, *dtype, loss) : tensor;
}

}  // namespace hookscope::engine
