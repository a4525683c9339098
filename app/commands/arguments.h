#pragma once

#include <string>
#include <vector>

/// Checks of the command line whose messages say more than the parser's own. Each fails with an Error.
namespace hookscope::commands {

/// The bytes in `2GB`, `1.5 GiB` or `800m`, for `--memory`.
size_t parseMemorySize(const std::string& text);
double parseTolerance(const std::string& text);

/// Fails if the first argument seems meant for a command, and is neither one nor a file.
void checkFirstArgument(const std::string& word, const std::vector<std::string>& commands);

}  // namespace hookscope::commands
