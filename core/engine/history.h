#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/hooks/registry.h"
#include "core/ops/tape.h"
#include "core/trace/events.h"

namespace hookscope::engine {

/// A tensor that a site gave out, whose gradient hooks or the window wait for.
struct GradientWatch {
  uint32_t slot = 0;
  Place place;
  int index = 0;
  int depth = 0;
  std::shared_ptr<const SiteHooks> hooks;
};

/// A cast, whose gradient is cast back.
struct CastWatch {
  uint32_t slot = 0;
  uint32_t sourceSlot = 0;
  Place place;
  std::string value;
};

/// Where a call ended, which is where the backward pass enters it.
struct CallEnd {
  uint32_t tapeSize = 0;
  Place place;
  int depth = 0;
  std::vector<uint32_t> outputSlots;
};

/// An input or parameter on the tape.
struct Leaf {
  SiteId site = kNoSite;
  uint32_t slot = 0;
};

/// What a forward pass leaves for the backward pass, and for the next run. Its lists only grow,
/// so their lengths say how it was at any earlier step.
struct History {
  struct Lengths {
    size_t events = 0;
    uint32_t tape = 0;
    size_t gradientWatches = 0;
    size_t castWatches = 0;
    size_t callEnds = 0;
    size_t leaves = 0;
  };

  std::vector<EventPtr> events;
  ops::Tape tape;
  std::vector<GradientWatch> gradientWatches;
  std::vector<CastWatch> castWatches;
  std::vector<CallEnd> callEnds;
  std::vector<Leaf> leaves;

  Lengths lengths() const {
    return {events.size(), tape.size(), gradientWatches.size(), castWatches.size(), callEnds.size(), leaves.size()};
  }
  void truncate(const Lengths& to) {
    events.resize(to.events);
    tape.truncate(to.tape);
    gradientWatches.resize(to.gradientWatches);
    castWatches.resize(to.castWatches);
    callEnds.resize(to.callEnds);
    leaves.resize(to.leaves);
  }
};

}  // namespace hookscope::engine
