#include "core/ops/dropout.h"

#include <algorithm>
#include <cmath>

#include "core/ops/create.h"
#include "core/ops/working_type.h"

namespace hookscope::ops {

Tensor keepMask(const Shape& shape, double p, uint64_t seed, DropUnit unit) {
  if (!(p >= 0 && p <= 1)) fail("the dropout probability must be between 0 and 1, not {}", p);
  Shape draws = shape;
  if (unit == DropUnit::Channel) {
    if (shape.size() < 2) fail("shape {} has no channels to drop", toString(shape));
    std::fill(draws.begin() + 2, draws.end(), 1);
  }
  return compare(randomUniform(draws, seed), Comparison::GreaterEqual, Tensor::number(p));
}

Tensor dropOutside(const Tensor& x, const Tensor& keep, double p) {
  requireFloat(x, "dropout");
  return castUnrounded(asWorking(x) * (asWorking(keep, x.dtype()) * (p == 1 ? 0 : 1 / (1 - p))), x.dtype());
}

Tensor dropout(const Tensor& x, double p, uint64_t seed, DropUnit unit) {
  return p == 0 ? x : dropOutside(x, keepMask(x.shape(), p, seed, unit), p);
}

Tensor alphaDropout(const Tensor& x, double p, uint64_t seed, DropUnit unit) {
  if (p == 0 || p == 1) return dropout(x, p, seed, unit);
  requireFloat(x, "dropout");
  constexpr double kSaturation = 1.7580993408473766;  // -SELU(-inf)
  const Tensor keep = asWorking(keepMask(x.shape(), p, seed, unit), x.dtype());
  const double scale = 1 / std::sqrt((kSaturation * kSaturation * p + 1) * (1 - p));
  return castUnrounded(asWorking(x) * (keep * scale) + (keep + (p - 1)) * (kSaturation * scale), x.dtype());
}

}  // namespace hookscope::ops
