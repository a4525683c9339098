#include "core/live/messages.h"

#include <climits>

#include "core/live/fields.h"

namespace hookscope::live {
namespace {

constexpr int64_t kMostRanks = 1 << 20;
constexpr size_t kMostSites = 200'000;
constexpr int kDeepestSite = 128;
constexpr size_t kMostHooks = 4096;
/// Each of a step's hook events holds a copy of the name.
constexpr size_t kLongestSiteName = 1024;

JobInfo jobIn(const Fields& fields) {
  if (const int64_t version = fields.count("version", INT_MAX); version != kProtocolVersion) {
    throw error("it has version {} of the protocol, and this Hookscope reads version {}", version, kProtocolVersion)
        .withHint("Use the same release of Hookscope for the job and the window.");
  }
  std::string framework = fields.text("framework", "");
  if (fields.has("framework_version")) framework += " " + fields.text("framework_version");
  return {.id = fields.text("id", ""),
          .name = fields.text("name", ""),
          .model = fields.text("model", ""),
          .framework = framework,
          .host = fields.text("host", ""),
          .pid = static_cast<int>(fields.count("pid", INT_MAX, 0)),
          .ranks = static_cast<int>(std::max<int64_t>(fields.count("ranks", kMostRanks, 1), 1)),
          .started = fields.real("started", 0)};
}

Site siteOf(const Fields& fields) {
  Site site{.name = fields.text("name"), .type = fields.text("type", ""), .isCalled = fields.flag("called", true)};
  if (site.name.empty()) fail("a site has no name");
  if (site.name.size() > kLongestSiteName) fail("a site's name is longer than {} bytes", kLongestSiteName);
  if (!fields.choice("kind", {"module", "value"}, false)) return site;
  site.kind = SiteKind::Value;
  site.role = fields.text("role", "") == "buffer" ? ValueRole::Buffer : ValueRole::Parameter;
  for (const Json& alias : fields.list("aliases")) {
    if (!alias.is_string()) fail("\"aliases\" must hold text");
    site.aliases.push_back(alias.get<std::string>());
  }
  return site;
}

Value weightOf(const Fields& fields, const Site& site, SiteId id) {
  Value value{.name = site.name, .role = site.role, .dtype = parseDType(fields.text("dtype", "")), .site = id};
  if (!fields.has("shape")) return value;
  value.shape.emplace();
  for (const int64_t size : fields.shape("shape")) value.shape->push_back({.size = size});
  return value;
}

Graph graphIn(const Fields& hello) {
  const Json::array_t& listed = hello.list("sites");
  if (listed.empty() || listed.size() > kMostSites) fail("\"sites\" must list from 1 to {} sites", kMostSites);
  Graph graph;
  SiteTree sites;
  std::vector<int> depths;
  for (const Json& item : listed) {
    const Fields fields(item);
    const auto id = static_cast<SiteId>(sites.size());
    Site site = siteOf(fields);
    if (id != kRootSite) site.parent = static_cast<SiteId>(fields.count("parent", id - 1));
    if ((id == kRootSite ? site : sites[site.parent]).kind != SiteKind::Module) fail("site {} is in no module", id);
    depths.push_back(id == kRootSite ? 0 : depths[site.parent] + 1);
    if (depths.back() > kDeepestSite) fail("modules are nested more than {} deep", kDeepestSite);
    if (id != kRootSite) sites[site.parent].children.push_back(id);
    if (site.kind == SiteKind::Value) graph.values.push_back(weightOf(fields, site, id));
    sites.push_back(std::move(site));
  }
  for (Site& site : sites) {
    std::ranges::stable_partition(site.children, [&](SiteId child) { return sites[child].kind == SiteKind::Value; });
  }
  graph.sites = std::make_shared<const SiteTree>(std::move(sites));
  return graph;
}

HooksInForce hooksIn(const Fields& message) {
  if (message.list("hooks").size() > kMostHooks) fail("there are more than {} hooks", kMostHooks);
  HooksInForce all;
  for (const Json& item : message.list("hooks")) {
    const Fields hook(item);
    all.hooks.push_back({.spec = HookSpec{.name = hook.text("name"),
                                          .kind = hook.hookKind(),
                                          .at = hook.text("at"),
                                          .withKwargs = hook.flag("with_kwargs", false),
                                          .prepend = hook.flag("prepend", false),
                                          .alwaysCall = hook.flag("always_call", false),
                                          .enabled = hook.flag("enabled", true),
                                          .when = hook.text("when", ""),
                                          .edit = hook.text("edit", ""),
                                          .pauseIf = hook.text("pause_if", ""),
                                          .capture = hook.captureMode(),
                                          .note = hook.text("note", "")},
                         .sites = static_cast<int>(hook.count("sites", INT_MAX, 0))});
    if (const std::string cause = hook.text("error", ""); !cause.empty()) all.hooks.back().error = Error(cause);
  }
  return all;
}

Fault faultIn(const Fields& message, const SiteTree& sites) {
  return {.step = static_cast<int>(message.count("step", kMostSteps)),
          .what = message.choice("what", {"loss", "output", "gradient"}, Fault::What::Loss),
          .isOwn = message.flag("own", true),
          .site = message.has("site") ? siteIn(message, sites) : kNoSite,
          .message = message.text("message", "")};
}

decltype(Message::body) bodyOf(const std::string& type, const Fields& message, const Bytes& payload, int rank,
                               const SiteTree& sites) {
  if (type == "hello") return Hello{jobIn(message), message.text("device", ""), graphIn(message)};
  if (type == "refused") return Refusal{message.text("message", "")};
  if (sites.empty()) fail("it comes before the job's hello");
  if (type == "step") return decodeStep(message, payload, rank, sites);
  if (type == "hooks") return hooksIn(message);
  if (type == "hook_error") {
    return HookFailure{message.text("name"), Error(message.text("message")).inField(message.text("key", ""))};
  }
  if (type == "note") return Note{message.text("message")};
  if (type == "paused") return decodePause(message, payload, rank, sites);
  if (type == "resumed") return ResumeEvent{};
  if (type == "fault") return faultIn(message, sites);
  if (type == "snapshot") {
    return SavedFault{message.text("directory", ""), message.text("session", ""), message.text("export_error", "")};
  }
  if (type == "bye") return Bye{message.count("dropped", kMostSteps, 0)};
  if (type == "lost") return Lost{};
  return std::monostate();
}

std::string frameOf(const Json& command) {
  const std::string text = command.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (text.size() > kMostCommandBytes) {
    fail("{} bytes are too many to send to a job, which takes {}", text.size(), kMostCommandBytes);
  }
  return encodeFrame(text);
}

}  // namespace

Message decode(const Frame& frame, const SiteTree& sites) {
  std::string what = "message";
  try {
    const Json json = parseJson(frame.json.view());
    const Fields message(json);
    const std::string type = message.text("type");
    what = fmt::format("\"{:.40}\" message", type);
    const auto rank = static_cast<int>(message.count("rank", kMostRanks, 0));
    return {rank, bodyOf(type, message, frame.payload, rank, sites)};
  } catch (Error& problem) {
    throw problem.within(fmt::format("cannot read the {} at byte {}", what, frame.offset));
  }
}

JobInfo decodeAnnouncement(std::string_view text) { return jobIn(Fields(parseJson(text))); }

std::string helloCommand() { return frameOf({{"type", "hello"}, {"version", kProtocolVersion}}); }

std::string setHooksCommand(const std::vector<HookSpec>& hooks) {
  Json list = Json::array();
  for (const HookSpec& hook : hooks) {
    Json item{{"name", hook.name},       {"kind", nameOf(hook.kind)},      {"at", hook.at},
              {"enabled", hook.enabled}, {"with_kwargs", hook.withKwargs}, {"always_call", hook.alwaysCall},
              {"prepend", hook.prepend}, {"capture", nameOf(hook.capture)}};
    if (!hook.when.empty()) item["when"] = hook.when;
    if (!hook.edit.empty()) item["edit"] = hook.edit;
    if (!hook.pauseIf.empty()) item["pause_if"] = hook.pauseIf;
    list.push_back(std::move(item));
  }
  return frameOf({{"type", "set_hooks"}, {"hooks", list}});
}

std::string watchCommand(const Watch& watch) {
  Json detail = Json::array();
  if (watch.detail != kNoSite) detail.push_back(watch.detail);
  return frameOf({{"type", "watch"}, {"modules", watch.modules}, {"every", watch.every}, {"detail", detail}});
}

std::string pauseCommand() { return encodeFrame(R"({"type":"pause"})"); }

std::string editCommand(int rank, const std::string& statements) {
  return frameOf({{"type", "edit"}, {"rank", rank}, {"edit", statements}});
}

std::string resumeCommand(Until until) {
  constexpr std::array kNames{"end", "step", "call"};
  return frameOf({{"type", "resume"}, {"until", kNames[static_cast<size_t>(until)]}});
}

}  // namespace hookscope::live
