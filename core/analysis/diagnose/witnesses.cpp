#include "core/analysis/diagnose/witnesses.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/diagnose/wording.h"

namespace hookscope::diagnosis {
namespace {

std::string share(int64_t some, int64_t count) {
  if (count == 1) return "its value";
  return some == count ? fmt::format("all its {} values", count) : fmt::format("{} of its {} values", some, count);
}

}  // namespace

Damage::Damage(const Tensor& rounded, const Tensor& exact) {
  if (!exact.defined() || rounded.shape() != exact.shape() || !isFloat(rounded.dtype())) return;
  const Tensor own = convert(rounded, DType::Float32).contiguous();
  const Tensor other = convert(exact, DType::Float32).contiguous();
  const FloatLimits limits = limitsOf(rounded.dtype());
  count = own.count();
  for (int64_t i = 0; i < count; ++i) add(own.data<float>()[i], other.data<float>()[i], limits);
}

void Damage::add(double x, double y, const FloatLimits& limits) {
  if (!std::isfinite(y)) return;
  areWhole = areWhole && y == std::floor(y);
  if (std::isinf(x)) {
    ++overflowed;
    if (std::abs(y) > std::abs(farthest)) farthest = y;
  } else if (y != 0 && std::abs(y) < 50 * limits.smallestSubnormal && std::abs(x) < limits.smallestNormal) {
    ++(x == 0 ? flushed : blurred);
    if (x == 0 || flushed == 0) largestLost = flushed == 1 && x == 0 ? std::abs(y) : std::max(largestLost, std::abs(y));
  }
  // A larger gap was inherited, and says nothing of this tensor's dtype.
  if (!std::isfinite(x) || std::abs(x - y) > limits.epsilon * std::abs(y)) return;
  if (std::abs(x) == 1 && std::abs(y) < 1) {
    ++saturated;
    if (std::abs(y) < std::abs(leastSaturated)) leastSaturated = y;
  }
  if (std::abs(x - y) > std::abs(after - before)) {
    before = y;
    after = x;
  }
}

std::vector<Witness> witnessesOf(const Study& study, const Call& call) {
  const Focus focus{call.key, call.place.step};
  const CloseUp own = study.lab->closeUp(study.session, focus);

  const std::string name = nameOf(study, call);
  std::vector<Witness> witnesses;
  for (size_t i = 0; i < own.cast.size(); ++i) {
    if (!isLowPrecision(own.cast[i].dtype()) && !isInteger(own.cast[i].dtype())) continue;
    // An integer is converted inside the op, which rounds it as a cast would.
    const bool isConverted = isInteger(own.cast[i].dtype()) && isLowPrecision(call.dtype) && own.cast.size() == 1 &&
                             own.cast[i].count() == call.statistics.count;
    const Tensor cast = isConverted ? convert(own.cast[i], call.dtype) : own.cast[i];
    if (cast.dtype() == own.given[i].dtype()) continue;
    witnesses.push_back({fmt::format("{} reads {} in {}", name, nameOf(study, study.actual->profile, call.reads[i]),
                                     nameOf(cast.dtype())),
                         cast,
                         own.given[i],
                         {cast, own.given[i]}});
  }
  // An input that overflows says it all, which saves a run.
  const auto overflows = [](const Witness& witness) { return witness.damage.overflowed > 0; };
  if (std::ranges::any_of(witnesses, overflows)) return witnesses;
  const CloseUp exact = study.lab->closeUp(float32Shadow(study.session), focus);
  for (size_t i = 0; i < std::min(own.results.size(), exact.results.size()); ++i) {
    witnesses.push_back({fmt::format("{} answers in {}", name, nameOf(own.results[i].dtype())),
                         own.results[i],
                         exact.results[i],
                         {own.results[i], exact.results[i]},
                         true});
  }
  return witnesses;
}

std::string tellOverflow(const Witness& witness) {
  const Damage& damage = witness.damage;
  return fmt::format(
      "{}, which ends at {}. That makes {} infinite; {} is {}.", witness.subject,
      number(limitsOf(witness.values.dtype()).largest), share(damage.overflowed, damage.count),
      damage.overflowed == 1 ? "in float32 it" : "the farthest",
      std::abs(damage.farthest) > kSentinel ? fmt::format("{:.5g}", damage.farthest) : number(damage.farthest));
}

std::string tellUnderflow(const Witness& witness) {
  const Damage& damage = witness.damage;
  const std::string effect = damage.flushed > 0
                                 ? fmt::format("makes {} zero", share(damage.flushed, damage.count))
                                 : fmt::format("leaves {} hardly a digit", share(damage.blurred, damage.count));
  return fmt::format("{}, which holds nothing between 0 and {}. That {}; {} is {}.", witness.subject,
                     number(limitsOf(witness.values.dtype()).smallestSubnormal), effect,
                     damage.flushed + damage.blurred == 1 ? "in float32 it" : "the largest of those",
                     number(damage.largestLost));
}

std::string tellSaturation(const Witness& witness) {
  const Damage& damage = witness.damage;
  return fmt::format("{0}, which cannot tell {1:.7g} from {2}. That makes {3} exactly {2}.", witness.subject,
                     damage.leastSaturated, std::copysign(1.0, damage.leastSaturated),
                     share(damage.saturated, damage.count));
}

bool losesWholeNumbers(const Witness& witness) {
  return witness.damage.areWhole && std::abs(witness.damage.after - witness.damage.before) >= 1 &&
         isLowPrecision(witness.values.dtype());
}

std::string tellRounding(const Witness& witness) {
  const Damage& damage = witness.damage;
  const double epsilon = limitsOf(isFloat(witness.values.dtype()) ? witness.values.dtype() : DType::Float32).epsilon;
  if (losesWholeNumbers(witness)) {
    return fmt::format("{}, which holds every whole number only up to {}, so {:.0f} becomes {:.0f}.", witness.subject,
                       number(2 / epsilon), damage.before, damage.after);
  }
  if (damage.before == damage.after) return witness.subject + ", which is too coarse for it.";
  return fmt::format("{}, which keeps about {:.0f} digits, so {:.7g} becomes {:.7g}.", witness.subject,
                     -std::log10(epsilon), damage.before, damage.after);
}

}  // namespace hookscope::diagnosis
