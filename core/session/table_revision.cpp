#include "core/session/table_revision.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/session/entry_revision.h"

namespace hookscope::layout {
namespace {

using Sections = std::vector<Section>;

constexpr std::string_view kOverrides = "precision.override";

Sections sectionsOf(const Document& document, const std::string& key) {
  Sections found;
  std::ranges::copy_if(document.sections, std::back_inserter(found),
                       [&](const Section& section) { return section.header.key == key; });
  return found;
}

bool haveSameValue(const Section& a, const Section& b, std::string_view key) {
  const Statement* first = findKey(a.entries, key);
  const Statement* second = findKey(b.entries, key);
  return first != nullptr && second != nullptr && first->value == second->value;
}

bool differOnlyInName(Section a, Section b) {
  for (Section* hook : {&a, &b}) std::erase_if(hook->entries, [](const Statement& line) { return line.key == "name"; });
  return areAlike(a.entries, b.entries);
}

/// Fills in the origins that are not known, from the surest sign to the least.
Origins guessOrigins(const Sections& before, const Sections& after, Origins origins, bool areHooks) {
  origins.resize(after.size());
  std::vector<bool> isTaken(before.size());
  for (const auto& origin : origins) {
    if (origin) isTaken.at(*origin) = true;
  }
  const auto pairUp = [&](const auto& isSame) {
    for (size_t now = 0; now < after.size(); ++now) {
      for (size_t old = 0; old < before.size() && !origins[now]; ++old) {
        if (isTaken[old] || !isSame(old, now)) continue;
        origins[now] = old;
        isTaken[old] = true;
      }
    }
  };
  pairUp([&](size_t old, size_t now) { return areAlike(before[old].entries, after[now].entries); });
  pairUp([&](size_t old, size_t now) { return haveSameValue(before[old], after[now], areHooks ? "name" : "at"); });
  pairUp([&](size_t old, size_t now) {
    return areHooks ? differOnlyInName(before[old], after[now]) : old == now && before.size() == after.size();
  });
  return origins;
}

class TableReviser {
 public:
  TableReviser(Document& written, const Document& after)
      : sections_(written.sections), end_(written.end), after_(after) {}

  void reviseTable(const std::string& key, const Sections& before, const Sections& after) {
    Statements old = before.empty() ? Statements() : before[0].entries;
    Statements fresh = after.empty() ? Statements() : after[0].entries;
    if (key == "inputs") reviseInputTables(old, fresh);
    if (after.empty()) return removeTable(key, old);
    Section& root = sections_[0];
    const auto inlined = std::ranges::find(root.entries, key, &Statement::key);
    if (const auto own = find(key); own != sections_.end()) {
      own->trailer.insert(0, reviseEntries(own->entries, old, fresh));
    } else if (inlined != root.entries.end()) {
      Statements members = membersOf(inlined->value);
      reviseEntries(members, old, fresh);
      inlined->value = inlineTableOf(members);
    } else if (std::ranges::any_of(root.entries, [&](const Statement& line) { return isUnder(line, key); })) {
      root.trailer.insert(0, reviseEntries(root.entries, old, fresh, {key + ".", key + "."}));
    } else if (!fresh.empty()) {
      sections_.insert(placeFor(key), {.gap = "\n", .header = after[0].header, .entries = fresh});
    }
  }

  /// The tables move between the places that they had, so that all else in the file stays where it is.
  void reviseList(const std::string& key, const Sections& before, const Sections& after, const Origins& origins) {
    if (key == kOverrides) unfold("precision", "[precision]");
    gatherDotted(key);
    unfold(key, "[[" + key + "]]");
    std::vector<size_t> places;
    for (size_t i = 0; i < sections_.size(); ++i) {
      if (sections_[i].header.key == key) places.push_back(i);
    }
    Sections revised = after;
    for (size_t i = 0; i < after.size(); ++i) {
      if (!origins[i]) continue;
      Section& section = revised[i] = sections_[places.at(*origins[i])];
      section.trailer.insert(0, reviseEntries(section.entries, before[*origins[i]].entries, after[i].entries));
      if (section.header.head.find("[[") == std::string::npos) section.header.head = after[i].header.head;
    }
    const size_t newPlace = places.empty() ? placeFor(key) - sections_.begin() : places.back() + 1;
    auto next = revised.begin();
    std::vector<size_t> emptied;
    Sections rebuilt;
    const auto addNew = [&](bool all) {
      for (; next != revised.end() && (all || !origins[next - revised.begin()]); ++next) rebuilt.push_back(*next);
    };
    for (size_t i = 0, old = 0; i <= sections_.size(); ++i) {
      if (i == newPlace) addNew(true);
      if (i == sections_.size()) break;
      const bool isOfList = sections_[i].header.key == key;
      const bool stays = isOfList && std::ranges::count(origins, std::optional(old++)) > 0;
      if (stays) addNew(false);
      if (isOfList && !stays) emptied.push_back(rebuilt.size());
      rebuilt.push_back(stays ? *next++ : sections_[i]);
      rebuilt.back().gap = sections_[i].gap;
    }
    sections_ = std::move(rebuilt);
    for (auto place = emptied.rbegin(); place != emptied.rend(); ++place) erase(at(*place));
  }

 private:
  static bool isUnder(const Statement& line, const std::string& key) { return line.key.starts_with(key + "."); }

  Sections::iterator at(size_t index) { return sections_.begin() + static_cast<ptrdiff_t>(index); }
  Sections::iterator find(const std::string& key) {
    return std::ranges::find_if(sections_, [&](const Section& section) { return section.header.key == key; });
  }

  /// After the last table that the writer would put before it.
  Sections::iterator placeFor(const std::string& key) {
    std::set<std::string> earlier;
    for (const Section& section : after_.sections) {
      if (section.header.key == key) break;
      earlier.insert(section.header.key);
    }
    return std::find_if(sections_.rbegin(), sections_.rend(),
                        [&](const Section& section) {
                          return earlier.contains(section.header.key) || isUnder(section.header, "inputs");
                        })
        .base();
  }

  /// Comments that stood apart from it stay.
  void erase(Sections::iterator section) {
    const std::string gap = section->gap;
    const auto next = sections_.erase(section);
    if (!hasComment(gap)) return;
    std::string& following = next == sections_.end() ? end_ : next->gap;
    following = gap + (hasComment(following) ? following.substr(following.starts_with('\n') ? 1 : 0) : "");
  }

  void removeTable(const std::string& key, const Statements& old) {
    const auto own = find(key);
    Statements& root = sections_[0].entries;
    const bool holdsOverrides = own != sections_.end() ? findKey(own->entries, "override") != nullptr
                                                       : std::ranges::any_of(root, [](const Statement& line) {
                                                           return line.key == kOverrides || line.key == "precision";
                                                         });
    if (key == "precision" && holdsOverrides) return reviseTable(key, {{.entries = old}}, {{}});
    if (own != sections_.end()) erase(own);
    Statements keys;
    std::ranges::copy_if(root, std::back_inserter(keys),
                         [&](const Statement& line) { return line.key == key || isUnder(line, key); });
    sections_[0].trailer.insert(0, reviseEntries(root, keys, {}));
  }

  /// Deals with the inputs that have tables of their own, as in `[inputs.x]`, and takes them off both lists.
  void reviseInputTables(Statements& before, Statements& after) {
    for (const Statement& old : Statements(before)) {
      const auto own = find("inputs." + old.key);
      if (own == sections_.end()) continue;
      if (const Statement* fresh = findKey(after, old.key)) {
        own->trailer.insert(0, reviseEntries(own->entries, membersOf(old.value), membersOf(fresh->value)));
      } else {
        erase(own);
      }
      for (Statements* list : {&before, &after}) {
        std::erase_if(*list, [&](const Statement& line) { return line.key == old.key; });
      }
    }
  }

  /// Turns `key.a = …` and `key.b = …` into `key = { a = …, b = … }`.
  void gatherDotted(const std::string& key) {
    for (Section& holder : sections_) {
      if (!holder.header.key.empty() && !key.starts_with(holder.header.key + ".")) continue;
      const std::string name = holder.header.key.empty() ? key : key.substr(holder.header.key.size() + 1);
      Statement whole{.key = name};
      Statements members;
      for (const Statement& line : holder.entries) {
        if (!isUnder(line, name)) continue;
        members.push_back({.head = line.key.substr(name.size() + 1) + " = ", .value = line.value});
        whole.above += line.above + (hasComment(line.tail) ? line.tail : "");
      }
      if (members.empty()) continue;
      std::erase_if(holder.entries, [&](const Statement& line) { return isUnder(line, name); });
      whole.value = inlineTableOf(members);
      holder.entries.push_back(whole);
    }
  }

  /// Turns `key = { … }` and `key = [{ … }, …]` into tables under `header`.
  void unfold(const std::string& key, const std::string& header) {
    for (auto holder = sections_.begin(); holder != sections_.end(); ++holder) {
      const std::string start = holder->header.key.empty() ? "" : holder->header.key + ".";
      const auto entry =
          std::ranges::find(holder->entries, key, [&](const Statement& line) { return start + line.key; });
      if (entry == holder->entries.end()) continue;
      const Statement whole = std::move(*entry);
      holder->entries.erase(entry);
      List list{.items = {{.value = whole.value}}};
      if (whole.value.starts_with('[')) list = parseList(whole.value);
      const auto commentsIn = [](const std::string& lines) { return hasComment(lines) ? lines : ""; };
      Sections tables;
      for (const Statement& item : list.items) {
        tables.push_back({"\n", Statement{key, commentsIn(item.above), header, "", item.tail}, membersOf(item.value)});
      }
      holder->trailer +=
          commentsIn(whole.above) + commentsIn(list.opening) + commentsIn(list.closing) + commentsIn(whole.tail);
      sections_.insert(holder + 1, tables.begin(), tables.end());
      return;
    }
  }

  Sections& sections_;
  std::string& end_;
  const Document& after_;
};

}  // namespace

bool reviseTables(Document& written, const Document& before, const Document& after, const Origins& ofHooks) {
  TableReviser reviser(written, after);
  std::set<std::string> seen;
  bool differs = false;
  for (const Document* document : {&after, &before}) {
    for (const Section& section : document->sections) {
      const std::string& key = section.header.key;
      if (!seen.insert(key).second) continue;
      const Sections old = sectionsOf(before, key);
      const Sections fresh = sectionsOf(after, key);
      if (std::ranges::equal(old, fresh, areAlike, &Section::entries, &Section::entries)) continue;
      differs = true;
      if (section.header.head.starts_with("[[")) {
        const bool areHooks = key == "hook";
        reviser.reviseList(key, old, fresh, guessOrigins(old, fresh, areHooks ? ofHooks : Origins(), areHooks));
      } else {
        reviser.reviseTable(key, old, fresh);
      }
    }
  }
  return differs;
}

}  // namespace hookscope::layout
