#include "core/hooks/blame.h"

#include <string_view>

namespace hookscope {
namespace {

constexpr std::string_view kOpening = "hook \"";

std::string contextOf(const std::string& hookName) { return fmt::format("{}{}\"", kOpening, hookName); }

}  // namespace

Error& blameOnHook(Error& problem, const std::string& hookName) { return problem.within(contextOf(hookName)); }

std::optional<Error> withoutBlame(const Error& problem, const std::string& hookName) {
  const std::string blame = Error("").within(contextOf(hookName)).message();
  std::string message = problem.message();
  const size_t at = message.find(kOpening);
  if (at == std::string::npos || message.compare(at, blame.size(), blame) != 0) return std::nullopt;
  Error own(message.erase(at, blame.size()));
  if (problem.span()) own.over(*problem.span());
  return own.withHint(problem.hint()).inField(problem.field());
}

}  // namespace hookscope
