#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/live/sources.h"
#include "core/trace/events.h"

namespace hookscope::live {

/// The whole steps of one rank that can be looked at again. Past a budget the older ones thin out evenly, and those
/// that stand out go last.
class KeptSteps {
 public:
  enum class Worth : uint8_t { Plain, Notable, FirstFault };

  struct Step {
    std::vector<KeptFrame> frames;
    /// The newest casts that were known by then, since a job looks for them in some steps only.
    std::shared_ptr<const std::vector<EventPtr>> casts;
    Worth worth = Worth::Plain;
  };

  Step& add(int step, KeptFrame frame);
  /// Does nothing if the step is not kept.
  void raise(int step, Worth worth);
  /// The newest step, the first fault's and `spared` stay, whatever they take.
  void thin(size_t budgetBytes, std::optional<int> spared);

  const std::map<int, Step>& all() const { return steps_; }
  size_t bytes() const { return bytes_; }
  /// The kept step nearest to this one: any for a `direction` of 0, else on that side if there is one.
  std::optional<int> nearest(int step, int direction) const;

 private:
  std::map<int, Step> steps_;
  size_t bytes_ = 0;
};

}  // namespace hookscope::live
