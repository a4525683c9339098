#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/hooks/expression/syntax.h"

namespace hookscope::expression {

/// Matches a call's arguments to its function's parameters while it is parsed, so that a wrong call is found before
/// anything runs. It knows PyTorch's spellings of both.
class CallBinding {
 public:
  CallBinding(const std::string& name, TextSpan span);

  void addPositional(Term argument);
  void addKeyword(const std::string& keyword, TextSpan span, Term argument);
  /// One term for each parameter.
  std::vector<Term> finish(TextSpan call);

  const Function& function() const { return *function_; }
  int positionalCount() const { return positionalCount_; }

 private:
  Error misuse(const std::string& cause, TextSpan span) const;

  const Function* function_;
  std::vector<std::optional<Term>> arguments_;
  int positionalCount_ = 0;
  bool hasKeyword_ = false;
};

}  // namespace hookscope::expression
