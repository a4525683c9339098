#include "ui/state/naming.h"

#include <algorithm>

namespace hookscope::ui {
namespace {

template <class Predicate>
std::string firstUnused(const std::string& stem, const Predicate& isTaken) {
  std::string name = stem;
  for (int number = 2; isTaken(name); ++number) name = stem + "-" + std::to_string(number);
  return name;
}

}  // namespace

QString nameOfFile(const Path& file) { return QString::fromStdString(file.filename().string()); }

const Path& fileOf(const Session& session) { return session.file.empty() ? session.model : session.file; }

std::string unusedHookName(const Session& session, const std::string& stem) {
  return firstUnused(
      stem, [&](const std::string& name) { return std::ranges::count(session.hooks, name, &HookSpec::name) > 0; });
}

Path unusedSessionFile(const Path& folder, const std::string& stem) {
  const auto fileNamed = [&](const std::string& name) { return folder / (name + ".hooks.toml"); };
  std::error_code ignored;
  return fileNamed(firstUnused(stem, [&](const std::string& name) { return exists(fileNamed(name), ignored); }));
}

}  // namespace hookscope::ui
