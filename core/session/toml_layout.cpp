#include "core/session/toml_layout.h"

#include <algorithm>
#include <utility>

#include "core/base/text.h"
#include "core/session/toml_parsing.h"

namespace hookscope::layout {
namespace {

/// The reader overlooks no-break spaces, so they count as space here.
constexpr std::string_view kSpace = " \t\u00A0";

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool isAt(std::string_view characters) const { return rest_.empty() || characters.find(rest_[0]) != kNowhere; }
  bool isDone() const { return rest_.empty(); }

  std::string take(size_t count) {
    std::string taken(rest_.substr(0, count));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string space() { return take(rest_.find_first_not_of(kSpace)); }
  /// With a line end, even on the last line.
  std::string restOfLine() {
    const std::string line = take(rest_.find('\n'));
    take(1);
    return line + '\n';
  }

  bool lineIsIdle() const {
    const size_t first = rest_.find_first_not_of(kSpace);
    return first == kNowhere || rest_[first] == '#' || rest_[first] == '\n';
  }
  std::string idleLines() {
    std::string lines;
    while (!isDone() && lineIsIdle()) lines += restOfLine();
    return lines;
  }

  /// Up to the first of `stops` that is outside strings and brackets, less the space before it.
  std::string upTo(std::string_view stops) {
    size_t end = 0;
    int depth = 0;
    for (size_t at = 0; at < rest_.size() && (depth > 0 || stops.find(rest_[at]) == kNowhere);) {
      const char next = rest_[at];
      if (next == '[' || next == '{') ++depth;
      if (next == ']' || next == '}') --depth;
      at = next == '#' || next == '"' || next == '\'' ? endOfStringOrComment(rest_, at) : at + 1;
      if (kSpace.find(next) == kNowhere) end = at;
    }
    return take(end);
  }

  Statement keyAndValue(std::string_view stops) {
    Statement entry{.head = space()};
    const std::string key = upTo("=");
    entry.key = unquoted(key);
    entry.head += key + space();
    entry.head += take(1);
    entry.head += space();
    entry.value = upTo(stops);
    return entry;
  }

  bool lineIsHeader() const { return rest_[rest_.find_first_not_of(kSpace)] == '['; }

 private:
  static constexpr size_t kNowhere = std::string_view::npos;

  std::string_view rest_;
};

bool isBlank(std::string_view line) { return line.find_first_not_of(kSpace) == std::string_view::npos; }

/// Gives the comments that touch the section before to it, and returns the gap and the comments that touch the next.
std::pair<std::string, std::string> shareOut(const std::string& lines, Section& before) {
  std::vector<std::string_view> each = split(lines, '\n');
  if (!each.empty()) each.pop_back();
  const auto firstBlank = std::ranges::find_if(each, isBlank);
  if (firstBlank == each.end()) return {"", lines};
  const auto lastBlank = std::find_if(each.rbegin(), each.rend(), isBlank);
  const size_t begin = firstBlank->data() - lines.data();
  const size_t end = lastBlank->data() - lines.data() + lastBlank->size() + 1;
  before.trailer = lines.substr(0, begin);
  return {lines.substr(begin, end - begin), lines.substr(end)};
}

}  // namespace

std::string unquoted(std::string_view key) {
  if (std::ranges::all_of(key, [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-' || c == '.'; })) {
    return std::string(key);
  }
  const toml::table parsed = parseToml(SourceText(fmt::format("{} = 0", key), {}));
  std::vector<std::string> parts;
  for (const toml::table* table = &parsed; table != nullptr; table = table->cbegin()->second.as_table()) {
    parts.emplace_back(table->cbegin()->first.str());
  }
  return join(parts, ".");
}

bool hasComment(std::string_view space) { return space.find('#') != std::string_view::npos; }

Document parseDocument(std::string_view text) {
  Scanner scanner(text);
  Document document{.sections = {{.header = {.tail = ""}}}};
  while (true) {
    const std::string idle = scanner.idleLines();
    if (scanner.isDone()) {
      // The end of the file sets comments apart as a blank line does.
      document.end = shareOut(idle + '\n', document.sections.back()).first;
      document.end.pop_back();
      return document;
    }
    if (!scanner.lineIsHeader()) {
      Statement& entry = document.sections.back().entries.emplace_back(scanner.keyAndValue("#\n"));
      entry.above = idle;
      entry.tail = scanner.restOfLine();
      continue;
    }
    Section section;
    std::tie(section.gap, section.header.above) = shareOut(idle, document.sections.back());
    std::string& head = section.header.head;
    head = scanner.space();
    head += scanner.upTo("#\n");
    const size_t first = head.find_first_not_of('[', head.find('['));
    section.header.key = unquoted(head.substr(first, head.find_last_not_of(']') + 1 - first));
    section.header.tail = scanner.restOfLine();
    document.sections.push_back(std::move(section));
  }
}

std::string textOf(const Document& document) {
  std::string text;
  const auto add = [&](const Statement& line) { text += line.above + line.head + line.value + line.tail; };
  for (const Section& section : document.sections) {
    text += section.gap;
    add(section.header);
    std::ranges::for_each(section.entries, add);
    text += section.trailer;
  }
  return text + document.end;
}

Statements membersOf(std::string_view inlineTable) {
  Statements members;
  Scanner scanner(inlineTable);
  while (!scanner.isAt("}")) {
    scanner.take(1);
    scanner.space();
    if (scanner.isAt("}")) break;
    members.push_back(scanner.keyAndValue(",}"));
    scanner.space();
  }
  return members;
}

std::string inlineTableOf(const Statements& members) {
  std::vector<std::string> parts;
  parts.reserve(members.size());
  for (const Statement& member : members) parts.push_back(member.head + member.value);
  return parts.empty() ? "{}" : "{ " + join(parts, ", ") + " }";
}

List parseList(std::string_view text) {
  Scanner scanner(text);
  scanner.take(1);
  List list{.opening = scanner.lineIsIdle() ? scanner.restOfLine() : "\n"};
  std::string indent = "  ";
  for (bool startsLine = text.size() > 1 && Scanner(text.substr(1)).lineIsIdle();;) {
    list.closing += scanner.idleLines();
    const std::string space = scanner.space();
    if (scanner.isAt("]")) return list;
    if (scanner.isAt(",")) {
      scanner.take(1);
      continue;
    }
    if (startsLine) indent = space;
    Statement item{.above = std::exchange(list.closing, {}), .head = indent, .value = scanner.upTo(",]#\n")};
    std::string beforeComment = scanner.space();
    if (scanner.isAt(",")) {
      scanner.take(1);
      beforeComment.clear();
    }
    startsLine = scanner.lineIsIdle();
    if (startsLine) item.tail = beforeComment + scanner.restOfLine();
    list.items.push_back(std::move(item));
  }
}

std::string textOf(const List& list) {
  std::string text = "[" + list.opening;
  for (const Statement& item : list.items) text += item.above + item.head + item.value + "," + item.tail;
  return text + list.closing + "]";
}

std::string commentsOf(const Document& document) {
  std::string idle;
  for (const Section& section : document.sections) {
    idle += section.gap + section.header.above + section.header.tail;
    for (const Statement& entry : section.entries) idle += entry.above + entry.tail;
    idle += section.trailer;
  }
  idle += document.end;
  std::string comments;
  for (const std::string_view line : split(idle, '\n')) {
    if (hasComment(line)) comments += fmt::format("{}\n", trimmed(line));
  }
  return comments;
}

}  // namespace hookscope::layout
