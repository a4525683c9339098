#include "core/hooks/nearest_pattern.h"

#include <algorithm>

#include "core/base/text.h"

namespace hookscope {
namespace {

constexpr int kMissingPrefixCost = 2;
constexpr size_t kMostSuggestions = 3;
constexpr size_t kLongestPattern = 400;

bool isSeparator(char c) { return c == '.' || c == '/'; }

/// An edit distance from a pattern to names, in which wildcards take up text for free and letter case is ignored.
class Alignment {
 public:
  explicit Alignment(std::string_view pattern) : pattern_(lowerCase(pattern)) {}

  int costTo(std::string_view name) {
    name_ = lowerCase(name);
    costs_.resize((pattern_.size() + 1) * (name_.size() + 1));
    for (size_t j = 0; j <= name_.size(); ++j) {
      const int typed = static_cast<int>(j);
      cost(0, j) = j > 0 && isSeparator(name_[j - 1]) ? std::min(typed, kMissingPrefixCost) : typed;
    }
    for (size_t i = 1; i <= pattern_.size(); ++i) {
      const bool isWild = pattern_[i - 1] == '*';
      cost(i, 0) = cost(i - 1, 0) + (isWild ? 0 : 1);
      for (size_t j = 1; j <= name_.size(); ++j) {
        cost(i, j) = isWild
                         ? std::min(cost(i - 1, j), cost(i, j - 1) + absorbCost(i, j))
                         : std::min({cost(i - 1, j - 1) + replaceCost(i, j), cost(i - 1, j) + 1, cost(i, j - 1) + 1});
      }
    }
    return cost(pattern_.size(), name_.size());
  }

  /// The pattern with the cheapest edits that make it match the name last given to costTo().
  std::string repaired(std::string_view name) {
    std::string reversed;
    size_t i = pattern_.size();
    size_t j = name_.size();
    while (i > 0) {
      if (pattern_[i - 1] == '*') {
        if (j > 0 && cost(i, j) == cost(i, j - 1) + absorbCost(i, j)) {
          if (absorbCost(i, j) > 0) reversed += "*.";
          --j;
        } else {
          reversed += pattern_[--i];
        }
      } else if (j > 0 && cost(i, j) == cost(i - 1, j - 1) + replaceCost(i, j)) {
        reversed += name[--j];
        --i;
      } else if (cost(i, j) == cost(i - 1, j) + 1) {
        --i;
      } else {
        reversed += name[--j];
      }
    }
    return std::string(name.substr(0, j)).append(reversed.rbegin(), reversed.rend());
  }

 private:
  int& cost(size_t i, size_t j) { return costs_[i * (name_.size() + 1) + j]; }
  int replaceCost(size_t i, size_t j) const { return pattern_[i - 1] == name_[j - 1] ? 0 : 1; }
  /// Only the second star of `**` crosses a dot; a lone one has to become `*.*`.
  int absorbCost(size_t i, size_t j) const { return name_[j - 1] != '.' || (i > 1 && pattern_[i - 2] == '*') ? 0 : 2; }

  std::string pattern_;
  std::string name_;
  std::vector<int> costs_;
};

}  // namespace

std::vector<std::string> nearestPatterns(std::string_view pattern, const std::vector<std::string>& names) {
  if (pattern.size() > kLongestPattern) return {};
  const auto letters = static_cast<int>(pattern.size() - std::ranges::count(pattern, '*'));
  int best = std::max(2, letters / 3);
  Alignment alignment(pattern);
  std::vector<std::string> nearest;
  for (const std::string& name : names) {
    if (name.size() + best < letters) continue;
    const int cost = alignment.costTo(name);
    if (cost > best) continue;
    if (cost < best) nearest.clear();
    best = cost;
    if (nearest.size() == kMostSuggestions) continue;
    std::string repaired = alignment.repaired(name);
    if (std::ranges::count(nearest, repaired) == 0) nearest.push_back(std::move(repaired));
  }
  return nearest;
}

TextSpan differingSegments(std::string_view pattern, std::string_view repaired) {
  const size_t shorter = std::min(pattern.size(), repaired.size());
  size_t begin = 0;
  while (begin < shorter && pattern[begin] == repaired[begin]) ++begin;
  size_t shared = 0;
  while (begin + shared < shorter && pattern.rbegin()[shared] == repaired.rbegin()[shared]) ++shared;
  size_t end = pattern.size() - shared;
  while (begin > 0 && !isSeparator(pattern[begin - 1])) --begin;
  while (end < pattern.size() && !isSeparator(pattern[end])) ++end;
  return {static_cast<int>(begin), static_cast<int>(end - begin)};
}

}  // namespace hookscope
