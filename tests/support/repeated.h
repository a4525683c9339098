#pragma once

#include <string>
#include <string_view>

namespace hookscope {

inline std::string repeated(std::string_view text, int count) {
  std::string whole;
  for (int i = 0; i < count; ++i) whole += text;
  return whole;
}

}  // namespace hookscope
