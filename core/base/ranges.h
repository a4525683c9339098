#pragma once

#include <algorithm>

namespace hookscope {

template <class Range, class Item>
bool contains(const Range& range, const Item& item) {
  return std::ranges::find(range, item) != std::ranges::end(range);
}

}  // namespace hookscope
