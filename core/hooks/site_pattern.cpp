#include "core/hooks/site_pattern.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/hooks/nearest_pattern.h"

namespace hookscope {
namespace {

enum class Form : uint8_t { Module, Class, Op, Type, Value, Kept };

struct Wording {
  std::string_view prefix;
  std::string_view subject;
  std::string_view counted;
};
constexpr std::array<Wording, 6> kWordings{{
    {"", "module", "module"},
    {"class:", "module", "module"},
    {"op:", "op", "op"},
    {"type:", "op", "op"},
    {"value:", "value", "value"},
    {"", "input or parameter", "tensor"},
}};
const Wording& wordingOf(Form form) { return kWordings[static_cast<size_t>(form)]; }

struct Query {
  Form form = Form::Module;
  std::string_view text;  ///< Without its prefix.
  bool includeUncalled = false;
};

bool hasWildcard(std::string_view text) { return text.find('*') != std::string_view::npos; }

Query parseQuery(std::string_view pattern) {
  pattern = trimmed(pattern);
  for (const Form form : {Form::Class, Form::Op, Form::Type, Form::Value}) {
    const std::string_view prefix = wordingOf(form).prefix;
    if (lowerCase(pattern.substr(0, prefix.size())) == prefix) return {form, trimmed(pattern.substr(prefix.size()))};
  }
  return {Form::Module, pattern};
}

bool isInnerOp(const SiteTree& sites, const Site& site) {
  return site.kind == SiteKind::Op && site.parent != kNoSite && sites[site.parent].kind == SiteKind::Op &&
         site.plainType.empty();
}

/// The pattern's own slash has to part the two names, so that `op:/encoder/**` stays outside composite ops.
bool matchesInnerOp(std::string_view pattern, std::string_view outer, std::string_view name) {
  const std::string_view inner = name.substr(std::min(outer.size() + 1, name.size()));
  for (size_t slash = pattern.find('/'); slash != std::string_view::npos; slash = pattern.find('/', slash + 1)) {
    if (matchesGlob(pattern.substr(0, slash), outer) && matchesGlob(pattern.substr(slash + 1), inner)) return true;
  }
  return false;
}

/// `aten.softmax.int`, `aten::softmax` and `Softmax` all give `softmax`.
std::string plainTypeOf(const SiteTree& sites, std::string_view spelling) {
  constexpr std::array<std::string_view, 11> kNamespaces{"",     "torch", "ops", "aten",      "prims",       "pd_op",
                                                         "onnx", "ai",    "com", "microsoft", "higher_order"};
  std::string lower = lowerCase(spelling);
  if (lower.find_first_of(".:") == std::string::npos) return lower;
  for (const Site& site : sites) {
    if (site.plainType.empty()) continue;
    const std::string type = lowerCase(site.type);
    if (type == lower || type.ends_with("." + lower)) return site.plainType;
  }
  std::ranges::replace(lower, ':', '.');
  const std::vector<std::string_view> segments = split(lower, '.');
  const auto plain = std::ranges::find_if(
      segments, [&](std::string_view segment) { return std::ranges::count(kNamespaces, segment) == 0; });
  return plain == segments.begin() || plain == segments.end() ? lower : std::string(*plain);
}

/// Calls `visit(id, name)` with each name under which a query of this form can find a site.
template <class Visit>
void forEachName(const SiteTree& sites, const Query& query, const Visit& visit) {
  const bool reachesInside = query.text.find('/') != std::string_view::npos;
  for (SiteId id = 0; id < sites.size(); ++id) {
    const Site& site = sites[id];
    if (site.kind == SiteKind::Module) {
      if (!site.isCalled && !query.includeUncalled) continue;
      if (query.form == Form::Module && (id != kRootSite || query.text == ".")) visit(id, site.name);
      if (query.form == Form::Class && !site.type.empty()) visit(id, site.type);
    } else if (site.kind == SiteKind::Op) {
      if (query.form == Form::Op && (reachesInside || !isInnerOp(sites, site))) visit(id, site.name);
      if (query.form == Form::Type && !site.plainType.empty()) visit(id, site.plainType);
    } else if (query.form == Form::Value ||
               (query.form == Form::Kept && (site.role == ValueRole::Input || site.role == ValueRole::Parameter))) {
      visit(id, site.name);
      for (const std::string& alias : site.aliases) visit(id, alias);
    }
  }
}

std::vector<SiteMatch> find(const SiteTree& sites, const Query& query) {
  const std::string text = query.form == Form::Type ? plainTypeOf(sites, query.text) : std::string(query.text);
  std::vector<SiteMatch> matches;
  const auto add = [&](SiteId id, const std::string& name) {
    if (query.form == Form::Kept) {
      matches.push_back({id, name});
    } else if (matches.empty() || matches.back().site != id) {
      matches.push_back({id, query.form == Form::Value ? "value:" + name : sites[id].label()});
    }
  };
  forEachName(sites, query, [&](SiteId id, const std::string& name) {
    if (name == text) add(id, name);
  });
  if (!matches.empty() || !hasWildcard(text)) return matches;
  forEachName(sites, query, [&](SiteId id, const std::string& name) {
    const Site& site = sites[id];
    if (isInnerOp(sites, site) ? matchesInnerOp(text, sites[site.parent].name, name) : matchesGlob(text, name)) {
      add(id, name);
    }
  });
  return matches;
}

std::vector<std::string> distinctNames(const SiteTree& sites, const Query& query) {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  forEachName(sites, query, [&](SiteId, const std::string& name) {
    if (seen.insert(name).second) names.push_back(name);
  });
  return names;
}

/// `"encoder.layer.*" (12 modules)`, or nothing if that would not match either.
std::string offer(const SiteTree& sites, const Query& query) {
  const size_t count = find(sites, query).size();
  if (count == 0) return {};
  const Wording& wording = wordingOf(query.form);
  std::string quoted = fmt::format("\"{}{}\"", wording.prefix, query.text);
  if (count == 1 && !hasWildcard(query.text)) return quoted;
  return fmt::format("{} ({} {}{})", quoted, count, wording.counted, count == 1 ? "" : "s");
}

Error& suggesting(Error& problem, const std::string& offered) {
  return offered.empty() ? problem : problem.withHint("Did you mean " + offered + "?");
}

Error neverCalled(const SiteTree& sites, const Query& query, std::string_view pattern, const Site& first) {
  Error problem = error("\"{}\" matches only modules that are never called{}", pattern,
                        first.type.empty() ? "" : fmt::format(" ({} is a {})", first.name, first.type));
  const std::string base = query.form == Form::Module ? std::string(query.text) : first.name;
  for (const char* below : {".*", ".**"}) {
    const std::string offered = offer(sites, {Form::Module, base + below});
    if (!offered.empty()) return suggesting(problem, offered);
  }
  return problem.withHint(
      "The file has no ops of it: it computes nothing, or did not run at export. Hook the module that holds it "
      "instead.");
}

/// The same text under another prefix, as when `softmax` is written for `type:softmax`.
std::string offerOtherForm(const SiteTree& sites, const Query& query) {
  if (query.form == Form::Kept)
    return offer(sites, {Form::Kept, query.text == "." ? "**" : std::string(query.text) + ".**"});
  const std::string_view bare = query.form == Form::Module ? query.text.substr(query.text.find(':') + 1) : query.text;
  if (query.form == Form::Class) {
    const std::string offered = offer(sites, {Form::Class, bare.substr(bare.rfind('.') + 1)});
    if (!offered.empty()) return offered;
  }
  for (const Form form : {Form::Module, Form::Class, Form::Type, Form::Op, Form::Value}) {
    const std::string offered = offer(sites, {form, bare});
    if (!offered.empty()) return offered;
  }
  return {};
}

/// Wrappers put `module.` or `_orig_mod.` before the names that users see in Python.
std::string offerWithoutWrapper(const SiteTree& sites, Query query) {
  constexpr int kMostWrappers = 3;
  for (int i = 0; i < kMostWrappers && query.text.find('.') != std::string_view::npos; ++i) {
    query.text.remove_prefix(query.text.find('.') + 1);
    if (query.text.starts_with('*')) break;
    if (std::string offered = offer(sites, query); !offered.empty()) return offered;
  }
  return {};
}

Error noMatch(const SiteTree& sites, const Query& query, std::string_view whole) {
  const std::string_view pattern = trimmed(whole);
  if (query.text.empty()) {
    return error("the pattern \"{}\" names nothing", pattern)
        .withHint(query.form == Form::Kept ? "Name an input or a parameter, or \"**\" for all."
                                           : "Name a module, or \".\" for the whole model, or use class:NAME, "
                                             "op:NAME, type:NAME or value:NAME.");
  }
  if (const auto uncalled = find(sites, {query.form, query.text, true}); !uncalled.empty()) {
    return neverCalled(sites, query, pattern, sites[uncalled.front().site]);
  }
  const Wording& wording = wordingOf(query.form);
  Error problem = error("no {} matches \"{}\"", wording.subject, pattern);
  if (query.form == Form::Kept && !find(sites, {Form::Value, query.text}).empty()) {
    return problem.withHint(
        "It names a buffer, a constant or a computed tensor. To see the gradient of a computed "
        "tensor, put a gradient hook on it.");
  }
  if (const std::string offered = offerOtherForm(sites, query); !offered.empty()) return suggesting(problem, offered);

  std::vector<std::string> names = distinctNames(sites, query);
  if (names.empty() && query.form == Form::Class)
    return problem.withHint("This file does not record modules' classes.");
  const std::string text = query.form == Form::Type ? plainTypeOf(sites, query.text) : std::string(query.text);
  std::vector<std::string> offers;
  for (const std::string& repaired : nearestPatterns(text, names)) {
    std::string offered = offer(sites, {query.form, repaired, query.includeUncalled});
    if (offered.empty()) continue;
    offers.push_back(std::move(offered));
    TextSpan span = differingSegments(query.text, repaired);
    span.offset += static_cast<int>(query.text.data() - whole.data());
    problem.over(span);
  }
  if (!offers.empty()) return suggesting(problem, join(offers, " or "));
  if (const std::string offered = offerWithoutWrapper(sites, query); !offered.empty())
    return suggesting(problem, offered);
  for (std::string& name : names) name.insert(0, wording.prefix);
  if (query.form == Form::Module) names.insert(names.begin(), ".");
  return problem.withHint(suggestion(pattern, names));
}

}  // namespace

bool matchesGlob(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  pattern.remove_prefix(star);
  name.remove_prefix(star);

  // reached[j]: the pattern so far can match the first j characters. No backtracking, so no pattern is slow.
  std::vector<char> reached(name.size() + 1);
  reached[0] = 1;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const bool isDeep = pattern.substr(i, 2) == "**";
    if (pattern[i] == '*' && !isDeep) {
      for (size_t j = 1; j <= name.size(); ++j) reached[j] = reached[j] || (reached[j - 1] && name[j - 1] != '.');
      continue;
    }
    for (size_t j = name.size(); j > 0; --j) reached[j] = reached[j - 1] && (isDeep || name[j - 1] == pattern[i]);
    reached[0] = 0;
    if (!isDeep) continue;
    for (size_t j = 1; j <= name.size(); ++j) reached[j] = reached[j] || reached[j - 1];
    ++i;
  }
  return reached.back() != 0;
}

std::vector<SiteMatch> matchSites(const SiteTree& sites, std::string_view pattern, bool includeUncalled) {
  Query query = parseQuery(pattern);
  query.includeUncalled = includeUncalled;
  std::vector<SiteMatch> matches = find(sites, query);
  if (matches.empty()) throw noMatch(sites, query, pattern);
  return matches;
}

std::vector<SiteMatch> findSites(const SiteTree& sites, std::string_view pattern) {
  return find(sites, parseQuery(pattern));
}

std::vector<SiteMatch> matchKept(const SiteTree& sites, std::string_view pattern) {
  const Query parsed = parseQuery(pattern);
  const Query query{Form::Kept, parsed.form == Form::Value ? parsed.text : trimmed(pattern)};
  std::vector<SiteMatch> matches = find(sites, query);
  if (matches.empty()) throw noMatch(sites, query, pattern);
  return matches;
}

}  // namespace hookscope
