#include "ui/models/health.h"

#include <algorithm>
#include <cmath>

#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

// Nearly every 16-bit op flushes a few values, which harms nothing.
constexpr double kFlushedShare = 0.01;
constexpr double kNearLimitShare = 0.5;

auto fingerprintOf(const TensorRecord& record) {
  const Statistics& s = record.statistics;
  return std::tuple(s.count, s.inf, s.min, s.max);
}

template <class Test>
bool anyPart(const Record& record, const Test& test) {
  return test(record) ||
         std::any_of(record.items.begin(), record.items.end(), [&](const Record& item) { return anyPart(item, test); });
}

template <class Test>
bool anyArgument(const CallEvent& call, const Test& test) {
  return anyPart(call.args, test) || anyPart(call.kwargs, test);
}

double numberIn(const Record& part) {
  const auto* number = std::get_if<double>(&part.constant);
  return number ? *number : 0;
}

bool readsMask(const CallEvent& call) {
  return anyArgument(call, [](const Record& part) {
    return part.isLeaf() ? looksMasked(part.leaf) : numberIn(part) <= -kSmallestMaskFill;
  });
}

QString share(int64_t part, int64_t whole) { return formatCount(part) + " of " + formatCount(whole); }

Trouble troubleOfLoss(const CastLoss& loss, int64_t count, DType dtype, bool isMask, const QString& what) {
  const QString name = toQt(nameOf(dtype));
  if (loss.overflowed > 0 && isMask) {
    return {Mark::NearLimit, "a mask overflows " + name + " to -inf: harmless unless a whole row is masked"};
  }
  if (loss.overflowed > 0) return {Mark::Overflow, share(loss.overflowed, count) + what + " overflow " + name};
  if (loss.flushed > 0 && loss.flushed >= kFlushedShare * count) {
    return {Mark::Flush, share(loss.flushed, count) + what + " flush to zero in " + name};
  }
  return {};
}

}  // namespace

double unmaskedPeak(const TensorRecord& record) {
  return looksMasked(record) ? std::max(record.statistics.max, 0.0) : record.statistics.absMax();
}

Statistics magnitudesOf(const std::vector<const TensorRecord*>& records) {
  Statistics all;
  for (const TensorRecord* record : records) addMagnitudes(all, record->statistics);
  return all;
}

Mark markOfNonFinite(const Statistics& statistics) {
  if (statistics.nan > 0) return Mark::Nan;
  return statistics.inf > 0 ? Mark::Infinity : Mark::None;
}

Trouble troubleOfGradient(const TensorRecord& gradient) {
  const Statistics& s = gradient.statistics;
  if (s.nan > 0) return {Mark::Nan, share(s.nan, s.count) + " gradient values are NaN", kNoSite, true};
  if (s.inf > 0) return {Mark::Infinity, share(s.inf, s.count) + " gradient values are infinite", kNoSite, true};
  return {};
}

Trouble troubleOfCast(const CastEvent& cast, const CallEvent* served) {
  const bool isForward = cast.place.phase == Phase::Forward;
  const auto isTheMask = [&](const Record& part) {
    return part.isLeaf() && part.leaf.statistics.count == cast.count && looksMasked(part.leaf);
  };
  Trouble trouble =
      troubleOfLoss(cast.loss, cast.count, cast.to, isForward && served && anyArgument(*served, isTheMask),
                    (isForward ? " values of " : " gradient values of ") + toQt(cast.value));
  trouble.isOfGradient = !isForward;
  return trouble;
}

bool CallJudge::isAlarming(const TensorRecord& record) const {
  return record.statistics.inf > 0 && alarming_.contains(fingerprintOf(record));
}

Trouble CallJudge::judge(const CallEvent& call, SiteKind kind) {
  Trouble worst;
  const auto note = [&](Trouble trouble) {
    if (trouble.mark > worst.mark) worst = std::move(trouble);
  };
  const auto makesAlarmingInfinity = [&] {
    if (kind != SiteKind::Op) return call.place.site == kRootSite;
    if (anyArgument(call, [&](const Record& part) { return part.isLeaf() && isAlarming(part.leaf); })) return true;
    if (readsMask(call)) return false;
    return call.rounding.overflowed > 0 || !anyArgument(call, [](const Record& part) {
             return part.isLeaf() ? part.leaf.statistics.inf > 0 : std::isinf(numberIn(part));
           });
  };
  call.output.forEachLeaf([&](const TensorRecord& output) {
    if (!isFloat(output.dtype)) return;
    const Statistics& s = output.statistics;
    if (s.nan > 0) note({Mark::Nan, share(s.nan, s.count) + " values are NaN"});
    const double largest = limitsOf(output.dtype).largest;
    const bool isNearLimit = unmaskedPeak(output) > kNearLimitShare * largest;
    // Beside values that are nearly infinite it is no mask, even if a hook's edit made it.
    if (s.inf > 0 && (isAlarming(output) || makesAlarmingInfinity() || (isNearLimit && !readsMask(call)))) {
      alarming_.insert(fingerprintOf(output));
      note({Mark::Infinity, share(s.inf, s.count) + " values are infinite"});
    }
    if (call.rounding.any()) note(troubleOfLoss(call.rounding, s.count, output.dtype, readsMask(call), " values"));
    if (isNearLimit) {
      note({Mark::NearLimit, QString("%1 is near %2's limit of %3")
                                 .arg(formatNumber(s.absMax()), toQt(nameOf(output.dtype)), formatNumber(largest))});
    }
  });
  return worst;
}

}  // namespace hookscope::ui
