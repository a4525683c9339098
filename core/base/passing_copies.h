#pragma once

#include <utility>

namespace hookscope {

/// While one lives, this thread makes a weight's rounded and packed copies anew for each use, unless the Cache has
/// them. Results are the same. For a few runs that is quicker, since fresh memory costs more than the copying.
class PassingCopies {
 public:
  explicit PassingCopies(bool isOn) : wasOn_(std::exchange(flag(), isOn)) {}
  PassingCopies(const PassingCopies&) = delete;
  PassingCopies& operator=(const PassingCopies&) = delete;
  ~PassingCopies() { flag() = wasOn_; }

  static bool areOn() { return flag(); }

 private:
  static bool& flag() {
    thread_local bool isOn = false;
    return isOn;
  }

  bool wasOn_;
};

}  // namespace hookscope
