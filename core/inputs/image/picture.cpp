#include "core/inputs/image/picture.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "core/base/memory.h"

namespace hookscope {
namespace {

constexpr int kWeightBits = 22;

void checkSize(PictureSize size) {
  constexpr int64_t kMostPixels = 1 << 28;
  constexpr int64_t kLongestSide = 1 << 20;
  if (std::min(size.height, size.width) < 1 || std::max(size.height, size.width) > kLongestSide ||
      size.height * size.width > kMostPixels) {
    fail("a picture cannot be {} by {} pixels", size.width, size.height);
  }
}

double sinc(double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); }

double weightAt(Resampling resampling, double offset) {
  const double x = std::abs(offset);
  switch (resampling) {
    case Resampling::Lanczos:
      return x < 3 ? sinc(x) * sinc(x / 3) : 0;
    case Resampling::Bilinear:
      return std::max(0.0, 1 - x);
    case Resampling::Bicubic:
      if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
      return x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
    case Resampling::Hamming:
      return x < 1 ? sinc(x) * (0.54 + 0.46 * std::cos(std::numbers::pi * x)) : 0;
    default:
      return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  }
}

/// The old pixels that make up a new one, with weights in fixed point.
struct Taps {
  int64_t first = 0;
  std::vector<int32_t> weights;
};

std::vector<Taps> tapsOf(int64_t from, int64_t to, Resampling resampling) {
  constexpr std::array kReaches{0.0, 3.0, 1.0, 2.0, 0.5, 1.0};
  const double step = static_cast<double>(from) / to;
  const double stretch = std::max(1.0, step);
  const double reach = kReaches[static_cast<int>(resampling)] * stretch;
  std::vector<Taps> all(to);
  double nearest = step / 2;
  for (int64_t index = 0; index < to; ++index, nearest += step) {
    Taps& taps = all[index];
    if (resampling == Resampling::Nearest || from == to) {
      taps = {std::min(static_cast<int64_t>(nearest), from - 1), {1 << kWeightBits}};
      continue;
    }
    const double centre = (index + 0.5) * step;
    taps.first = std::max<int64_t>(0, std::llround(centre - reach));
    std::vector<double> weights;
    double total = 0;
    for (int64_t old = taps.first; old < std::min<int64_t>(from, std::llround(centre + reach)); ++old) {
      total += weights.emplace_back(weightAt(resampling, (old - centre + 0.5) * (1 / stretch)));
    }
    for (const double weight : weights) taps.weights.push_back(std::lround(weight / total * (1 << kWeightBits)));
  }
  return all;
}

/// Resizes the rows and writes them as columns, so that two calls resize the whole.
Picture resizedAndTransposed(const Picture& picture, int64_t width, Resampling resampling) {
  const std::vector<Taps> all = tapsOf(picture.size.width, width, resampling);
  Picture result({width, picture.size.height}, picture.channels);
  for (int64_t row = 0; row < picture.size.height; ++row) {
    for (int64_t column = 0; column < width; ++column) {
      const Taps& taps = all[column];
      const uint8_t* const old = picture.pixel(row, taps.first);
      for (int64_t channel = 0; channel < picture.channels; ++channel) {
        int32_t sum = 1 << (kWeightBits - 1);
        for (size_t tap = 0; tap < taps.weights.size(); ++tap)
          sum += taps.weights[tap] * old[tap * picture.channels + channel];
        result.pixel(column, row)[channel] = std::clamp(sum >> kWeightBits, 0, UINT8_MAX);
      }
    }
  }
  return result;
}

}  // namespace

Picture::Picture(PictureSize extent, int64_t channelCount) : size(extent), channels(channelCount) {
  checkSize(size);
  const size_t count = size.height * size.width * channels;
  block_ = allocateBlock(count);
  bytes = {static_cast<uint8_t*>(block_.get()), count};
}

Picture resized(const Picture& picture, PictureSize size, Resampling resampling) {
  checkSize(size);
  const auto inOrder = [&](const Picture& from, PictureSize to) {
    return resizedAndTransposed(resizedAndTransposed(from, to.width, resampling), to.height, resampling);
  };
  // Each pass rounds, so their order shows. Pillow 13 takes the height first where that sheds far more pixels.
  const bool isHeightFirst =
      picture.size.height - size.height > std::max<int64_t>(0, 2 * (picture.size.width - size.width));
  return isHeightFirst ? inOrder(inOrder(picture, {size.height, picture.size.width}), size) : inOrder(picture, size);
}

Picture cropped(const Picture& picture, int64_t top, int64_t left, PictureSize size) {
  Picture result(size, picture.channels);
  std::ranges::fill(result.bytes, 0);
  const int64_t first = std::max<int64_t>(0, left);
  const int64_t count = std::min(picture.size.width, left + size.width) - first;
  for (int64_t row = std::max<int64_t>(0, top); row < std::min(picture.size.height, top + size.height); ++row) {
    std::copy_n(picture.pixel(row, first), count * picture.channels, result.pixel(row - top, first - left));
  }
  return result;
}

Picture greyed(const Picture& picture) {
  Picture grey(picture.size, 1);
  for (size_t index = 0; index < grey.bytes.size(); ++index) {
    const uint8_t* const rgb = &picture.bytes[index * picture.channels];
    // The luma of ITU-R 601, in 16-bit fixed point.
    grey.bytes[index] = (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 0x8000) >> 16;
  }
  return grey;
}

}  // namespace hookscope
