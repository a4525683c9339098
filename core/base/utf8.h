#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace hookscope {

inline bool continuesCharacter(char byte) { return (byte & 0xC0) == 0x80; }

inline int characterCount(std::string_view text) {
  return static_cast<int>(text.size() - std::ranges::count_if(text, continuesCharacter));
}

std::string utf8(char32_t point);
std::string fromUtf16(std::string_view bytes, bool isBigEndian);

}  // namespace hookscope
