#include "core/base/utf8.h"

#include <utf8proc.h>

#include <array>
#include <cstdint>

namespace hookscope {

std::string utf8(char32_t point) {
  std::array<uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<int32_t>(point), bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

std::string fromUtf16(std::string_view bytes, bool isBigEndian) {
  const auto unit = [&](size_t at) -> uint32_t {
    return static_cast<uint8_t>(bytes[at + (isBigEndian ? 0 : 1)]) << 8 |
           static_cast<uint8_t>(bytes[at + (isBigEndian ? 1 : 0)]);
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if ((code & 0xFC00) == 0xD800 && at + 3 < bytes.size() && (unit(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10) + (unit(at) & 0x3FF);
    }
    text += utf8(code);
  }
  return text;
}

}  // namespace hookscope
