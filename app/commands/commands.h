#pragma once

#include "core/base/files.h"

/// The commands that need no window. Each returns its exit status, and throws an Error for bad input.
namespace hookscope::commands {

constexpr int kDone = 0;
constexpr int kCheckFailed = 1;
constexpr int kBadInput = 2;

int inspect(const Path& file, bool asJson);
int run(const Path& sessionFile, const Path& out, int repeats);
int stateDict(const Path& sessionFile, const Path& out, bool useHooks);

}  // namespace hookscope::commands
