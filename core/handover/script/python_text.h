#pragma once

#include <set>
#include <string>
#include <string_view>

#include "core/graph/tree.h"

/// Writing Python. Text from a model or a session gets into a script only through these.
namespace hookscope::script {

enum class Framework : uint8_t { Torch, Paddle };
/// As it is imported.
std::string_view nameOf(Framework framework);

std::string pythonString(std::string_view text);
std::string pythonLiteral(const Constant& value, Framework framework);
/// Wrapped lines that each begin with `prefix`, which holds the `#`.
std::string pythonComment(std::string_view text, std::string_view prefix = "# ");
/// A name like this one that is not `taken`, and that hides nothing which a script needs.
std::string pythonName(std::string_view wanted, const std::set<std::string>& taken = {});

/// The `import` lines, and the definitions from python/, that `code` needs.
struct Prelude {
  std::string imports;
  std::string helpers;
};
Prelude preludeFor(std::string_view code, Framework framework);

}  // namespace hookscope::script
