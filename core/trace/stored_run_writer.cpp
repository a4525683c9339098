#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "core/tensor/stored_tensor.h"
#include "core/trace/stored_fields.h"
#include "core/trace/stored_run.h"

namespace hookscope {
namespace stored {
namespace {

using Json = nlohmann::json;

class Writer {
 public:
  /// With `withValues` the record's elements are stored too.
  void add(const TensorRecord& record, bool withValues) {
    if (!withValues || !record.values) return;
    std::string& entry = entryOf_[record.values.get()];
    if (!entry.empty()) return;
    entry = kTensorFolder + std::to_string(entries_.size());
    entries_.push_back({entry, [values = record.values] { return encodeElements(values->load()); }});
  }

  std::vector<ZipEntryToWrite> finish(const Run& run) {
    Json whole = write(run);
    whole["tensors"] = std::move(rows_);
    const auto text = std::make_shared<std::string>(whole.dump(-1, ' ', false, Json::error_handler_t::replace));
    entries_.insert(entries_.begin(), {kRunEntry, [text] { return *text; }});
    return std::move(entries_);
  }

 private:
  static Json write(const std::string& text) { return text; }
  static Json write(DType dtype) { return nameOf(dtype); }
  /// JSON has no NaN or infinity.
  static Json write(double number) { return std::isfinite(number) ? Json(number) : Json(fmt::format("{}", number)); }

  static Json write(const Constant& constant) {
    if (const auto* flag = std::get_if<bool>(&constant)) return *flag;
    if (const auto* whole = std::get_if<int64_t>(&constant)) return *whole;
    if (const auto* text = std::get_if<std::string>(&constant)) return *text;
    if (const auto* real = std::get_if<double>(&constant)) return {{"float", write(*real)}};
    if (const auto* dtype = std::get_if<DType>(&constant)) return {{"dtype", write(*dtype)}};
    return nullptr;
  }

  /// What one op gives out the next is handed, so most records come several times.
  Json write(const TensorRecord& record) {
    Row row{record.dtype, record.shape, record.statistics};
    if (const auto kept = entryOf_.find(record.values.get()); kept != entryOf_.end()) row.entry = kept->second;
    const bool hasHistogram = record.histogram || record.values;
    const auto [known, isNew] = placeOf_.try_emplace({write(row).dump(), hasHistogram}, rows_.size());
    if (!isNew) return known->second;
    if (hasHistogram) {
      row.histogram = record.histogram ? *record.histogram : histogramOf(record.values->load(), record.statistics);
    }
    rows_.push_back(write(row));
    return known->second;
  }

  template <class Item>
  Json write(const std::optional<Item>& item) {
    return item ? write(*item) : Json();
  }

  template <class Item>
  Json write(const Item& item) {
    if constexpr (std::is_integral_v<Item>) {
      return item;
    } else if constexpr (std::is_enum_v<Item>) {
      return namesOf(item)[static_cast<size_t>(item)];
    } else if constexpr (std::ranges::range<Item>) {
      Json list = Json::array();
      for (const auto& each : item) list.push_back(write(each));
      return list;
    } else {
      Json object = Json::object();
      fieldsOf(const_cast<Item&>(item), [&]<class Member>(const char* key, const Member& member) {
        if constexpr (std::ranges::range<Member>) {
          if (member.empty()) return;
        }
        if (Json value = write(member); !value.is_null()) object[key] = std::move(value);
      });
      return object;
    }
  }

  std::map<const KeptTensor*, std::string> entryOf_;
  std::vector<ZipEntryToWrite> entries_;
  std::map<std::pair<std::string, bool>, size_t> placeOf_;
  Json rows_ = Json::array();
};

template <class Kind>
std::vector<Kind> copiesOf(const std::vector<const Kind*>& events) {
  std::vector<Kind> copies;
  copies.reserve(events.size());
  for (const Kind* event : events) copies.push_back(*event);
  return copies;
}

Run runOf(const Model& model, const Trace& trace) {
  Run run{.format = model.format,
          .isTraining = model.isTraining,
          .sites = trace.sites(),
          .values = model.graph.values,
          .hooks = trace.hookSummaries(),
          .calls = copiesOf(trace.all().calls),
          .gradients = copiesOf(trace.all().gradients),
          .casts = copiesOf(trace.all().casts),
          .captures = copiesOf(trace.all().hooks),
          .steps = trace.steps()};
  std::erase_if(run.values, [](const Value& value) { return value.site == kNoSite; });
  if (trace.result() != nullptr) run.result = *trace.result();
  if (const FailureEvent* failure = trace.failure()) {
    run.failedAt = failure->place;
    run.failure = failure->error.message();
  }
  return run;
}

void chooseValues(const Run& run, SiteId detailed, Writer& writer) {
  for (const HookEvent& event : run.captures) {
    for (const Capture& capture : event.captures) {
      writer.add(capture.handed, event.mode == CaptureMode::Tensor);
      if (capture.edited) writer.add(*capture.edited, event.mode == CaptureMode::Tensor);
    }
  }
  for (const CallEvent& call : run.calls) {
    // An op's arguments are often weights, which are not to go out unless the model does.
    call.output.forEachLeaf([&](const TensorRecord& leaf) { writer.add(leaf, call.place.site == detailed); });
  }
  for (const GradientEvent& event : run.gradients) writer.add(event.gradient, event.place.site == detailed);
  if (!run.result) return;
  for (const TensorRecord& output : run.result->outputs) writer.add(output, true);
  for (const NamedRecord& gradient : run.result->gradients) writer.add(gradient.record, true);
}

}  // namespace
}  // namespace stored

std::vector<ZipEntryToWrite> storeRun(const Model& model, const Trace& trace, SiteId detailed) {
  const stored::Run run = stored::runOf(model, trace);
  stored::Writer writer;
  stored::chooseValues(run, detailed, writer);
  return writer.finish(run);
}

}  // namespace hookscope
