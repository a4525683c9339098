#pragma once

#include <optional>

#include "core/graph/model.h"

namespace hookscope::paddle {

/// What Paddle 1 calls a legacy program's file.
constexpr const char* kOldProgramName = "__model__";

/// The program that is meant by a folder, a weights file, or the prefix that `paddle.jit.save` was given.
/// Nothing for any other path.
std::optional<Path> programNamedBy(const Path& path);

/// A PIR or legacy program, with the files beside it.
Model read(const std::shared_ptr<const MappedFile>& file);

}  // namespace hookscope::paddle
