#pragma once

#include <string>
#include <string_view>
#include <vector>

/// Valid TOML cut into pieces that can be changed or moved with their comments, which toml++ does not keep.
namespace hookscope::layout {

/// A `key = value`, a table's header, or an item of a list.
struct Statement {
  std::string key;    ///< Dotted, and without quotes.
  std::string above;  ///< Whole lines: blank ones and comments.
  std::string head;   ///< All before the value, or the header.
  std::string value;
  std::string tail = "\n";  ///< The rest of its last line.
};
using Statements = std::vector<Statement>;

struct Section {
  /// Blank lines, and comments that they set apart from both neighbours.
  std::string gap;
  Statement header;
  Statements entries;
  /// Comments that follow the last entry without a blank line, such as a key that was commented out.
  std::string trailer;
};

struct Document {
  /// The first has no header.
  std::vector<Section> sections;
  std::string end;
};

struct List {
  std::string opening;  ///< The comment after `[`, if any.
  Statements items;     ///< Each tail is a comment or nothing, and the end of a line.
  std::string closing;  ///< Comment lines before `]`.
};

/// `text` has plain line ends.
Document parseDocument(std::string_view text);
std::string textOf(const Document& document);

Statements membersOf(std::string_view inlineTable);
std::string inlineTableOf(const Statements& members);

List parseList(std::string_view text);
/// With a line for each item.
std::string textOf(const List& list);

/// What a key or a one-line string stands for.
std::string unquoted(std::string_view key);
bool hasComment(std::string_view space);
/// Every comment that is not inside a value, each on its own line.
std::string commentsOf(const Document& document);

}  // namespace hookscope::layout
