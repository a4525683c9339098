#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "core/base/error.h"

namespace hookscope {

/// The Error that `work` must throw.
inline Error errorOf(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& problem) {
    return problem;
  }
  ADD_FAILURE() << "no error was thrown";
  return Error("");
}

/// What the terminal would print for it.
inline std::string errorText(const std::function<void()>& work) { return errorOf(work).what(); }

}  // namespace hookscope
