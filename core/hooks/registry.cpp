#include "core/hooks/registry.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/hooks/blame.h"
#include "core/hooks/site_pattern.h"

namespace hookscope {
namespace {

bool mentionsOtherRun(const std::string& text) {
  if (text.find("other") == std::string::npos) return false;
  try {
    return std::ranges::any_of(Expression::parseStatements(text).uses({"other", "other_kwargs"}),
                               [](const NameUse& use) { return use.name == "other" || use.name == "other_kwargs"; });
  } catch (const Error&) {
    return false;
  }
}

const char* keyThatReadsOtherRun(const HookSpec& hook) {
  if (hook.kind == HookKind::StateDict) return nullptr;
  if (mentionsOtherRun(hook.edit)) return "edit";
  if (mentionsOtherRun(hook.when)) return "when";
  return mentionsOtherRun(hook.pauseIf) ? "pause_if" : nullptr;
}

}  // namespace

bool readsOtherRun(const HookSpec& hook) { return keyThatReadsOtherRun(hook) != nullptr; }

CompiledHook::CompiledHook(HookSpec hook) : spec(std::move(hook)) {
  const auto parse = [&](const std::string& key, const std::string& text, auto parser) -> std::optional<Expression> {
    if (trimmed(text).empty()) return std::nullopt;
    try {
      return parser(text);
    } catch (Error& problem) {
      throw blame(problem, key);
    }
  };
  when = parse("when", spec.when, Expression::parse);
  edit = parse("edit", spec.edit, Expression::parseStatements);
  pauseIf = parse("pause_if", spec.pauseIf, Expression::parse);
}

Error& CompiledHook::blame(Error& problem, const std::string& key) const {
  return spec.places.locate(blameOnHook(problem, spec.name), key);
}

HookRegistry::HookRegistry(const SiteTree& sites, const std::vector<HookSpec>& hooks,
                           std::shared_ptr<const OtherRun> other)
    : other_(std::move(other)) {
  std::unordered_map<SiteId, SiteHooks> lists;
  for (const HookSpec& spec : hooks) {
    const auto hook = std::make_shared<const CompiledHook>(spec);
    const std::vector<SiteMatch> matches = matchSites(sites, spec.at, spec.kind == HookKind::StateDict);
    siteCounts_[spec.id] = static_cast<int>(matches.size());
    if (!spec.enabled) continue;
    const char* const otherKey = keyThatReadsOtherRun(spec);
    if (otherKey != nullptr && !other_) {
      Error problem("it reads the other run, and the session names none");
      throw hook->blame(problem.withHint("Add a [compare] table with a line such as with = \"clean.hooks.toml\"."),
                        otherKey);
    }
    for (const SiteMatch& match : matches) {
      SiteHooks& site = lists[match.site];
      std::vector<AttachedHook>& list =
          *std::array{&site.pre, &site.forward, &site.gradient, &site.stateDict}[static_cast<size_t>(spec.kind)];
      list.insert(spec.prepend ? list.begin() : list.end(),
                  {hook, match.label, otherKey != nullptr ? other_ : nullptr});
    }
  }
  for (auto& [site, list] : lists) bySite_[site] = std::make_shared<const SiteHooks>(std::move(list));
}

const std::shared_ptr<const SiteHooks>& HookRegistry::at(SiteId site) const {
  static const auto none = std::make_shared<const SiteHooks>();
  const auto found = bySite_.find(site);
  return found == bySite_.end() ? none : found->second;
}

bool areAlike(const std::vector<AttachedHook>& a, const std::vector<AttachedHook>& b) {
  return std::ranges::equal(a, b, [](const AttachedHook& x, const AttachedHook& y) {
    return x.hook->spec == y.hook->spec && (!x.other || x.other->version() == y.other->version());
  });
}

}  // namespace hookscope
