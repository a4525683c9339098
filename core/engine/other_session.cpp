#include "core/engine/other_session.h"

#include <algorithm>
#include <set>

#include "core/base/cache.h"
#include "core/base/text.h"
#include "core/engine/engine.h"
#include "core/engine/observer.h"
#include "core/engine/shared_inputs.h"
#include "core/engine/stepper.h"
#include "core/hooks/site_pattern.h"
#include "core/ops/tape.h"
#include "core/session/session_file.h"

namespace hookscope {
namespace {

std::string stampOf(const Path& file) {
  std::error_code ignored;
  return fmt::format("{} {}\n", std::filesystem::last_write_time(file, ignored).time_since_epoch().count(),
                     std::filesystem::file_size(file, ignored));
}

/// The other session, the one that it names, and so on.
std::vector<Session> openChain(const Session& session) {
  std::vector<Path> files{session.file};
  std::vector<Session> chain;
  for (Path next = session.other; !next.empty(); next = chain.back().other) {
    const bool isCycle = std::ranges::any_of(files, [&](const Path& file) { return isSameFile(file, next); });
    files.push_back(next);
    if (isCycle) {
      std::vector<std::string> names;
      names.reserve(files.size());
      for (const Path& file : files) names.push_back(file.empty() ? "this session" : file.filename().string());
      throw Error(chain.empty() ? "[compare] with names this session itself"
                                : "[compare] with leads round in a cycle: " + join(names, " → "))
          .withHint("Name a session that does not depend on this one, such as a copy without [compare].");
    }
    try {
      chain.push_back(openSession(next));
      if (chain.back().file.empty()) MappedFile::open(next);
    } catch (Error& problem) {
      throw problem.within("[compare] with");
    }
  }
  return chain;
}

class Poller : public RunObserver {
 public:
  explicit Poller(const std::function<void()>& poll) : poll_(poll) {}
  void returned(const Place&, const Object&, const Object&, const Object&) override { poll_(); }

 private:
  const std::function<void()>& poll_;
};

/// What one run of the other session left at the sites that were asked for.
struct Taken {
  using Where = std::pair<HookKind, std::string>;
  using Call = std::map<std::string, std::shared_ptr<const KeptTensor>>;

  /// By kind and site label, then by call and slot.
  std::map<Where, std::map<int, Call>> sites;
  size_t bytes = 0;
};

class OtherSession final : public OtherRun {
 public:
  OtherSession(const Model& model, const Session& session) : model_(model), own_(session) {
    const std::vector<Session> chain = openChain(session);
    other_ = chain.front();
    for (const Session& link : chain) version_ += versionOf(link);
    if (borrowsInputs(other_, own_))
      version_ +=
          versionOf({.model = own_.model, .inputs = own_.inputs, .backward = own_.backward, .train = own_.train});
  }

  const std::string& version() const override { return version_; }

  Tensor tensorAt(const HookSpec& hook, const std::string& siteLabel, int call, const std::string& slot,
                  const std::function<void()>& poll) const override {
    static const uint64_t owner = nextSerial();
    const Taken::Where where{hook.kind, siteLabel};
    if (!taken_) taken_ = Cache::shared().find<Taken>({owner, version_});
    if (!taken_ || !taken_->sites.contains(where)) {
      taken_ = std::make_shared<const Taken>(run(hook, poll));
      Cache::shared().put({owner, version_}, taken_, taken_->bytes);
    }
    const auto site = taken_->sites.find(where);
    if (site == taken_->sites.end()) fail("{} has no such site", name());
    const auto slots = site->second.find(call);
    if (slots == site->second.end()) {
      fail("{} {} this call", name(), hook.kind == HookKind::Gradient ? "has no gradient at" : "does not make");
    }
    const auto tensor = slots->second.find(slot);
    return tensor == slots->second.end() ? Tensor() : tensor->second->load();
  }

 private:
  std::string name() const { return "the other run, " + own_.other.filename().string() + ","; }

  /// With a hook that keeps the tensors at each site that `asking` may ask for, or any other hook of this session.
  /// Those that are off count too, so that turning one on, as a sweep does, needs no further run.
  Session withProbes(const Model& model, const HookSpec& asking, Taken& taken, std::set<HookId>& probes) const {
    Session session = other_;
    for (HookSpec& hook : session.hooks) hook.capture = CaptureMode::None;
    std::vector<HookSpec> readers = own_.hooks;
    readers.push_back(asking);
    for (const HookSpec& reader : readers) {
      if (!readsOtherRun(reader) || (reader.kind == HookKind::Gradient && !session.backward)) continue;
      const size_t known = taken.sites.size();
      for (const SiteMatch& match : findSites(model.sites(), reader.at)) taken.sites[{reader.kind, match.label}];
      if (taken.sites.size() == known) continue;
      session.hooks.push_back(
          {.name = "other", .kind = reader.kind, .at = reader.at, .withKwargs = true, .capture = CaptureMode::Tensor});
      probes.insert(session.hooks.back().id);
    }
    return session;
  }

  Taken run(const HookSpec& asking, const std::function<void()>& poll) const {
    if (asking.kind == HookKind::Gradient && !other_.backward)
      throw error("{} has no loss, so no gradients", name()).withHint("Give it a [backward] table.");
    const std::shared_ptr<const Model> model = isSameFile(other_.model, own_.model)
                                                   ? std::shared_ptr<const Model>(std::shared_ptr<void>(), &model_)
                                                   : loadModelOf(other_);
    Taken taken;
    std::set<HookId> probes;
    Session session = withProbes(*model, asking, taken, probes);
    if (borrowsInputs(session, own_)) session.inputs = borrowedInputs(model_, own_, *model);

    Poller poller(poll);
    const ops::Recording apart(nullptr);
    const Trace trace = Engine(model).run(session, {.observer = &poller});
    if (trace.failure() != nullptr) fail("{} failed: {}", name(), trace.failure()->error.message());
    if (trace.result() == nullptr) throw engine::Cancelled();
    for (const HookEvent* event : trace.all().hooks) {
      if (!probes.contains(event->hook)) continue;
      Taken::Call& call = taken.sites[{event->kind, event->siteLabel}][event->place.call];
      for (const Capture& capture : event->captures) call[capture.slot] = capture.handed.values;
    }
    taken.bytes = trace.result()->keptBytes;
    return taken;
  }

  const Model& model_;
  Session own_;
  Session other_;
  std::string version_;
  mutable std::shared_ptr<const Taken> taken_;
};

}  // namespace

std::string versionOf(const Session& session) {
  std::string version = formatSession(session, "/") + stampOf(session.model) + stampOf(session.checkpoint);
  for (const InputSpec& input : session.inputs) version += stampOf(input.path);
  return version + stampOf(session.other);
}

std::shared_ptr<const OtherRun> otherRunOf(const Model& model, const Session& session) {
  return session.other.empty() ? nullptr : std::make_shared<const OtherSession>(model, session);
}

}  // namespace hookscope
