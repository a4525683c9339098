#include "core/tensor/statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "core/base/threads.h"
#include "core/tensor/convert.h"
#include "core/tensor/loop.h"
#include "core/tensor/map.h"
#include "core/tensor/population.h"
#include "core/tensor/scan.h"

namespace hookscope {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// Short enough for sums in float32 to lose next to nothing.
constexpr int64_t kBlock = 2048;

/// Statistics of a part, in a form that merges without cancellation. Long doubles hold the square of any double.
struct Moments {
  int64_t finite = 0;
  int64_t nan = 0;
  int64_t inf = 0;
  int64_t zeros = 0;
  double min = kInfinity;
  double max = -kInfinity;
  double smallestMagnitude = kInfinity;
  long double mean = 0;
  long double squaredDeviations = 0;

  void merge(const Moments& other) {
    nan += other.nan;
    inf += other.inf;
    if (other.finite == 0) return;
    const long double share = static_cast<long double>(other.finite) / (finite + other.finite);
    const long double gap = other.mean - mean;
    squaredDeviations += other.squaredDeviations + gap * gap * finite * share;
    mean += gap * share;
    finite += other.finite;
    zeros += other.zeros;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
    smallestMagnitude = std::min(smallestMagnitude, other.smallestMagnitude);
  }
};

/// Two passes, for any values.
template <class T>
Moments carefulMoments(const T* values, int64_t length) {
  using Wide = std::conditional_t<std::is_same_v<T, double>, long double, double>;
  Moments result;
  Wide sum = 0;
  for (int64_t i = 0; i < length; ++i) {
    const auto x = static_cast<double>(values[i]);
    if (!std::isfinite(x)) {
      ++(std::isnan(x) ? result.nan : result.inf);
      continue;
    }
    sum += x;
    result.zeros += x == 0;
    result.min = std::min(result.min, x);
    result.max = std::max(result.max, x);
    result.smallestMagnitude = std::min(result.smallestMagnitude, x == 0 ? kInfinity : std::abs(x));
  }
  result.finite = length - result.nan - result.inf;
  if (result.finite == 0) return result;
  const Wide mean = result.min == result.max ? result.min : sum / result.finite;
  Wide squares = 0;
  for (int64_t i = 0; i < length; ++i) {
    const auto x = static_cast<double>(values[i]);
    if (std::isfinite(x)) squares += (x - mean) * (x - mean);
  }
  result.mean = mean;
  result.squaredDeviations = squares;
  return result;
}

/// Sums deviations from a guess at the mean, in float32. The guess carries over from block to block, so one pass
/// is the rule; a block is read again only if the guess proves too far off or its squares would leave the range.
class FastMoments {
 public:
  /// Empty if the block needs carefulMoments(), as one with a NaN or an infinity does.
  std::optional<Moments> of(const float* values, int64_t length) {
    for (int attempt = 0; attempt < 3; ++attempt) {
      const auto pivot = static_cast<float>(mean_ * scale_);
      const FloatScan scan = scanFloats(values, length, scale_, pivot);
      const float peak = std::max(scan.max, -scan.min);
      if (!std::isfinite(peak) || std::isnan(scan.sum)) break;
      if (peak != 0 && (peak * scale_ < 0x1p-24F || peak * scale_ > 0x1p48F || !std::isfinite(scan.sumOfSquares))) {
        scale_ = std::ldexp(1.0F, std::clamp(-std::ilogb(peak), -120, 120));
        mean_ = 0;
        continue;
      }
      const bool constant = scan.min == scan.max;
      const double shift = scan.sum / static_cast<double>(length);
      const double squares = constant ? 0 : scan.sumOfSquares - shift * scan.sum;
      mean_ = constant ? scan.min : (pivot + shift) / scale_;
      if (!constant && squares < scan.sumOfSquares / 4) continue;
      return Moments{.finite = length,
                     .zeros = scan.zeros,
                     .min = scan.min,
                     .max = scan.max,
                     .smallestMagnitude = peak == 0 ? kInfinity : scan.smallestMagnitude,
                     .mean = mean_,
                     .squaredDeviations = squares / scale_ / scale_};
    }
    *this = {};
    return std::nullopt;
  }

 private:
  float scale_ = 1;
  double mean_ = 0;
};

template <class T>
Moments momentsOf(const T* values, int64_t length) {
  Moments total;
  [[maybe_unused]] FastMoments fast;
  for (int64_t done = 0; done < length;) {
    int64_t piece = std::min(kBlock, length - done);
    std::optional<Moments> block;
    if constexpr (std::is_same_v<T, float>) {
      if (piece >= kBlock / 4) {
        piece -= piece % kScanStep;
        block = fast.of(values + done, piece);
      }
    }
    total.merge(block ? *block : carefulMoments(values + done, piece));
    done += piece;
  }
  return total;
}

}  // namespace

Statistics statisticsOf(const Tensor& tensor) {
  const Population population(tensor);
  const int64_t count = population.values.count();
  std::vector<Moments> parts((count + kElementsPerTask - 1) / kElementsPerTask);
  parallelFor(count, kElementsPerTask, [&](int64_t begin, int64_t end) {
    parts[begin / kElementsPerTask] = visitElement(population.values.dtype(), [&]<class T>(T) {
      return momentsOf(population.values.data<T>() + begin, end - begin);
    });
  });
  Moments total;
  for (const Moments& part : parts) total.merge(part);

  const int64_t repeats = population.repeats;
  Statistics result{
      .count = tensor.count(), .nan = total.nan * repeats, .inf = total.inf * repeats, .zeros = total.zeros * repeats};
  if (total.finite == 0) return result;
  result.min = total.min;
  result.max = total.max;
  result.mean = static_cast<double>(total.mean);
  result.std = static_cast<double>(std::sqrt(total.squaredDeviations / total.finite));
  result.norm =
      static_cast<double>(std::sqrt((total.squaredDeviations + total.mean * total.mean * total.finite) * repeats));
  result.smallestMagnitude = total.zeros == total.finite ? 0 : total.smallestMagnitude;
  return result;
}

double relativeError(const Tensor& tensor, const Tensor& reference) {
  if (tensor.shape() != reference.shape()) return kInfinity;
  const bool narrow = elementOf(tensor.dtype()) == Element::Float && elementOf(reference.dtype()) == Element::Float;
  const DType dtype = narrow ? DType::Float32 : DType::Float64;
  const Tensors pair{convert(tensor, dtype), convert(reference, dtype)};
  const auto halfGap = [](auto x, auto y) {
    return x == y || (std::isnan(x) && std::isnan(y)) ? 0 : std::abs(x / 2 - y / 2);
  };
  const Statistics gaps = statisticsOf(narrow ? mapElements<float, float, float>(dtype, pair, halfGap)
                                              : mapElements<double, double, double>(dtype, pair, halfGap));
  if (gaps.finite() != gaps.count) return kInfinity;
  return gaps.max == 0 ? 0 : gaps.max / std::abs(statisticsOf(reference).absMax()) * 2;
}

}  // namespace hookscope
