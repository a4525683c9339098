#include "core/base/text.h"

#include <algorithm>

namespace hookscope {

std::string lowerCase(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) result += separator;
    result += parts[i];
  }
  return result;
}

bool isAmong(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool isAmong(std::string_view word, std::string_view words, char separator) {
  return std::ranges::count(split(words, separator), word) > 0;
}

int editDistance(std::string_view a, std::string_view b) {
  const std::string x = lowerCase(a);
  const std::string y = lowerCase(b);
  std::vector<int> older(y.size() + 1);
  std::vector<int> last(y.size() + 1);
  std::vector<int> row(y.size() + 1);
  for (size_t j = 0; j <= y.size(); ++j) row[j] = static_cast<int>(j);
  for (size_t i = 1; i <= x.size(); ++i) {
    std::swap(older, last);
    std::swap(last, row);
    row[0] = static_cast<int>(i);
    for (size_t j = 1; j <= y.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (x[i - 1] == y[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && x[i - 1] == y[j - 2] && x[i - 2] == y[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

std::vector<std::string> nearestNames(std::string_view name, const std::vector<std::string>& candidates, int most) {
  const size_t limit = std::max<size_t>(2, name.size() / 3);
  std::vector<std::pair<int, const std::string*>> ranked;
  for (const std::string& candidate : candidates) {
    if (candidate.size() > name.size() + limit || name.size() > candidate.size() + limit) continue;
    const int distance = editDistance(name, candidate);
    if (distance <= limit) ranked.emplace_back(distance, &candidate);
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });
  std::vector<std::string> result;
  for (const auto& [distance, candidate] : ranked) {
    if (result.size() == most || distance > ranked.front().first + 1) break;
    if (std::ranges::find(result, *candidate) == result.end()) result.push_back(*candidate);
  }
  return result;
}

std::string suggestion(std::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t kMostListed = 12;
  if (candidates.empty()) return {};
  if (const auto near = nearestNames(name, candidates); !near.empty()) {
    return "Did you mean \"" + join(near, "\" or \"") + "\"?";
  }
  const size_t count = std::min(candidates.size(), kMostListed);
  return "Choose from: " + join({candidates.begin(), candidates.begin() + count}, ", ") +
         (count < candidates.size() ? ", …" : ".");
}

}  // namespace hookscope
