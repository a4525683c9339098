#include "core/session/entry_revision.h"

#include <algorithm>
#include <utility>

#include "core/base/text.h"

namespace hookscope::layout {
namespace {

bool isOneLineString(std::string_view value) {
  return (value.starts_with('"') || value.starts_with('\'')) && !value.starts_with(R"(""")") &&
         !value.starts_with("'''");
}

std::string meaningOf(std::string item) {
  if (isOneLineString(item)) return unquoted(item);
  std::erase_if(item, [](char c) { return c == ' ' || c == '\n'; });
  return item;
}

/// In the kind of quotes that `old` has, if the text allows.
std::string quotedLike(const std::string& old, const std::string& fresh) {
  const bool isPlain = isOneLineString(fresh) && fresh.find_first_of("'\\") == std::string::npos;
  return isPlain && old.starts_with('\'') ? "'" + fresh.substr(1, fresh.size() - 2) + "'" : fresh;
}

/// Items that stay keep their lines; one that only changes in its place keeps its comments.
std::string revisedList(const std::string& old, const std::string& fresh) {
  List list = parseList(old);
  const Statements written = std::exchange(list.items, parseList(fresh).items);
  if (written.empty()) return fresh;
  std::vector<bool> isUsed(written.size());
  std::vector<size_t> added;
  for (size_t i = 0; i < list.items.size(); ++i) {
    const std::string meaning = meaningOf(list.items[i].value);
    size_t same = 0;
    while (same < written.size() && (isUsed[same] || meaningOf(written[same].value) != meaning)) ++same;
    if (same == written.size()) {
      added.push_back(i);
      continue;
    }
    list.items[i] = written[same];
    isUsed[same] = true;
  }
  for (const size_t i : added) {
    const std::string value = quotedLike(written[0].value, list.items[i].value);
    const bool replaces = written.size() == list.items.size() && !isUsed[i];
    list.items[i] = replaces ? written[i] : Statement{.head = written[0].head};
    list.items[i].value = value;
  }
  return textOf(list);
}

std::string revisedValue(const std::string& old, const Statement* before, const std::string& fresh) {
  if (before != nullptr && old.starts_with('{') && fresh.starts_with('{')) {
    Statements members = membersOf(old);
    reviseEntries(members, membersOf(before->value), membersOf(fresh));
    return inlineTableOf(members);
  }
  const bool isCommentedList = old.starts_with('[') && old.find('\n') != std::string::npos && hasComment(old);
  return isCommentedList && fresh.starts_with('[') ? revisedList(old, fresh) : quotedLike(old, fresh);
}

class EntryReviser {
 public:
  EntryReviser(Statements& entries, const Prefix& prefix) : entries_(entries), prefix_(prefix) {}

  void remove(const Statement& before) {
    if (isDotted(before)) return reviseDotted(before, membersOf(before.value), {});
    const auto found = find(before.key);
    if (found == entries_.end()) return;
    const std::string comments = hasComment(found->above) ? found->above : "";
    const auto next = entries_.erase(found);
    (next == entries_.end() ? leftOver_ : next->above).insert(0, comments);
  }

  /// A new key goes after the last of `earlier` that is there, else last.
  void set(const Statement* before, const Statement& fresh, const Statements& earlier) {
    if (before != nullptr && isDotted(*before)) {
      return reviseDotted(fresh, membersOf(before->value), membersOf(fresh.value));
    }
    if (const auto found = find(fresh.key); found != entries_.end()) {
      found->value = revisedValue(found->value, before, fresh.value);
      return;
    }
    auto place = entries_.begin();
    for (const Statement& other : earlier) {
      if (const auto found = find(other.key); found != entries_.end()) place = std::max(place, found + 1);
    }
    if (place == entries_.begin()) place = entries_.end();
    const std::string neighbour = entries_.empty() ? "" : (place - 1)->head;
    const std::string indent = neighbour.substr(0, neighbour.find_first_not_of(" \t"));
    entries_.insert(place,
                    {.key = prefix_.key + fresh.key, .head = indent + prefix_.text + fresh.head, .value = fresh.value});
  }

  const std::string& leftOver() const { return leftOver_; }

 private:
  Statements::iterator find(const std::string& key) {
    return std::ranges::find(entries_, prefix_.key + key, &Statement::key);
  }

  /// The writer's `x = { file = … }` stands there as `x.file = …`.
  bool isDotted(const Statement& table) {
    const std::string start = prefix_.key + table.key + ".";
    return table.value.starts_with('{') && find(table.key) == entries_.end() &&
           std::ranges::any_of(entries_, [&](const Statement& entry) { return entry.key.starts_with(start); });
  }

  void reviseDotted(const Statement& table, const Statements& before, const Statements& after) {
    const std::string_view name = trimmed(std::string_view(table.head).substr(0, table.head.rfind('=')));
    const Prefix inner{prefix_.key + table.key + ".", prefix_.text + std::string(name) + "."};
    leftOver_.insert(0, reviseEntries(entries_, before, after, inner));
  }

  Statements& entries_;
  const Prefix& prefix_;
  std::string leftOver_;
};

/// A key that only spells out a default is in neither of the writer's texts, but must go with what it belongs to.
Statements withDependants(Statements before, const Statements& after) {
  for (const auto& [option, owner] : {std::pair{"seed", "random"}, {"key", "file"}}) {
    if (findKey(before, owner) != nullptr && findKey(after, owner) == nullptr && findKey(before, option) == nullptr) {
      before.push_back({.key = option});
    }
  }
  return before;
}

}  // namespace

const Statement* findKey(const Statements& entries, std::string_view key) {
  const auto found = std::ranges::find(entries, key, &Statement::key);
  return found == entries.end() ? nullptr : &*found;
}

bool areAlike(const Statements& a, const Statements& b) {
  return a.size() == b.size() && std::ranges::all_of(a, [&](const Statement& entry) {
           const Statement* twin = findKey(b, entry.key);
           return twin != nullptr && twin->value == entry.value;
         });
}

std::string reviseEntries(Statements& entries, const Statements& before, const Statements& after,
                          const Prefix& prefix) {
  EntryReviser reviser(entries, prefix);
  Statements earlier;
  for (const Statement& fresh : after) {
    const Statement* old = findKey(before, fresh.key);
    if (old == nullptr || old->value != fresh.value) reviser.set(old, fresh, earlier);
    earlier.push_back({.key = fresh.key});
  }
  for (const Statement& old : withDependants(before, after)) {
    if (findKey(after, old.key) == nullptr) reviser.remove(old);
  }
  return reviser.leftOver();
}

}  // namespace hookscope::layout
