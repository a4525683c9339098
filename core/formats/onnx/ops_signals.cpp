#include <algorithm>
#include <numbers>

#include "core/base/error.h"
#include "core/formats/onnx/families.h"
#include "core/ops/create.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"
#include "core/ops/padding.h"
#include "core/ops/rearrange.h"
#include "core/ops/unary.h"

namespace hookscope::onnx {
namespace {

/// 2π k n / size, as [count, size].
Tensor phases(int64_t count, int64_t size) {
  const Tensor turns =
      ops::remainder(ops::positions({count, 1}) * ops::positions({size}), Tensor::integer(std::max<int64_t>(size, 1)));
  return ops::cast(turns, DType::Float64) * (2 * std::numbers::pi / static_cast<double>(size));
}

/// The Fourier transform of […, size, 1 or 2] as a product, which is differentiable and quick enough for frames.
Tensor fourier(const Tensor& x, bool isOneSided, bool isInverse) {
  constexpr int64_t kLongest = 8192;
  const int64_t size = x.size(-2);
  if (size > kLongest) unsupported(fmt::format("a Fourier transform of more than {} points", kLongest));
  if (x.size(-1) != 1 && x.size(-1) != 2)
    fail("the last axis of shape {} must hold a real or a complex number", toString(x.shape()));
  // A plain product adds up more rounding errors than an FFT, so it runs in float64 while that is cheap.
  const bool isCheap = x.count() * size < (1 << 26);
  const DType working = isCheap || x.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  const Tensor angles = phases(isOneSided ? size / 2 + 1 : size, size) * (isInverse ? 1.0 : -1.0);
  const auto times = [&](int part, UnaryFunction wave) {
    return ops::linear(ops::cast(ops::select(x, -1, part), working), ops::cast(wave(angles), working), {});
  };
  Tensor real = times(0, ops::cos);
  Tensor imaginary = times(0, ops::sin);
  if (x.size(-1) == 2) {
    real = real - times(1, ops::sin);
    imaginary = imaginary + times(1, ops::cos);
  }
  return ops::castUnrounded(ops::stack({real, imaginary}, -1) / (isInverse ? static_cast<double>(size) : 1.0),
                            x.dtype());
}

}  // namespace

void addSignalOps(OpTable& table) {
  table.add("DFT", "fft_fft", "input dft_length axis", [](const Arguments& a, const Usage& usage) {
    const int axis = normalizeAxis(a.integer("axis", usage.opset < 20 ? 1 : -2), a["input"].rank());
    if (a.flag("onesided", false) && a.flag("inverse", false)) unsupported("an inverse DFT that is one-sided");
    const Tensor x = ops::moveAxis(a["input"], axis, -2);
    const Tensor fitted = ops::pad(x, {{0, sizeIn(a, "dft_length", x.size(-2)) - x.size(-2)}, {}});
    return ops::moveAxis(fourier(fitted, a.flag("onesided", false), a.flag("inverse", false)), -2, axis);
  });
  table.add("STFT", "stft", "signal frame_step window frame_length", [](const Arguments& a) {
    const Tensor signal =
        a["signal"].rank() == 2 ? ops::unsqueeze(a["signal"], -1) : withRank(a["signal"], 3, "signal");
    const int64_t length = a.has("frame_length") ? a.integer("frame_length") : a["window"].count();
    const Tensor frames = ops::slidingWindows(signal, 1, length, a.integer("frame_step"));
    return fourier(ops::transpose(a.has("window") ? frames * a["window"] : frames, -1, -2), a.flag("onesided", true),
                   false);
  });
  const auto addWindow = [&](const char* type, const char* canonical, double level, double first, double second) {
    table.add(type, canonical, "size", [=](const Arguments& a) {
      const int64_t size = sizeIn(a, "size");
      const auto period = static_cast<double>(a.flag("periodic", true) ? size : size - 1);
      const Tensor angles = ops::cast(ops::positions({size}), DType::Float64) * (2 * std::numbers::pi / period);
      return ops::cast(ops::cos(angles * 2.0) * second - ops::cos(angles) * first + level,
                       a.dtype("dtype").value_or(DType::Float32));
    });
  };
  addWindow("HannWindow", "hann_window", 0.5, 0.5, 0);
  addWindow("HammingWindow", "hamming_window", 25.0 / 46, 21.0 / 46, 0);
  addWindow("BlackmanWindow", "blackman_window", 0.42, 0.5, 0.08);
}

}  // namespace hookscope::onnx
