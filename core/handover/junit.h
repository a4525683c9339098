#pragma once

#include <string>

#include "core/session/session.h"
#include "core/trace/events.h"

namespace hookscope {

/// A line for each output, with its range.
std::string describeOutputs(const ResultEvent& result);

/// A JUnit report with a test case for each of the session's expectations.
std::string junitOf(const Session& session, const ResultEvent& result);
/// The same for a run that did not get as far as checking them: each is an error.
std::string junitOf(const Session& session, const Error& failure);

}  // namespace hookscope
