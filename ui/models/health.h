#pragma once

#include <QString>
#include <set>
#include <tuple>

#include "core/trace/magnitudes.h"
#include "ui/theme/marks.h"

namespace hookscope::ui {

struct Trouble {
  Mark mark = Mark::None;
  QString text;
  SiteId site = kNoSite;
  bool isOfGradient = false;

  bool isAlarm() const { return mark >= Mark::Unknown; }
  explicit operator bool() const { return mark != Mark::None; }
};

/// The largest finite magnitude, not counting a mask's.
double unmaskedPeak(const TensorRecord& record);

Statistics magnitudesOf(const std::vector<const TensorRecord*>& records);
/// Mark::None if all are finite.
Mark markOfNonFinite(const Statistics& statistics);

Trouble troubleOfGradient(const TensorRecord& gradient);
/// `served` is the call that the cast was made for, if it is known.
Trouble troubleOfCast(const CastEvent& cast, const CallEvent* served);

/// Judges the calls of one run, in order. Masks are full of infinities on purpose, so one is an alarm only
/// where an op made it from finite numbers, and wherever that one flows.
class CallJudge {
 public:
  Trouble judge(const CallEvent& call, SiteKind kind);

 private:
  bool isAlarming(const TensorRecord& record) const;

  /// Events do not say which tensor an argument is, so its statistics stand for it.
  using Fingerprint = std::tuple<int64_t, int64_t, double, double>;
  std::set<Fingerprint> alarming_;
};

}  // namespace hookscope::ui
