#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/tensor/tensor.h"

namespace hookscope::ui {

/// Nested lists of numbers or truth values, as a session file or Python spells them. Bad text is an Error.
Tensor parseValues(const std::string& text);
std::string formatValues(const Tensor& tensor);

/// What stands between the commas.
std::vector<std::string> parseList(const std::string& text);

/// `1, 3, 224`, `1x3x224` or `[1, 3, 224]`; nothing for blank text.
std::optional<Shape> parseShape(const std::string& text);

}  // namespace hookscope::ui
