#include "ui/state/session_edits.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/hooks/site_pattern.h"
#include "ui/state/naming.h"
#include "ui/state/session_check.h"

namespace hookscope::ui {
namespace {

constexpr std::string_view kAlways = "True";

bool isBreakpointAt(const HookSpec& hook, const std::string& at) {
  return hook.at == at && hook.pauseIf == kAlways && hook.edit.empty() && hook.when.empty() &&
         hook.capture == CaptureMode::None;
}

bool keepsFloat32At(const PrecisionOverride& item, const std::string& at) {
  return item.at == at && item.dtype == DType::Float32;
}

HookSpec hookFor(Attachment attachment, const Site& site) {
  switch (attachment) {
    case Attachment::Pre:
      return {.name = "pre", .kind = HookKind::Pre};
    case Attachment::PreWithKwargs:
      return {.name = "kwargs", .kind = HookKind::Pre, .withKwargs = true};
    case Attachment::Gradient:
      return {.name = "gradient", .kind = HookKind::Gradient};
    case Attachment::StateDict:
      return {.name = "saving", .kind = HookKind::StateDict};
    case Attachment::Breakpoint:
      return {.name = "breakpoint",
              .kind = site.kind == SiteKind::Value ? HookKind::Forward : HookKind::Pre,
              .withKwargs = site.kind != SiteKind::Value,
              .pauseIf = std::string(kAlways),
              .capture = CaptureMode::None};
    default:
      return {.name = "forward", .kind = HookKind::Forward};
  }
}

/// `a.0.b.1` gives `a.*.b.1`, `a.0.b.*` and `a.*.b.*`. A segment such as `layer3` becomes `layer*`.
std::vector<std::string> numberedPatterns(const std::string& name) {
  std::vector<std::string> segments;
  for (const std::string_view segment : split(name, '.')) segments.emplace_back(segment);
  std::vector<std::string> patterns;
  std::vector<std::string> allStarred = segments;
  for (size_t i = 0; i < segments.size(); ++i) {
    const size_t stem = segments[i].find_last_not_of("0123456789") + 1;
    if (stem == segments[i].size()) continue;
    std::vector<std::string> starred = segments;
    allStarred[i] = starred[i] = segments[i].substr(0, stem) + "*";
    if (stem == 0) patterns.push_back(join(starred, "."));
  }
  patterns.push_back(join(allStarred, "."));
  return patterns;
}

}  // namespace

bool canAttach(const Site& site, Attachment attachment) {
  if (attachment == Attachment::StateDict) {
    return site.kind == SiteKind::Module || site.role == ValueRole::Parameter || site.role == ValueRole::Buffer;
  }
  if (!site.isCalled) return false;
  if (site.kind != SiteKind::Value) return true;
  return attachment == Attachment::Forward || attachment == Attachment::Gradient ||
         attachment == Attachment::Breakpoint;
}

bool isAttached(const Session& session, Attachment attachment, const std::string& at) {
  if (attachment == Attachment::Float32) {
    return std::ranges::any_of(session.precision.overrides, [&](const auto& item) { return keepsFloat32At(item, at); });
  }
  return attachment == Attachment::Breakpoint &&
         std::ranges::any_of(session.hooks, [&](const HookSpec& hook) { return isBreakpointAt(hook, at); });
}

void attach(Session& session, const Graph& graph, Attachment attachment, const Site& site, const std::string& at) {
  if (attachment == Attachment::Float32) {
    auto& overrides = session.precision.overrides;
    if (std::erase_if(overrides, [&](const auto& item) { return keepsFloat32At(item, at); }) == 0) {
      overrides.push_back({.at = at});
    }
    return;
  }
  if (isAttached(session, attachment, at)) {
    std::erase_if(session.hooks, [&](const HookSpec& hook) { return isBreakpointAt(hook, at); });
    return;
  }
  HookSpec hook = hookFor(attachment, site);
  hook.name = unusedHookName(session, hook.name);
  hook.at = at;
  session.hooks.push_back(std::move(hook));
  if (attachment == Attachment::Gradient && !session.backward) session.backward = {.loss = defaultLoss(graph)};
}

std::vector<SiteFamily> familiesOf(const SiteTree& sites, SiteId id) {
  const Site& site = sites[id];
  std::vector<std::string> patterns;
  if (site.kind == SiteKind::Module) {
    patterns = numberedPatterns(site.name);
    if (!site.type.empty()) patterns.push_back("class:" + site.type);
  } else if (site.kind == SiteKind::Op) {
    if (!site.plainType.empty()) patterns.push_back("type:" + site.plainType);
  } else if (site.role != ValueRole::Computed) {
    for (const std::string& pattern : numberedPatterns(site.name)) patterns.push_back("value:" + pattern);
  }

  std::vector<SiteFamily> families;
  for (const std::string& pattern : patterns) {
    size_t count = 0;
    const bool matches = !errorOf([&] { count = matchSites(sites, pattern).size(); });
    const bool isNew = std::ranges::find(families, pattern, &SiteFamily::pattern) == families.end();
    if (matches && count > 1 && isNew) families.push_back({pattern, count});
  }
  return families;
}

std::string defaultLoss(const Graph& graph) {
  std::optional<size_t> firstFloat;
  size_t tensors = 0;
  for (const ValueId id : graph.main.outputs) {
    const Value& output = graph.values[graph.origin(id)];
    if (output.isNumber) continue;
    const size_t index = tensors++;
    if (output.dtype && !isFloat(*output.dtype)) continue;
    if (output.shape && output.shape->empty()) return fmt::format("outputs[{}]", index);
    if (!firstFloat) firstFloat = index;
  }
  return fmt::format("mean(outputs[{}] ** 2)", firstFloat.value_or(0));
}

}  // namespace hookscope::ui
