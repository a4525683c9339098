#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/graph/tree.h"

namespace hookscope::expression {

struct Token {
  enum class Kind : uint8_t { Word, Literal, Symbol, Break, End };

  Kind kind = Kind::End;
  std::string text;  ///< As written.
  Constant value;    ///< Of a number or a string.
  TextSpan span;
};

/// A Break is `;`, or a new line outside brackets. Brackets are checked to pair up, and the last token is an End.
std::vector<Token> tokenize(std::string_view text);

}  // namespace hookscope::expression
