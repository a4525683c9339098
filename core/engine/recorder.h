#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "core/trace/events.h"

namespace hookscope::engine {

/// Turns a run's tensors into records, and sends its events.
class Recorder {
 public:
  enum class Values : uint8_t { Drop, IfRoom, Keep };

  Recorder(const EventSink& sink, TensorKeeper& keeper, bool isWatched, bool countsExponents)
      : sink_(sink), keeper_(keeper), isWatched_(isWatched), countsExponents_(countsExponents) {}

  bool isWatched() const { return isWatched_; }
  size_t keptBytes() const { return keeper_.bytesInMemory(); }

  TensorRecord record(const Tensor& tensor, Values values);
  /// With values while there is room.
  Record record(const Object& object);
  /// For a capture. Null unless the run asks for them.
  std::shared_ptr<const Histogram> histogram(const Tensor& tensor, const Statistics& statistics);

  void send(Event event) { send(std::make_shared<const Event>(std::move(event))); }
  void send(const EventPtr& event);
  /// For what is true only of this run, and must not come again when a later one reuses its beginning.
  void sendOnce(Event event) const { sink_(std::make_shared<const Event>(std::move(event))); }
  /// From now on, what send() sends is also added to `log`.
  void logTo(std::vector<EventPtr>* log) { log_ = log; }

 private:
  template <class Result, class Compute>
  std::shared_ptr<const Result> remembered(const Tensor& tensor, std::string_view what, const Compute& compute);

  const EventSink& sink_;
  TensorKeeper& keeper_;
  bool isWatched_;
  bool countsExponents_;
  std::vector<EventPtr>* log_ = nullptr;
  /// One tensor is an op's result, its modules' result and its readers' argument. By storage, offset, shape, strides.
  std::map<std::tuple<uint64_t, int64_t, Shape, Ints, std::string>, std::shared_ptr<const void>> known_;
};

}  // namespace hookscope::engine
