#pragma once

#include <QString>
#include <optional>
#include <vector>

#include "core/inputs/inputs.h"

namespace hookscope::ui {

/// Whether the size can vary.
bool isOpen(const Dimension& axis);

/// Those that suit the input's dtype and shape. `input` is null for an array that the model does not take.
std::vector<InputSpec::Source> sourcesFor(const Value* input);
QString titleOf(InputSpec::Source source);
/// For the dialog that chooses the source's file.
QString fileFilter(InputSpec::Source source);
/// Image or Audio, by the extension.
std::optional<InputSpec::Source> mediaSourceOf(const Path& file);

}  // namespace hookscope::ui
