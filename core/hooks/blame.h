#pragma once

#include <optional>
#include <string>

#include "core/base/error.h"

namespace hookscope {

/// Names the hook in front of the message.
Error& blameOnHook(Error& problem, const std::string& hookName);

/// The reverse, also without the place in a file. Empty unless this hook is the first to be named: one further in
/// belongs to another run.
std::optional<Error> withoutBlame(const Error& problem, const std::string& hookName);

}  // namespace hookscope
