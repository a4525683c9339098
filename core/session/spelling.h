#pragma once

#include <string_view>

#include "core/amp/precision.h"
#include "core/base/files.h"

/// What the session reader and writer have to agree on.
namespace hookscope {

std::string_view nameOf(PrecisionSpec::Level level);
/// What a `[precision]` table without a dtype means.
DType defaultDTypeOf(Policy policy);
/// The absolute folder that a file's paths are relative to. Links are followed, so that `..` means what it does to
/// the system.
Path folderOf(const Path& file);

}  // namespace hookscope
