#include "core/engine/recorder.h"

#include "core/base/cache.h"

namespace hookscope::engine {

Statistics Recorder::statistics(const Tensor& tensor) {
  // The order of the elements makes no difference, so all dense views of the same ones share an entry.
  const bool isDense = tensor.isDense();
  const Shape shape = isDense ? Shape{tensor.count()} : tensor.shape();
  const Ints strides = isDense ? Ints() : tensor.strides();
  const uint64_t serial = tensor.storage()->serial();
  if (tensor.storage()->isWeight()) {
    const Cache::Key key{serial,
                         fmt::format("statistics {} {} {}", tensor.offset(), toString(shape), toString(strides))};
    if (const auto cached = Cache::shared().find<Statistics>(key)) return *cached;
    const Statistics result = statisticsOf(tensor);
    Cache::shared().put(key, std::make_shared<const Statistics>(result), sizeof(result));
    return result;
  }
  constexpr size_t kMostKnown = 1 << 16;
  if (known_.size() == kMostKnown) known_.clear();
  const auto [entry, isNew] = known_.try_emplace({serial, tensor.offset(), shape, strides});
  if (isNew) entry->second = statisticsOf(tensor);
  return entry->second;
}

TensorRecord Recorder::record(const Tensor& tensor, Values values) {
  TensorRecord result{tensor.dtype(), tensor.shape(), statistics(tensor)};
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
