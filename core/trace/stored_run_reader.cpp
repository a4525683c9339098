#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/formats/json_text.h"
#include "core/formats/zip.h"
#include "core/tensor/stored_tensor.h"
#include "core/trace/magnitudes.h"
#include "core/trace/stored_fields.h"
#include "core/trace/stored_run.h"

namespace hookscope {
namespace stored {
namespace {

using Json = nlohmann::json;

constexpr int kDeepest = 200;
constexpr size_t kMostAxes = 64;
constexpr int kMostCalls = 100'000'000;

class TensorInArchive final : public KeptTensor {
 public:
  TensorInArchive(std::shared_ptr<const ZipReader> archive, const Row& row)
      : archive_(std::move(archive)), entry_(row.entry), dtype_(row.dtype), shape_(row.shape) {
    const uint64_t size = archive_->sizeOf(entry_);
    if (size % bytesInFile(dtype_) != 0 || size / bytesInFile(dtype_) != elementCount(shape_)) {
      fail("{} does not hold a tensor of shape {}", entry_, toString(shape_));
    }
  }
  Tensor load() const override { return StoredTensor{dtype_, shape_, archive_->readChecked(entry_)}.decode(); }

 private:
  std::shared_ptr<const ZipReader> archive_;
  std::string entry_;
  DType dtype_;
  Shape shape_;
};

void require(bool holds, std::string_view what) {
  if (!holds) fail("{} is out of range", what);
}

bool isCount(int64_t number, int64_t most) { return number >= 0 && number <= most; }

bool isPossible(const Histogram& histogram, int64_t count) {
  const auto fitInAll = [count](const auto& bins) {
    int64_t left = count;
    return std::ranges::all_of(bins, [&](int64_t bin) { return bin >= 0 && (left -= bin) >= 0; });
  };
  return std::isfinite(histogram.low) && std::isfinite(histogram.high) && fitInAll(histogram.linear) &&
         fitInAll(histogram.byExponent);
}

class Reader {
 public:
  Run readRun(const Json& whole, const std::shared_ptr<const ZipReader>& archive) {
    for (const Json& item : whole.at("tensors")) {
      Row row;
      read(item, row);
      records_.push_back(recordOf(row, archive));
    }
    Run run;
    read(whole, run);
    return run;
  }

 private:
  static TensorRecord recordOf(const Row& row, const std::shared_ptr<const ZipReader>& archive) {
    const Statistics& of = row.statistics;
    require(row.shape.size() <= kMostAxes && of.count == elementCount(row.shape), "a tensor's shape");
    require(arePossible(of), "a statistic");
    require(!row.histogram || isPossible(*row.histogram, of.count), "a histogram");
    TensorRecord record{row.dtype, row.shape, of};
    if (row.histogram) record.histogram = std::make_shared<const Histogram>(*row.histogram);
    if (!row.entry.empty()) record.values = std::make_shared<const TensorInArchive>(archive, row);
    return record;
  }

  static void read(const Json& json, std::string& text) { text = json.get<std::string>(); }
  static void read(const Json& json, bool& flag) { flag = json.get<bool>(); }
  static void read(const Json& json, double& number) {
    number = json.is_string() ? std::strtod(json.get<std::string>().c_str(), nullptr) : json.get<double>();
  }
  static void read(const Json& json, DType& dtype) {
    const std::optional<DType> parsed = parseDType(json.get<std::string>());
    require(parsed.has_value(), "a dtype");
    dtype = *parsed;
  }

  static void read(const Json& json, Constant& constant) {
    if (json.is_boolean()) constant = json.get<bool>();
    if (json.is_number_integer()) constant = json.get<int64_t>();
    if (json.is_string()) constant = json.get<std::string>();
    if (json.contains("float")) read(json["float"], constant.emplace<double>());
    if (json.contains("dtype")) read(json["dtype"], constant.emplace<DType>());
  }

  void read(const Json& json, TensorRecord& record) {
    size_t place = 0;
    read(json, place);
    require(place < records_.size(), "a tensor's number");
    record = records_[place];
  }

  template <class Item>
  void read(const Json& json, std::optional<Item>& item) {
    read(json, item.emplace());
  }

  template <class Item>
  void read(const Json& json, std::vector<Item>& items) {
    for (const Json& each : json.get_ref<const Json::array_t&>()) read(each, items.emplace_back());
  }

  template <size_t kSize>
  void read(const Json& json, std::array<int64_t, kSize>& counts) {
    for (size_t i = 0; i < kSize; ++i) read(json.at(i), counts[i]);
  }

  template <class Item>
  void read(const Json& json, Item& item) {
    if constexpr (std::is_integral_v<Item>) {
      require(json.is_number_integer() && std::in_range<Item>(json.get<int64_t>()), "a whole number");
      item = json.get<Item>();
    } else if constexpr (std::is_enum_v<Item>) {
      const Names names = namesOf(item);
      const auto found = std::ranges::find(names, json.get<std::string>());
      require(found != names.end(), "a kind");
      item = static_cast<Item>(found - names.begin());
    } else {
      require(json.is_object() && ++depth_ <= kDeepest, "the nesting");
      fieldsOf(item, [&](const char* key, auto& member) {
        if (const auto found = json.find(key); found != json.end()) read(*found, member);
      });
      --depth_;
      if constexpr (std::is_same_v<Item, Record>) {
        require(item.keys.size() == item.items.size() || (item.keys.empty() && item.kind != TreeKind::Dict), "a key");
      }
    }
  }

  std::vector<TensorRecord> records_;
  int depth_ = 0;
};

/// Each site but the first is the child of one earlier site, which lists it once.
void checkTree(const SiteTree& sites) {
  require(!sites.empty() && sites[0].parent == kNoSite && sites[0].kind == SiteKind::Module, "the first site");
  std::vector<int> depths(sites.size());
  std::vector<bool> isListed(sites.size());
  for (SiteId site = 0; site < std::ssize(sites); ++site) {
    if (site > 0) {
      require(isCount(sites[site].parent, site - 1), "a site's parent");
      require(isListed[site], "a child");
      depths[site] = depths[sites[site].parent] + 1;
      require(depths[site] <= kDeepest, "a site's depth");
    }
    for (const SiteId child : sites[site].children) {
      require(isCount(child, std::ssize(sites) - 1) && sites[child].parent == site && !isListed[child], "a child");
      isListed[child] = true;
    }
  }
}

class EventList {
 public:
  explicit EventList(const Run& run) : sites_(std::ssize(run.sites)), steps_(std::ssize(run.steps)) {}

  void check(const Place& place) const {
    require(isCount(place.site, sites_ - 1) && isCount(place.call, kMostCalls) && isCount(place.step, steps_),
            "an event's place");
  }
  void add(int64_t step, Event event) { byStep_.emplace(step, std::make_shared<const Event>(std::move(event))); }
  template <class Kind>
  void addPlaced(std::vector<Kind>& events) {
    for (Kind& event : events) {
      check(event.place);
      const int step = event.place.step;
      add(step, std::move(event));
    }
  }
  /// Step by step, as a trace lets go of a step's calls when it hears of another.
  std::vector<EventPtr> inOrder() const {
    std::vector<EventPtr> events;
    events.reserve(byStep_.size());
    for (const auto& [step, event] : byStep_) events.push_back(event);
    return events;
  }

 private:
  int64_t sites_;
  int64_t steps_;
  std::multimap<int64_t, EventPtr> byStep_;
};

std::vector<EventPtr> eventsOf(Run& run, const std::vector<HookSpec>& hooks) {
  const auto idOf = [&](const std::string& name) {
    const auto found = std::ranges::find(hooks, name, &HookSpec::name);
    return found == hooks.end() ? 0 : found->id;
  };
  for (HookSummary& hook : run.hooks) hook.hook = idOf(hook.name);
  for (HookEvent& event : run.captures) event.hook = idOf(event.name);
  for (const GradientEvent& event : run.gradients) require(isCount(event.index, kMostCalls), "a gradient's index");

  EventList events(run);
  events.add(0, StartEvent{run.hooks});
  events.addPlaced(run.calls);
  events.addPlaced(run.gradients);
  events.addPlaced(run.casts);
  events.addPlaced(run.captures);
  for (size_t i = 0; i < run.steps.size(); ++i) {
    require(std::cmp_equal(run.steps[i].step, i), "a step's number");
    events.add(run.steps[i].step, run.steps[i]);
  }
  if (run.failedAt) events.check(*run.failedAt);
  events.add(INT64_MAX, run.result ? Event(*run.result) : Event(FailureEvent{run.failedAt, Error(run.failure)}));
  return events.inOrder();
}

}  // namespace
}  // namespace stored

StoredRun readStoredRun(const std::shared_ptr<const ZipReader>& archive, const std::vector<HookSpec>& hooks) {
  const Bytes text = archive->readChecked(stored::kRunEntry);
  try {
    stored::Run run = stored::Reader().readRun(parseJsonText(text.view()), archive);
    stored::checkTree(run.sites);
    for (const Value& value : run.values) {
      stored::require(stored::isCount(value.site, std::ssize(run.sites) - 1), "a value's site");
    }
    StoredRun result;
    result.events = stored::eventsOf(run, hooks);
    result.model.format = run.format;
    result.model.isTraining = run.isTraining;
    result.model.graph.values = std::move(run.values);
    result.model.graph.sites = std::make_shared<const SiteTree>(std::move(run.sites));
    return result;
  } catch (const nlohmann::json::exception& problem) {
    fail("{} is damaged: {}", stored::kRunEntry, jsonFault(problem));
  } catch (Error& problem) {
    throw problem.within(fmt::format("{} is damaged", stored::kRunEntry));
  }
}

}  // namespace hookscope
