#include "core/analysis/diagnose/profiler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/engine/stepper.h"
#include "core/tensor/map.h"

namespace hookscope::diagnosis {
namespace {

constexpr int64_t kSampleSize = 512;
/// A very long loop's later calls keep one element each, so that memory stays bounded.
constexpr size_t kMostSampled = size_t{16} << 20;

std::vector<float> sampleOf(const Tensor& tensor, int64_t most) {
  // A large prime as the step meets every row and column, whatever the shape.
  constexpr int64_t kStep = 2'654'435'761;
  const int64_t count = tensor.count();
  std::vector<float> sample(std::min(count, most));
  for (int64_t i = 0; i < sample.size(); ++i) sample[i] = static_cast<float>(tensor.at(i * kStep % count));
  return sample;
}

/// Of the fields that a profile uses.
void merge(Statistics& into, const Statistics& more) {
  into.min = into.count == 0 ? more.min : std::min(into.min, more.min);
  into.max = into.count == 0 ? more.max : std::max(into.max, more.max);
  into.count += more.count;
  into.nan += more.nan;
  into.inf += more.inf;
  into.zeros += more.zeros;
  into.norm = std::hypot(into.norm, more.norm);
}

void noteGiven(Call& call, double value) {
  if (!std::isnan(call.largestGiven) && !(std::abs(value) <= std::abs(call.largestGiven))) call.largestGiven = value;
}

void noteGiven(Call& call, const Statistics& statistics) {
  noteGiven(call, statistics.min);
  noteGiven(call, statistics.max);
  if (statistics.inf > 0) noteGiven(call, std::numeric_limits<double>::infinity());
  if (statistics.nan > 0) noteGiven(call, std::nan(""));
}

/// ONNX stores a mask as it does a weight. Weights are not read a second time unless the result may hold one.
void noteStoredMasks(Call& call, const Object& args) {
  constexpr double kLeastMask = -1e4;
  if (call.isFinite() && call.statistics.min > kLeastMask) return;
  args.forEachLeaf([&](const Tensor& tensor) {
    if (!isTensor(tensor) || !isFloat(tensor.dtype()) || !tensor.storage()->isWeight()) return;
    const Statistics statistics = statisticsOf(tensor);
    const bool hasFill = statistics.inf > 0 || statistics.min <= kLeastMask;
    if (hasFill && statistics.nan == 0 && statistics.max <= 0) noteGiven(call, statistics);
  });
}

/// The share of a tensor's length that is lost in rounding it to `dtype`.
double lostInRounding(const Tensor& exact, double length, DType dtype) {
  const Tensors pair{convert(exact, DType::Float32), convert(exact, dtype)};
  const auto gap = [](float x, float y) { return x - y; };
  return statisticsOf(mapElements<float, float, float>(DType::Float32, pair, gap)).norm / length;
}

}  // namespace

std::vector<bool> innerNodesOf(const Graph& graph) {
  std::vector<bool> isInner(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    if (node.kind != Node::Kind::Composite) continue;
    forEachStep(graph, node.regions[0], [&](const Step& step) {
      if (step.kind == Step::Kind::Run) isInner[step.index] = true;
    });
  }
  return isInner;
}

Profiler::Profiler(const Graph& graph, std::stop_token stop, const std::optional<Focus>& focus)
    : graph_(graph), stop_(std::move(stop)), focus_(focus), isInner_(innerNodesOf(graph)) {}

void Profiler::beginStep(int step) {
  step_ = step;
  profile_ = {.firstBadStep = profile_.firstBadStep, .elements = profile_.elements};
  sampled_ = 0;
  worstGradientDamage_ = -1;
  turns_.clear();
  byValue_.clear();
  byStorage_.clear();
  lastSlots_.clear();
  gradientStorage_.clear();
}

void Profiler::noteCast(const CastEvent& cast) {
  if (cast.place.phase == Phase::Forward) overflowedInCasts_ += cast.loss.overflowed;
}

Call& Profiler::addCall(NodeId node, const Place& place) {
  if (place.step != step_) beginStep(place.step);
  const CallKey key{node, place.site, turns_[{node, place.site}]++};
  profile_.byKey[key] = static_cast<CallIndex>(profile_.calls.size());
  return profile_.calls.emplace_back(Call{.key = key, .place = place});
}

bool Profiler::isInFocus(CallIndex index) const { return focus_ && profile_.calls[index].key == focus_->key; }

CallIndex Profiler::producerOf(const Tensor& tensor, ValueId value) const {
  const uint64_t storage = tensor.storage()->serial();
  const auto named = byValue_.find(value);
  if (named != byValue_.end() && named->second.second == storage) return named->second.first;
  if (value != kNone && graph_.values[value].role != ValueRole::Computed) return kNoCall;
  if (const auto held = byStorage_.find(storage); held != byStorage_.end()) return held->second;
  return named != byValue_.end() ? named->second.first : kNoCall;
}

void Profiler::addReads(Call& call, const Object& given, const Object& cast, const Operand* source) {
  for (size_t i = 0; i < std::min(given.items.size(), cast.items.size()); ++i)
    addReads(call, given.items[i], cast.items[i],
             source != nullptr && i < source->items.size() ? &source->items[i] : nullptr);
  if (const auto* literal = std::get_if<double>(&given.constant)) noteGiven(call, *literal);
  if (!given.isLeaf() || !given.leaf.defined()) return;
  const Tensor& tensor = given.leaf;
  if (tensor.isNumber()) {
    noteGiven(call, tensor.item());
    return;
  }
  const ValueId value = source != nullptr && source->isLeaf() ? graph_.origin(source->leaf) : kNone;
  const CallIndex producer = producerOf(tensor, value);
  const bool isParameter = value != kNone && graph_.values[value].role == ValueRole::Parameter;
  if (producer == kNoCall && (!isParameter || tensor.count() == 1)) noteGiven(call, statisticsOf(tensor));
  call.reads.push_back({producer, value, tensor.slot(), cast.leaf.dtype()});
  call.touchesLowPrecision = call.touchesLowPrecision || isLowPrecision(cast.leaf.dtype());
  profile_.elements += tensor.count();
  if (focus_ && call.key == focus_->key) {
    profile_.closeUp.given.push_back(tensor.detached());
    profile_.closeUp.cast.push_back(cast.leaf.detached());
  }
}

void Profiler::finishCall(const Tensors& results) {
  const auto index = static_cast<CallIndex>(profile_.calls.size() - 1);
  Call& call = profile_.calls.back();
  uint32_t lastSlot = lastSlots_.empty() ? 0 : lastSlots_.back();
  call.givesNumber = std::ranges::none_of(results, isTensor);
  for (const Tensor& result : results) {
    if (!isTensor(result)) continue;
    if (call.statistics.count == 0) {
      call.dtype = result.dtype();
      call.sample = sampleOf(result, sampled_ < kMostSampled ? kSampleSize : 1);
      sampled_ += call.sample.size();
    }
    merge(call.statistics, statisticsOf(result));
    call.touchesLowPrecision = call.touchesLowPrecision || isLowPrecision(result.dtype());
    byStorage_[result.storage()->serial()] = index;
    if (result.slot() != 0) call.slots.push_back(result.slot());
    lastSlot = std::max(lastSlot, result.slot());
    if (isInFocus(index)) profile_.closeUp.results.push_back(result.detached());
  }
  lastSlots_.push_back(lastSlot);
  if (isInFocus(index) && focus_->phase == Phase::Forward && call.place.step == focus_->step) throw engine::Cancelled();
}

void Profiler::computed(const OpComputed& op) {
  if (stop_.stop_requested()) throw engine::Cancelled();
  if (isInner_[op.node]) return;
  const Node& node = graph_.nodes[op.node];
  Call& call = addCall(op.node, op.place);
  addReads(call, op.args, op.castArgs, &node.args);
  addReads(call, op.kwargs, op.castKwargs, &node.kwargs);
  call.overflowed = std::exchange(overflowedInCasts_, 0) + op.rounding.overflowed;
  call.flushed = op.rounding.flushed;
  for (size_t i = 0; i < op.results.size(); ++i) {
    if (isTensor(op.results[i]) && node.outputs[i] != kNone)
      byValue_[node.outputs[i]] = {static_cast<CallIndex>(profile_.calls.size() - 1),
                                   op.results[i].storage()->serial()};
  }
  finishCall(op.results);
  noteStoredMasks(call, op.args);
}

void Profiler::returned(const Place& place, const Object& args, const Object& kwargs, const Object& output) {
  const SiteTree& sites = *graph_.sites;
  const bool isInner = sites[place.site].kind == SiteKind::Op && sites[sites[place.site].parent].kind == SiteKind::Op &&
                       sites[place.site].plainType.empty();
  if (isInner || place.step != step_) return;
  Tensors given = args.leaves();
  std::ranges::copy(kwargs.leaves(), std::back_inserter(given));
  Tensors fresh = output.leaves();
  std::erase_if(fresh, [&](const Tensor& tensor) {
    const auto sharesStorage = [&](const Tensor& other) {
      return other.defined() && other.storage() == tensor.storage();
    };
    return !isTensor(tensor) || tensor.storage()->isWeight() || byStorage_.contains(tensor.storage()->serial()) ||
           std::ranges::any_of(given, sharesStorage);
  });
  if (!fresh.empty()) {
    const auto before = static_cast<CallIndex>(profile_.calls.size()) - 1;
    Call& edit = addCall(kNone, place);
    if (before != kNoCall) {
      const std::vector<uint32_t>& slots = profile_.calls[before].slots;
      edit.reads.push_back({before, kNone, slots.empty() ? 0 : slots[0], profile_.calls[before].dtype});
    }
    finishCall(fresh);
  }
  if (place.site == kRootSite) noteOutputs(output.leaves());
}

void Profiler::noteOutputs(const Tensors& outputs) {
  profile_.outputs.clear();
  for (const Tensor& output : outputs) {
    if (!isTensor(output)) continue;
    const CallIndex producer = producerOf(output, kNone);
    profile_.outputs.push_back(producer);
    if (profile_.firstBadStep < 0 && producer != kNoCall && !profile_.calls[producer].isFinite())
      profile_.firstBadStep = step_;
  }
}

CallIndex Profiler::ownerOf(uint32_t slot) const {
  const auto found = std::ranges::lower_bound(lastSlots_, slot);
  return found == lastSlots_.end() ? kLoss : static_cast<CallIndex>(found - lastSlots_.begin());
}

void Profiler::handedBack(const GradientHanded& step) {
  if (stop_.stop_requested()) throw engine::Cancelled();
  const CallIndex from = ownerOf(step.from);
  const CallIndex to = ownerOf(step.to);
  const Statistics total = statisticsOf(step.total);
  if (step.place.site != kNoSite) {
    double& length = profile_.gradientsByCall[step.place.site][step.place.call];
    length = std::max(length, total.norm);
  }
  const auto summed = gradientStorage_.find(step.from);
  if (from != kLoss && summed != gradientStorage_.end() && summed->second != step.arrived.storage()->serial())
    profile_.calls[from].flow.wasEdited = true;
  gradientStorage_[step.to] = step.total.storage()->serial();
  noteArrival(step, from, to, total);
  if (from != kLoss || to != kLoss) noteRounding(step, from != kLoss ? from : to, total, from == kLoss);
}

void Profiler::noteArrival(const GradientHanded& step, CallIndex from, CallIndex to, const Statistics& total) {
  const bool isSpoilt = total.finite() < total.count;
  if (to != kLoss && to != from && std::ranges::count(profile_.calls[to].slots, step.to) > 0) {
    Call& producer = profile_.calls[to];
    if (producer.slots.size() == 1) producer.flow.arrived = {};
    merge(producer.flow.arrived, total);
    if (isSpoilt && producer.flow.spoiltBy == kNoCall) producer.flow.spoiltBy = from;
  }
  if (from == kLoss) return;
  for (Read& read : profile_.calls[from].reads) {
    if (read.slot != step.to) continue;
    const Statistics own = step.handed.storage() == step.total.storage() ? total : statisticsOf(step.handed);
    read.handedMax = std::max(read.handedMax, own.absMax());
    read.wasHandedNonFinite = read.wasHandedNonFinite || isSpoilt;
  }
}

void Profiler::noteRounding(const GradientHanded& step, CallIndex blamed, const Statistics& total, bool isOfLoss) {
  Flow& flow = profile_.calls[blamed].flow;
  flow.peak = std::max(flow.peak, total.absMax());
  double damage = total.finite() < total.count ? 2 : 0;
  if (const DType dtype = step.total.dtype(); isLowPrecision(dtype)) {
    const Statistics exact = statisticsOf(step.handed);
    flow.peak = std::max(flow.peak, exact.absMax());
    if (exact.finite() == exact.count && total.inf > 0 && flow.spoiltBy == kNoCall) flow.overflowed += total.inf;
    if (exact.finite() == exact.count && total.inf > 0 && isOfLoss) flow.overflowed = total.inf;
    const bool isTiny = exact.norm > 0 && exact.absMax() < limitsOf(dtype).smallestNormal;
    if (isTiny && exact.count == total.count) damage = std::max(damage, lostInRounding(step.handed, exact.norm, dtype));
    if (damage <= 1 && damage > flow.lost) {
      flow.lost = damage;
      flow.lostPeak = exact.absMax();
    }
    if (damage > 0 && (isOfLoss || damage == flow.lost)) flow.isOfLoss = isOfLoss;
  }
  if (isInFocus(blamed) && damage > worstGradientDamage_ && step.handed.count() == step.total.count()) {
    worstGradientDamage_ = damage;
    profile_.closeUp.gradient = step.total;
    profile_.closeUp.exactGradient = convert(step.handed, DType::Float32);
  }
}

}  // namespace hookscope::diagnosis
