#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/graph/tree.h"

namespace hookscope::expression {

/// One value for each parameter, and `None` for those left out.
struct CallArguments {
  std::vector<Object> values;
  int positionalCount = 0;

  const Object& operator[](size_t position) const { return values[position]; }
};

struct Function {
  std::string name;
  std::vector<std::string> parameters;
  size_t requiredCount = 1;
  std::function<Object(const CallArguments&)> run;

  /// `sum(x, axis=None, keepdims=False)`
  std::string usage() const;
};

/// In alphabetical order.
const std::vector<Function>& allFunctions();

}  // namespace hookscope::expression
