#include "core/engine/recorder.h"

#include "core/tensor/weight_cache.h"

namespace hookscope::engine {

template <class Result, class Compute>
std::shared_ptr<const Result> Recorder::remembered(const Tensor& tensor, std::string_view what,
                                                   const Compute& compute) {
  // The order of the elements makes no difference, so all dense views of the same ones share an entry.
  const Tensor view = tensor.isDense() ? tensor.viewAs({tensor.count()}, {1}, tensor.offset()) : tensor;
  // Only here does a dtype change what the same bits mean.
  const std::string kind = std::string(what) + (tensor.dtype() == DType::UInt64 ? ", unsigned" : "");
  if (view.storage()->isWeight()) return WeightCache(view, kind, sizeof(Result)).findOrMake(compute);
  constexpr size_t kMostKnown = 1 << 16;
  if (known_.size() == kMostKnown) known_.clear();
  std::shared_ptr<const void>& entry =
      known_[{view.storage()->serial(), view.offset(), view.shape(), view.strides(), kind}];
  if (!entry) entry = std::make_shared<const Result>(compute());
  return std::static_pointer_cast<const Result>(entry);
}

std::shared_ptr<const Histogram> Recorder::histogram(const Tensor& tensor, const Statistics& statistics) {
  if (isWatched_) return remembered<Histogram>(tensor, "histogram", [&] { return histogramOf(tensor, statistics); });
  if (!countsExponents_) return nullptr;
  return remembered<Histogram>(tensor, "exponents",
                               [&] { return Histogram{.byExponent = exponentsOf(tensor, statistics)}; });
}

TensorRecord Recorder::record(const Tensor& tensor, Values values) {
  TensorRecord result{tensor.dtype(), tensor.shape(),
                      *remembered<Statistics>(tensor, "statistics", [&] { return statisticsOf(tensor); })};
  if (values == Values::Keep) result.values = keeper_.keep(tensor.detached());
  if (values == Values::IfRoom) result.values = keeper_.keepIfRoom(tensor.detached());
  return result;
}

Record Recorder::record(const Object& object) {
  if (!object.isLeaf()) {
    Record result{.kind = object.kind, .constant = object.constant, .keys = object.keys};
    for (const Object& item : object.items) result.items.push_back(record(item));
    return result;
  }
  const Tensor& tensor = object.leaf;
  if (!tensor.defined()) return {};
  if (!tensor.isNumber()) return Record::of(record(tensor, Values::IfRoom));
  if (tensor.dtype() == DType::Bool) return Record::literal(tensor.item() != 0);
  return isFloat(tensor.dtype()) ? Record::literal(tensor.item()) : Record::literal(tensor.integerAt(0));
}

void Recorder::send(const EventPtr& event) {
  if (log_ != nullptr) log_->push_back(event);
  sink_(event);
}

}  // namespace hookscope::engine
