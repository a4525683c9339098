#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/graph/tree.h"

namespace hookscope::expression {

struct Function;

/// A node of the syntax tree. The default is the literal `None`.
struct Term {
  enum class Kind : uint8_t {
    Literal,      ///< `value`
    Name,         ///< `text`
    List,         ///< `parts`
    Tuple,        ///< `parts`
    Unary,        ///< `text` is the operator.
    Binary,       ///< Likewise.
    Logical,      ///< `and`, `or`
    Comparison,   ///< `comparisons` stand between the `parts`.
    Conditional,  ///< condition, then, else
    Subscript,    ///< object, index
    Slice,        ///< start, stop, step
    Ellipsis,     ///< `...`
    Attribute,    ///< object, with the name in `text`
    Call,         ///< `function`, with one part for each of its parameters
  };

  Kind kind = Kind::Literal;
  TextSpan span;
  std::string text;
  Constant value;
  std::vector<Term> parts;
  std::vector<std::string> comparisons;
  const Function* function = nullptr;
  int positionalCount = 0;  ///< Of a call's arguments.
  int depth = 1;            ///< The parser bounds it, so walks over the tree may recurse.
};

struct Statement {
  std::vector<Term> targets;  ///< None for a bare expression, and several for `a = b = 0`.
  std::string update;         ///< The operator of an augmented assignment.
  Term value;
  TextSpan span;
};

Term parseTerm(std::string_view text);
std::vector<Statement> parseStatements(std::string_view text);

}  // namespace hookscope::expression
