#pragma once

#include <string>
#include <vector>

#include "core/base/files.h"
#include "core/inputs/sample.h"

namespace hookscope {

/// The text's ids by the tokenizer that comes with the model, padded if the input needs more.
Sample textSample(const Path& model, const Value& input, const std::string& text);

/// A label for each id, in row-major order, such as ` cat` or `##s`. Empty if no tokenizer comes with the model.
std::vector<std::string> tokenLabels(const Path& model, const Tensor& ids);

}  // namespace hookscope
