#pragma once

#include <string>

#include "core/base/error.h"

namespace hookscope {

/// What the terminal would print for the Error that `action` throws.
template <class Action>
std::string errorText(const Action& action) {
  try {
    action();
  } catch (const Error& failure) {
    return failure.what();
  }
  return "(no error)";
}

}  // namespace hookscope
