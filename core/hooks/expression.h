#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/graph/tree.h"

namespace hookscope {

/// The names that an expression can reach. Assignment rebinds a name or an item under it, and never writes
/// into a tensor. What is not assigned stays the same tensor, by Tensor::isSameAs.
using Scope = std::map<std::string, Object, std::less<>>;

/// One mention of a name that the text did not define itself.
struct NameUse {
  std::string name;
  /// The subscripts after it, as far as they are literal integers or strings: `kwargs['mask'][0]` has two.
  std::vector<Constant> path;
  bool isAssigned = false;
  TextSpan span;
};

/// A small subset of Python with NumPy's meaning. It runs as ordinary ops, so it is differentiable, and each op's
/// result is rounded to its dtype. Errors carry the span of the text at fault.
class Expression {
 public:
  /// One expression: `when`, `pause_if`, `loss`, `that`.
  static Expression parse(const std::string& text);
  /// Statements on separate lines or split by `;`: `edit`.
  static Expression parseStatements(const std::string& text);

  /// `provided` are the names that the scope will hold; mentions of them are always listed, even after assignment.
  /// Any other name that is read before it is assigned is listed too, for the caller to refuse.
  std::vector<NameUse> uses(const std::vector<std::string>& provided) const;

  /// The value of the last statement, or `None` after an assignment.
  Object run(Scope& scope) const;
  /// Runs it as a condition. A tensor of several elements is an Error that suggests any() or all().
  bool holds(Scope& scope) const;

  struct Syntax;

 private:
  explicit Expression(std::shared_ptr<const Syntax> syntax) : syntax_(std::move(syntax)) {}
  std::shared_ptr<const Syntax> syntax_;
};

struct ExpressionFunction {
  std::string name;
  std::string usage;  ///< `clip(x, low, high)`
};
const std::vector<ExpressionFunction>& expressionFunctions();

}  // namespace hookscope
