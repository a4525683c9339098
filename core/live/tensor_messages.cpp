#include <algorithm>
#include <cstring>

#include "core/live/fields.h"
#include "core/tensor/stored_tensor.h"
#include "core/trace/magnitudes.h"

namespace hookscope::live {
namespace {

/// Each part takes far more memory than its few bytes of JSON.
constexpr size_t kMostParts = 500'000;
constexpr int64_t kMostCalls = 100'000'000;
constexpr int64_t kMostElements = int64_t{1} << 53;

class SentTensor : public KeptTensor {
 public:
  explicit SentTensor(StoredTensor stored) : stored_(std::move(stored)) {}
  Tensor load() const override {
    // A copy, since a payload's bytes are not aligned.
    return StoredTensor{stored_.dtype, stored_.shape, Bytes::from(std::string(stored_.bytes.view()))}.decode();
  }

 private:
  StoredTensor stored_;
};

Statistics statisticsAt(const Bytes& payload, size_t index) {
  std::array<double, 10> row{};
  std::memcpy(row.data(), payload.slice(index * sizeof(row), sizeof(row)).data, sizeof(row));
  const auto count = [&](size_t column) {
    const bool isCount = row[column] >= 0 && row[column] <= static_cast<double>(kMostElements);
    if (!isCount) fail("tensor {} has a count of {}", index, row[column]);
    return static_cast<int64_t>(row[column]);
  };
  const Statistics s{count(0), count(1), count(2), count(3), row[4], row[5], row[6], row[7], row[8], row[9]};
  if (!arePossible(s)) fail("the statistics of tensor {} are impossible", index);
  return s;
}

std::shared_ptr<const KeptTensor> valuesOf(const Fields& tensor, const TensorRecord& record, const Bytes& payload) {
  if (!tensor.has("values")) return nullptr;
  const Json::array_t& span = tensor.list("values");
  const auto size = static_cast<uint64_t>(elementCount(record.shape) * bytesInFile(record.dtype));
  if (span.size() != 2 || !span[0].is_number_unsigned() || span[1] != size) {
    fail("\"values\" must be an offset and the size {}", size);
  }
  return std::make_shared<SentTensor>(
      StoredTensor{record.dtype, record.shape, payload.slice(span[0].get<size_t>(), size)});
}

/// Reads the tensors of one message, and what refers to them.
class Contents {
 public:
  Contents(const Fields& message, const Bytes& payload, int rank, const SiteTree& sites)
      : sites_(sites), rank_(rank), step_(static_cast<int>(message.count("step", kMostSteps))) {
    for (const Json& item : message.list("tensors")) {
      const Fields tensor(item);
      countPart();
      const std::optional<DType> dtype = parseDType(tensor.text("dtype"));
      if (!dtype) {
        tensors_.push_back(Record::literal(fmt::format("<{:.40} tensor>", tensor.text("dtype"))));
        continue;
      }
      TensorRecord record{*dtype, tensor.shape("shape"), statisticsAt(payload, tensors_.size())};
      record.values = valuesOf(tensor, record, payload);
      tensors_.push_back(Record::of(std::move(record)));
    }
  }

  int step() const { return step_; }

  std::vector<EventPtr> eventsOf(const Fields& message) {
    std::vector<EventPtr> events;
    for (const Json& event : message.list("events")) addEvent(Fields(event), events);
    return events;
  }

  void addEvent(const Fields& event, std::vector<EventPtr>& events) {
    const auto add = [&](auto item) { events.push_back(std::make_shared<const Event>(std::move(item))); };
    countPart();
    const std::string kind = event.text("event");
    if (kind == "call") {
      const double seconds = event.real("seconds", 0);
      add(CallEvent{placeOf(event, Phase::Forward), seconds >= 0 && seconds < 1e9 ? seconds : 0, tree(event["args"]),
                    tree(event["kwargs"]), tree(event["output"])});
    } else if (kind == "gradient") {
      const Record& gradient = tensorAt(event, "tensor");
      const auto index = static_cast<int>(event.count("index", kMostCalls, 0));
      if (gradient.isLeaf()) add(GradientEvent{placeOf(event, Phase::Backward), index, gradient.leaf});
    } else if (kind == "hook") {
      add(hookOf(event));
    } else if (kind == "cast") {
      if (std::optional<CastEvent> cast = castOf(event)) add(std::move(*cast));
    } else if (kind == "break") {
      add(pauseOf(event, "name"));
      add(ResumeEvent{});
    }
  }

  PauseEvent pauseOf(const Fields& fields, std::string_view hookKey) {
    PauseEvent pause{.place = placeOf(fields, phaseOf(fields)),
                     .isBefore = fields.flag("before", true),
                     .hook = fields.text(hookKey, ""),
                     .args = tree(fields["args"]),
                     .kwargs = tree(fields["kwargs"]),
                     .output = tree(fields["output"])};
    if (const std::string cause = fields.text("edit_error", ""); !cause.empty()) pause.editError = Error(cause);
    return pause;
  }

 private:
  static Phase phaseOf(const Fields& fields) { return fields.choice("phase", {"forward", "backward"}, Phase::Forward); }

  void countPart() {
    if (++parts_ > kMostParts) fail("it has more than {} parts", kMostParts);
  }

  Place placeOf(const Fields& fields, Phase phase) const {
    return {rank_, step_, phase, siteIn(fields, sites_), static_cast<int>(fields.count("call", kMostCalls, 0))};
  }

  /// A constant if Hookscope lacks its dtype.
  const Record& tensorAt(const Fields& fields, std::string_view key) const {
    return tensors_[fields.count(key, std::ssize(tensors_) - 1)];
  }

  Record tree(const Json& json) {
    countPart();
    if (json.is_null()) return {};
    if (json.is_boolean()) return Record::literal(json.get<bool>());
    if (json.is_number_integer()) return Record::literal(json.get<int64_t>());
    if (json.is_number()) return Record::literal(json.get<double>());
    if (json.is_string()) return Record::literal(json.get<std::string>());
    if (json.is_object()) return taggedTree(Fields(json));
    Record list = Record::list();
    for (const Json& item : json) list.items.push_back(tree(item));
    return list;
  }

  Record taggedTree(const Fields& fields) {
    if (fields.has("tensor")) return tensorAt(fields, "tensor");
    if (fields.has("real")) return Record::literal(fields.real("real", 0));
    if (fields.has("dtype")) {
      const std::optional<DType> dtype = parseDType(fields.text("dtype"));
      return dtype ? Record::literal(*dtype) : Record::literal(fields.text("dtype"));
    }
    Record dict = Record::dict();
    for (const Json& pair : fields.list("dict")) {
      if (!pair.is_array() || pair.size() != 2 || !pair[0].is_string()) fail("\"dict\" must list keys with values");
      dict.add(pair[0].get<std::string>(), tree(pair[1]));
    }
    return dict;
  }

  HookEvent hookOf(const Fields& event) {
    const HookKind kind = event.hookKind();
    HookEvent hook{.place = placeOf(event, kind == HookKind::Gradient ? Phase::Backward : Phase::Forward),
                   .name = event.text("name"),
                   .kind = kind,
                   .mode = event.captureMode()};
    hook.siteLabel = sites_[hook.place.site].label();
    for (const Json& item : event.list("captures")) {
      const Fields capture(item);
      countPart();
      const Record& handed = tensorAt(capture, "tensor");
      if (!handed.isLeaf()) continue;
      hook.captures.push_back({capture.text("slot"), handed.leaf});
      if (capture.has("edited") && tensorAt(capture, "edited").isLeaf()) {
        hook.captures.back().edited = tensorAt(capture, "edited").leaf;
      }
    }
    return hook;
  }

  std::optional<CastEvent> castOf(const Fields& event) const {
    const std::optional<DType> from = parseDType(event.text("from"));
    const std::optional<DType> to = parseDType(event.text("to"));
    if (!from || !to) return std::nullopt;
    // A job's ops are no sites, so the reason names the op.
    const std::string op = event.text("op", "");
    return CastEvent{.place = placeOf(event, phaseOf(event)),
                     .value = event.text("value", ""),
                     .from = *from,
                     .to = *to,
                     .reason = (op.empty() ? "" : op + ": ") + event.text("reason", ""),
                     .count = event.count("count", kMostElements, 0),
                     .loss = {event.count("overflowed", kMostElements, 0), event.count("flushed", kMostElements, 0)}};
  }

  const SiteTree& sites_;
  int rank_;
  int step_;
  std::vector<Record> tensors_;
  size_t parts_ = 0;
};

}  // namespace

StepReport decodeStep(const Fields& message, const Bytes& payload, int rank, const SiteTree& sites) {
  Contents contents(message, payload, rank, sites);
  StepReport report{.step = StepEvent{.step = contents.step(),
                                      .steps = contents.step() + 1,
                                      .loss = message.real("loss", 0),
                                      .scale = message.real("scale", 1),
                                      .skipped = message.flag("skipped", false),
                                      .gradientNorm = message.real("gradient_norm", 0),
                                      .rank = rank,
                                      .hasLoss = message.has("loss"),
                                      .hasGradientNorm = message.has("gradient_norm"),
                                      .dropped = message.count("dropped", kMostSteps, 0)},
                    .isSupplement = message.flag("supplement", false)};
  report.events = contents.eventsOf(message);
  return report;
}

PauseReport decodePause(const Fields& message, const Bytes& payload, int rank, const SiteTree& sites) {
  Contents contents(message, payload, rank, sites);
  PauseReport report{contents.eventsOf(message)};
  report.events.push_back(std::make_shared<const Event>(contents.pauseOf(message, "hook")));
  return report;
}

}  // namespace hookscope::live
