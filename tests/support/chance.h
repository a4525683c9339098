#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace hookscope {

/// Choices for property tests. A seed gives the same ones everywhere, which the standard's distributions would not.
class Chance {
 public:
  explicit Chance(uint64_t seed) : bits_(seed) {}

  /// Both ends included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(bits_() % (high - low + 1)); }
  bool flip() { return between(0, 1) == 1; }
  size_t below(size_t count) { return bits_() % count; }
  template <class T>
  T among(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

 private:
  std::mt19937_64 bits_;
};

}  // namespace hookscope
