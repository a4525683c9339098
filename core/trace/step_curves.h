#pragma once

#include <cmath>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/trace/events.h"

namespace hookscope {

/// One number over any count of steps, in bounded memory. The newest steps are exact. Older ones are folded into
/// stretches that keep their lowest, their highest and their first value that is not finite.
class Curve {
 public:
  enum class Flaw : uint8_t { None, Infinity, Nan };

  struct Stretch {
    int first = 0;
    int last = 0;
    int lowStep = 0;
    int highStep = 0;
    double low = INFINITY;
    double high = -INFINITY;
    SiteId highSite = kNoSite;
    int flawStep = 0;
    Flaw flaw = Flaw::None;

    bool hasFinite() const { return low <= high; }
    void absorb(const Stretch& other);
  };

  /// Afterwards there are at most `room` stretches.
  void add(int step, double value, size_t room, SiteId site = kNoSite);
  /// By rising step.
  const std::vector<Stretch>& stretches() const { return stretches_; }
  /// Null if no stretch holds the step.
  const Stretch* at(int step) const;

 private:
  void fold(size_t room);

  std::vector<Stretch> stretches_;
  int64_t foldedWidth_ = 1;
};

/// Of all the float tensors that a hook or a site saw in each step, but for masks.
struct MagnitudeCurves {
  Curve largest;
  Curve rootMeanSquare;
};

/// All that is plotted over the steps of one run, or of one rank of a job.
struct StepCurves {
  static constexpr size_t kMostStretches = 2048;
  static constexpr size_t kMostHooks = 64;

  size_t room = kMostStretches;  ///< For each curve.
  int64_t steps = 0;
  int64_t skippedSteps = 0;
  int firstStep = 0;
  StepEvent last;
  Curve loss;
  Curve gradientNorm;
  Curve scale;
  Curve skips;
  std::map<std::string, MagnitudeCurves> hooks;
  std::map<SiteId, MagnitudeCurves> outputs;
  std::map<SiteId, MagnitudeCurves> gradients;

  /// With `isSupplement` it tells more of a step that was counted already.
  void addStep(const StepEvent& step, bool isSupplement = false);
  /// Each takes the events of one step.
  void addHooks(int step, std::span<const HookEvent* const> events);
  void addSites(int step, const std::vector<EventPtr>& events);
  /// A copy without the other sites' curves.
  StepCurves narrowedTo(SiteId site) const;
  size_t bytes() const;
};

}  // namespace hookscope
