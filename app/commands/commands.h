#pragma once

#include <optional>
#include <string>

#include "core/base/files.h"

/// The commands that need no window. Each returns its exit status, and throws an Error for bad input.
namespace hookscope::commands {

constexpr int kDone = 0;
constexpr int kCheckFailed = 1;
constexpr int kBadInput = 2;

int inspect(const Path& file, bool asJson);
int run(const Path& sessionFile, const Path& out, int repeats, bool withHistograms);
int diagnose(const Path& sessionFile, const Path& out);
int compare(const Path& first, const Path& second, const Path& out, std::optional<double> tolerance);
/// Tries the edit of this hook at each of its sites alone, and reports the expression `value` for each.
int sweep(const Path& sessionFile, const std::string& hook, const std::string& value, const Path& out);
int script(const Path& sessionFile, const std::string& framework);
int saveOnnx(const Path& sessionFile, const Path& out, bool emulates);
int bundle(const Path& sessionFile, const Path& out, bool withModel);
int jobs();
int stateDict(const Path& sessionFile, const Path& out, bool useHooks);

}  // namespace hookscope::commands
