#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace hookscope {

/// ASCII letters only.
std::string lowerCase(std::string_view text);
std::string_view trimmed(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
bool isAmong(std::string_view word, std::initializer_list<std::string_view> words);
bool isAmong(std::string_view word, std::string_view words, char separator = ' ');

/// Insertions, deletions, replacements and swaps of neighbours, ignoring letter case.
int editDistance(std::string_view a, std::string_view b);
/// Up to `most` candidates close enough to be what was meant, the nearest first.
std::vector<std::string> nearestNames(std::string_view name, const std::vector<std::string>& candidates, int most = 3);
/// `Did you mean "a" or "b"?`; with nothing near, the first few candidates.
std::string suggestion(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace hookscope
