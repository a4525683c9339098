#include "core/analysis/views/labels.h"

#include <algorithm>

#include "core/analysis/views/arrangement.h"
#include "core/base/text.h"
#include "core/inputs/companions.h"
#include "core/inputs/text/text_input.h"
#include "core/ops/create.h"
#include "core/ops/layout.h"

namespace hookscope::views {
namespace {

bool isSpecial(const std::string& token, std::string_view name) {
  const std::string lower = lowerCase(trimmed(token));
  return lower == fmt::format("[{}]", name) || lower == fmt::format("<{}>", name);
}

}  // namespace

bool isPicture(const Shape& shape) {
  constexpr int64_t kMostColours = 4;
  return shape.size() == 4 && std::min(shape[1], shape[3]) <= kMostColours;
}

std::vector<std::string> positionLabels(const Path& model, const Source& source, const Tensor& input, int64_t row,
                                        int64_t count) {
  if (!input.defined()) return {};
  if (!source.isTokens()) {
    const bool isSquare =
        isPicture(input.shape()) && (input.size(2) == input.size(3) || input.size(2) == input.size(1));
    return isSquare ? patchLabels(count) : std::vector<std::string>();
  }
  const Tensor ids = input.rank() == 1 ? ops::unsqueeze(input, 0) : input;
  if (ids.rank() != 2) return {};
  const int64_t rowAxis = ids.size(1) == count ? 0 : 1;
  if (ids.size(1 - rowAxis) != count || row >= ids.size(rowAxis)) return {};
  const Tensor chosen = ops::select(ids, rowAxis, row);
  std::vector<std::string> labels = tokenLabels(model, chosen);
  if (labels.empty()) {
    for (const int64_t id : chosen.toInts()) labels.push_back(fmt::format("id {}", id));
  }
  return labels;
}

std::vector<std::string> choiceLabels(const Path& model, const Structure& structure, int64_t count) {
  if (std::vector<std::string> classes = classLabels(model); std::ssize(classes) == count) return classes;
  if (std::ranges::count(structure.sources, count, &Source::vocabulary) == 0) return {};
  return tokenLabels(model, ops::positions({count}));
}

int64_t tellingPosition(const std::vector<std::string>& tokens) {
  const auto mask = std::ranges::find_if(tokens, [](const std::string& token) { return isSpecial(token, "mask"); });
  if (mask != tokens.end()) return mask - tokens.begin();
  int64_t last = std::max<int64_t>(std::ssize(tokens) - 1, 0);
  const auto isPadding = [](const std::string& token) {
    return isSpecial(token, "pad") || isSpecial(token, "|endoftext|");
  };
  while (last > 0 && isPadding(tokens[last])) --last;
  return last;
}

}  // namespace hookscope::views
