#include "core/hooks/hook.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "core/base/utf8.h"

namespace hookscope {
namespace {

/// The column at which byte `offset` of the string stands, for the run that holds it.
int columnOf(const KeyPlaces::Run& run, int offset) {
  const auto inside = static_cast<size_t>(std::max(offset - run.offset, 0));
  if (inside >= run.text.size()) return run.place.column + run.place.length;
  return run.place.column + characterCount(std::string_view(run.text).substr(0, inside));
}

FilePlace placeOfSpan(const std::vector<KeyPlaces::Run>& runs, TextSpan span) {
  size_t first = 0;
  while (first + 1 < runs.size() && runs[first + 1].offset <= span.offset) ++first;
  const int end = span.offset + span.length;
  size_t last = first;
  while (last + 1 < runs.size() && runs[last + 1].offset < end && runs[last + 1].place.line == runs[first].place.line) {
    ++last;
  }
  FilePlace place = runs[first].place;
  place.column = columnOf(runs[first], span.offset);
  place.length = columnOf(runs[last], end) - place.column;
  return place;
}

}  // namespace

std::string_view nameOf(HookKind kind) {
  constexpr std::array<std::string_view, 4> kNames{"pre", "forward", "gradient", "state_dict"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view nameOf(CaptureMode mode) {
  constexpr std::array<std::string_view, 3> kNames{"none", "stats", "tensor"};
  return kNames[static_cast<size_t>(mode)];
}

HookId newHookId() {
  static std::atomic<HookId> last{0};
  return ++last;
}

Error& KeyPlaces::locate(Error& error, const std::string& key) const {
  error.inField(key.substr(0, key.find('.')));
  const auto runs = runsByKey.find(key);
  if (error.span() && runs != runsByKey.end() && !runs->second.empty()) {
    return error.at(placeOfSpan(runs->second, *error.span()));
  }
  // A key that the file leaves out is blamed on its table, which is listed under the empty key.
  auto place = byKey.find(key);
  if (place == byKey.end()) place = byKey.find("");
  return place == byKey.end() ? error : error.at(place->second);
}

}  // namespace hookscope
