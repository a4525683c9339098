#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/error.h"

namespace hookscope {

/// Read-only bytes that keep alive whatever holds them: a mapped file or a buffer.
struct Bytes {
  std::shared_ptr<const void> owner;
  const char* data = nullptr;
  size_t size = 0;

  static Bytes from(std::string buffer) {
    auto held = std::make_shared<const std::string>(std::move(buffer));
    return {held, held->data(), held->size()};
  }
  std::string_view view() const { return {data, size}; }
  Bytes slice(size_t offset, size_t length) const {
    if (offset > size || length > size - offset) {
      fail("{} bytes are needed at offset {}, but there are only {} in all", length, offset, size);
    }
    return {owner, data + offset, length};
  }
};

}  // namespace hookscope
