#include "core/formats/checkpoint.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/base/cache.h"
#include "core/base/text.h"
#include "core/formats/arrays.h"
#include "core/tensor/convert.h"
#include "core/tensor/copy.h"

namespace hookscope {
namespace {

std::string someOf(std::vector<std::string> names) {
  constexpr size_t kMostListed = 6;
  const size_t count = names.size();
  names.resize(std::min(count, kMostListed));
  return join(names, ", ") + (count > kMostListed ? fmt::format(" and {} more", count - kMostListed) : "");
}

/// Training code often saves the weights under one key, or from inside a parallel wrapper.
void dropWrapperPrefix(std::vector<NamedArray>& arrays, const std::unordered_map<std::string, ValueId>& byKey) {
  for (const std::string_view prefix : {"state_dict.", "model_state_dict.", "model.", "module.", "_orig_mod."}) {
    if (std::ranges::any_of(arrays, [&](const NamedArray& entry) { return byKey.contains(entry.name); })) return;
    for (NamedArray& entry : arrays) {
      if (entry.name.starts_with(prefix)) entry.name.erase(0, prefix.size());
    }
  }
}

LoadedCheckpoint match(const Model& model, std::vector<NamedArray> arrays) {
  const std::vector<StateKey> keys = stateKeysOf(model);
  std::unordered_map<std::string, ValueId> byKey;
  for (const StateKey& key : keys) byKey[key.name] = key.value;
  dropWrapperPrefix(arrays, byKey);

  LoadedCheckpoint result{model.weights};
  std::set<ValueId> named;
  for (NamedArray& entry : arrays) {
    const auto target = byKey.find(byKey.contains(entry.name) ? entry.name : entry.parameterName);
    if (target == byKey.end()) {
      result.unexpected.push_back(entry.name);
      continue;
    }
    const ValueId value = target->second;
    named.insert(value);
    if (const Shape& shape = model.weights.shapeOf(value); entry.array.shape != shape) {
      result.misshapen.push_back(fmt::format("{} ({} in the file, {} in the model)", entry.name,
                                             toString(entry.array.shape), toString(shape)));
      continue;
    }
    // A copy, since a training job may write this file again while it is on show.
    const Tensor loaded = convert(entry.array.decode(), model.weights.dtypeOf(value));
    const Tensor own = Tensor::empty(loaded.dtype(), loaded.shape());
    copyElements(loaded, own);
    result.weights.set(value, own);
    ++result.loaded;
  }
  for (const StateKey& key : keys) {
    if (!named.contains(key.value)) result.missing.push_back(key.name);
  }
  return result;
}

}  // namespace

std::vector<StateKey> stateKeysOf(const Model& model) {
  const SiteTree& sites = model.sites();
  std::vector<std::vector<StateKey>> byModule(sites.size());
  for (ValueId id = 0; id < model.graph.values.size(); ++id) {
    const Value& value = model.graph.values[id];
    const bool isSaved = value.role == ValueRole::Parameter || (value.role == ValueRole::Buffer && value.isPersistent);
    if (!isSaved || value.site == kNoSite) continue;
    const Site& site = sites[value.site];
    byModule[site.parent].push_back({site.name, id});
    for (const std::string& alias : site.aliases) byModule[site.parent].push_back({alias, id});
  }
  std::vector<StateKey> keys;
  for (std::vector<SiteId> pending{kRootSite}; !pending.empty();) {
    const SiteId module = pending.back();
    pending.pop_back();
    keys.insert(keys.end(), byModule[module].begin(), byModule[module].end());
    pending.insert(pending.end(), sites[module].children.rbegin(), sites[module].children.rend());
  }
  return keys;
}

std::vector<std::string> LoadedCheckpoint::warnings() const {
  std::vector<std::string> sentences;
  if (!missing.empty())
    sentences.push_back("Missing from the checkpoint, so left as they were: " + someOf(missing) + ".");
  if (!misshapen.empty())
    sentences.push_back("Of another shape in the checkpoint, so left as they were: " + someOf(misshapen) + ".");
  if (!unexpected.empty())
    sentences.push_back("Unexpected in the checkpoint, so not used: " + someOf(unexpected) + ".");
  return sentences;
}

std::shared_ptr<const LoadedCheckpoint> loadCheckpoint(const Model& model, const Path& path) {
  std::error_code ignored;  // Reading the file says what is wrong with it.
  const Cache::Key key{model.weights.version(),
                       fmt::format("{} {} {}", path.string(), std::filesystem::file_size(path, ignored),
                                   std::filesystem::last_write_time(path, ignored).time_since_epoch().count())};
  if (auto cached = Cache::shared().find<LoadedCheckpoint>(key)) return cached;

  auto result = std::make_shared<const LoadedCheckpoint>(match(model, readArrays(path)));
  if (result->loaded == 0) {
    throw Error("none of its arrays fits a weight of the model")
        .inFile(path.string())
        .withHint(join(result->warnings(), "\n  "));
  }
  Cache::shared().dropOwner(key.owner);
  Cache::shared().put(key, result, std::filesystem::file_size(path, ignored));
  return result;
}

}  // namespace hookscope
