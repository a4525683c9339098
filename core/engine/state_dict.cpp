#include "core/engine/state_dict.h"

#include <set>

#include "core/engine/other_session.h"
#include "core/engine/setup.h"
#include "core/formats/arrays.h"
#include "core/formats/checkpoint.h"
#include "core/tensor/convert.h"

namespace hookscope {
namespace {

class StateDictHooks {
 public:
  StateDictHooks(const Model& model, const Session& session)
      : model_(model),
        session_(session),
        hooks_(engine::bindHooks(model.graph, session.hooks, otherRunOf(model, session))) {
    for (SiteId id = 0; id < model.sites().size(); ++id) {
      if (model.sites()[id].kind == SiteKind::Module) modules_[model.sites()[id].name] = id;
    }
  }

  void apply(SavedWeight& entry) {
    runAt(entry.site, entry);
    // By name, since a tied weight is under another module for each of its keys.
    for (std::string path = entry.name; path != ".";) {
      const size_t dot = path.rfind('.');
      path = dot == std::string::npos || dot == 0 ? "." : path.substr(0, dot);
      if (!modules_.contains(path)) continue;
      // Paddle puts this hook on every layer, before any of the user's.
      const std::optional<DType> saveDtype = session_.precision.saveDtype;
      if (saveDtype && isFloat(entry.saved.dtype()) && entry.saved.dtype() != *saveDtype)
        entry.saved = convert(entry.saved, *saveDtype);
      runAt(modules_[path], entry);
    }
  }

 private:
  void runAt(SiteId site, SavedWeight& entry) {
    const int64_t call = calls_[site]++;
    for (const AttachedHook& attached : hooks_->at(site)->stateDict) {
      if (entry.key) run(*attached.hook, call, entry);
    }
  }

  void run(const CompiledHook& hook, int64_t call, SavedWeight& entry) {
    Scope scope{{"key", Object::literal(*entry.key)},
                {"value", Object::of(entry.saved)},
                {"call", Object::literal(call)},
                {"step", Object::literal(int64_t{0})}};
    const char* field = "when";
    try {
      if (readsInputs(hook)) scope["inputs"] = inputs();
      if (!hook.edit || (hook.when && !hook.when->holds(scope))) return;
      field = "edit";
      hook.edit->run(scope);
      const auto* key = std::get_if<std::string>(&scope["key"].constant);
      if (key == nullptr && !scope["key"].isNone()) fail("key must be text, or None to drop the weight");
      if (!scope["value"].isLeaf())
        throw Error("value must stay a tensor").withHint("To drop the weight, set key = None.");
      entry.key = key != nullptr ? std::optional(*key) : std::nullopt;
      entry.saved = scope["value"].leaf;
    } catch (Error& problem) {
      throw hook.blame(problem.within("on " + entry.name), field);
    }
  }

  static bool readsInputs(const CompiledHook& hook) { return !engine::inputsMentionedBy(hook.spec).empty(); }

  const Object& inputs() {
    if (inputs_.isNone()) inputs_ = engine::inputsByName(model_.graph, engine::Setup(model_, session_).firstBatch);
    return inputs_;
  }

  const Model& model_;
  const Session& session_;
  std::shared_ptr<const HookRegistry> hooks_;
  std::map<std::string, SiteId> modules_;
  std::map<SiteId, int64_t> calls_;
  Object inputs_;
};

}  // namespace

Weights weightsOf(const Model& model, const Session& session) {
  return session.checkpoint.empty() ? model.weights : loadCheckpoint(model, session.checkpoint)->weights;
}

std::vector<SavedWeight> stateDictOf(const Model& model, const Session& session, const Weights& weights,
                                     bool useHooks) {
  const PrecisionPlan plan = planPrecision(model, session.precision);
  std::optional<StateDictHooks> hooks;
  if (useHooks) hooks.emplace(model, session);
  std::vector<SavedWeight> entries;
  std::set<std::string> keys;
  for (const StateKey& key : stateKeysOf(model)) {
    Tensor real = weights.get(key.value);
    if (const std::optional<DType> dtype = plan.storedAs[key.value]) real = convert(real, *dtype);
    SavedWeight& entry =
        entries.emplace_back(SavedWeight{key.name, model.graph.values[key.value].site, real, key.name, real});
    if (hooks) hooks->apply(entry);
    if (entry.key && !keys.insert(*entry.key).second) {
      throw error("the state-dict hooks give two weights the key \"{}\"; the second is {}", *entry.key, entry.name)
          .inFile(session.file.string());
    }
  }
  return entries;
}

void saveStateDict(const std::vector<SavedWeight>& entries, const Path& path) {
  if (const std::string extension = extensionOf(path);
      extension != ".pdparams" && extension != ".safetensors" && extension != ".npz") {
    throw Error("weights cannot be saved in this format")
        .inFile(path.string())
        .withHint("End the name in .pdparams, .safetensors or .npz.");
  }
  std::vector<ArrayToWrite> arrays;
  for (const SavedWeight& entry : entries) {
    if (entry.key) arrays.push_back({*entry.key, [&entry] { return entry.saved; }});
  }
  writeArrays(path, arrays);
}

}  // namespace hookscope
