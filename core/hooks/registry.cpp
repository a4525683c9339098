#include "core/hooks/registry.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/hooks/site_pattern.h"

namespace hookscope {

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
  return spec.places.locate(problem.within(fmt::format("hook \"{}\"", spec.name)), key);
}

HookRegistry::HookRegistry(const SiteTree& sites, const std::vector<HookSpec>& hooks) {
  std::unordered_map<SiteId, SiteHooks> lists;
  for (const HookSpec& spec : hooks) {
    const auto hook = std::make_shared<const CompiledHook>(spec);
    const std::vector<SiteMatch> matches = matchSites(sites, spec.at, spec.kind == HookKind::StateDict);
    siteCounts_[spec.id] = static_cast<int>(matches.size());
    if (!spec.enabled) continue;
    for (const SiteMatch& match : matches) {
      SiteHooks& site = lists[match.site];
      std::vector<AttachedHook>& list =
          *std::array{&site.pre, &site.forward, &site.gradient, &site.stateDict}[static_cast<size_t>(spec.kind)];
      list.insert(spec.prepend ? list.begin() : list.end(), {hook, match.label});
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
  return std::ranges::equal(a, b,
                            [](const AttachedHook& x, const AttachedHook& y) { return x.hook->spec == y.hook->spec; });
}

}  // namespace hookscope
