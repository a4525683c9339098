#include "core/formats/json_text.h"

#include <nlohmann/json.hpp>

#include "core/base/error.h"

namespace hookscope {

void checkJsonLimits(std::string_view text) {
  constexpr size_t kMostBytes = size_t{1} << 30;
  constexpr int kDeepest = 200;
  if (text.size() > kMostBytes) fail("its JSON is larger than {} GiB", kMostBytes >> 30);
  int depth = 0;
  bool isInString = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') isInString = !isInString;
    if (isInString) {
      i += c == '\\' ? 1 : 0;
    } else if (c == '}' || c == ']') {
      --depth;
    } else if ((c == '{' || c == '[') && ++depth > kDeepest) {
      fail("its JSON is nested more than {} deep", kDeepest);
    }
  }
}

nlohmann::json parseJsonText(std::string_view text) {
  checkJsonLimits(text);
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& problem) {
    throw error("it is not valid JSON: {}", jsonFault(problem))
        .withHint(problem.byte > text.size()
                      ? "It is cut short: download or export it again."
                      : "JSON has no comments, and no comma after a last item. Mend that line, or get the file again.");
  } catch (const nlohmann::json::out_of_range& problem) {
    fail("it is not valid JSON: {}", jsonFault(problem));
  }
}

std::string jsonFault(const std::exception& problem) {
  const std::string_view message = problem.what();
  return fmt::format("{:.200}", message.substr(message.find(' ') + 1));
}

}  // namespace hookscope
