#pragma once

#include <string>
#include <vector>

#include "core/analysis/views/structure.h"

/// These read the files that come with the model, so the UI thread does not call them.
namespace hookscope::views {

/// For an input of one or a few colour channels.
bool isPicture(const Shape& shape);

/// A label for each of `count` positions that stem from one row of a source: its tokens (their ids, without a
/// tokenizer), or a picture's patches. Empty where the count does not fit, since a wrong label is worse than none.
std::vector<std::string> positionLabels(const Path& model, const Source& source, const Tensor& input, int64_t row,
                                        int64_t count);

/// A label for each of an output's `count` choices: the model's classes, or its vocabulary. Empty if neither fits.
std::vector<std::string> choiceLabels(const Path& model, const Structure& structure, int64_t count);

/// The position whose scores a user would look at first: that of a mask token, or else the last before any padding.
int64_t tellingPosition(const std::vector<std::string>& tokens);

}  // namespace hookscope::views
