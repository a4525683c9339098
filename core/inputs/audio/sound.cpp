#include "core/inputs/audio/sound.h"

#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <unsupported/Eigen/FFT>

namespace hookscope {
namespace {

std::vector<float> resampled(const std::vector<float>& sound, double from, double to) {
  if (from == to) return sound;
  std::vector<float> result(static_cast<size_t>(std::ceil(sound.size() * to / from)));
  const char* const problem = soxr_oneshot(from, to, 1, sound.data(), sound.size(), nullptr, result.data(),
                                           result.size(), nullptr, nullptr, nullptr, nullptr);
  if (problem != nullptr) fail("it cannot be resampled: {}", problem);
  return result;
}

/// Slaney's scale is linear up to 1 kHz, which is 15 mel, and logarithmic above.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMel = 15;
const double kLogPerMel = std::log(6.4) / 27;

double hertzOf(double mel) {
  return mel < kKneeMel ? mel * kKneeHertz / kKneeMel : kKneeHertz * std::exp((mel - kKneeMel) * kLogPerMel);
}

/// A triangle of unit area over the spectrum's bins.
struct Band {
  int64_t first = 0;
  std::vector<double> weights;
};

std::vector<Band> melBands(const MelSettings& settings) {
  constexpr double kTopHertz = 8000;
  const double step = (kKneeMel + std::log(kTopHertz / kKneeHertz) / kLogPerMel) / (settings.bands + 1);
  const int64_t lastBin = settings.window / 2;
  const double binHertz = settings.rate / 2.0 / lastBin;
  std::vector<Band> bands(settings.bands);
  for (int64_t index = 0; index < settings.bands; ++index) {
    const double low = hertzOf(index * step);
    const double peak = hertzOf((index + 1) * step);
    const double high = hertzOf((index + 2) * step);
    Band& band = bands[index];
    band.first = std::min(lastBin, static_cast<int64_t>(low / binHertz));
    for (int64_t bin = band.first; bin <= lastBin && bin * binHertz < high; ++bin) {
      const double height = std::min((bin * binHertz - low) / (peak - low), (high - bin * binHertz) / (high - peak));
      band.weights.push_back(std::max(0.0, height) * 2 / (high - low));
    }
  }
  return bands;
}

}  // namespace

std::vector<float> readSound(const Path& file, int64_t rate) {
  constexpr int64_t kBlockFrames = 4096;
  constexpr double kMostSamples = 1 << 28;
  constexpr int kLowestRate = 100;
  constexpr int kHighestRate = 1'000'000;
  MappedFile::open(file);  // Says best why a file cannot be opened.
  const std::string name = file.filename().string();
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, decltype(&sf_close)> reader(sf_open(file.c_str(), SFM_READ, &info), &sf_close);
  if (!reader) {
    throw error("{}: it cannot be read as sound: {}", name, sf_strerror(nullptr))
        .withHint("Save it as WAV, FLAC, Ogg or MP3.");
  }
  if (info.samplerate < kLowestRate || info.samplerate > kHighestRate) {
    fail("{}: its sampling rate of {} Hz is not from {} to {}", name, info.samplerate, kLowestRate, kHighestRate);
  }
  std::vector<float> mono;
  std::vector<float> block(kBlockFrames * info.channels);
  while (const int64_t frames = sf_readf_float(reader.get(), block.data(), kBlockFrames)) {
    for (auto frame = block.begin(); frame < block.begin() + frames * info.channels; frame += info.channels) {
      mono.push_back(std::accumulate(frame, frame + info.channels, 0.0F) / info.channels);
    }
    if (mono.size() * std::max(1.0, 1.0 * rate / info.samplerate) > kMostSamples) {
      throw error("{}: it is too long to hold", name).withHint("Cut out the part that you need.");
    }
  }
  if (sf_error(reader.get()) != SF_ERR_NO_ERROR) fail("{}: it is damaged: {}", name, sf_strerror(reader.get()));
  if (mono.empty()) fail("{}: it holds no sound", name);
  return resampled(mono, info.samplerate, rate);
}

Tensor logMelSpectrogram(const std::vector<float>& sound, const MelSettings& settings) {
  constexpr double kLeastPower = 1e-10;
  constexpr float kDecadesKept = 8;
  const int64_t last = std::ssize(sound) - 1;
  const int64_t frames = std::ssize(sound) / settings.hop;
  const std::vector<Band> bands = melBands(settings);
  std::vector<double> hann(settings.window);
  for (int64_t at = 0; at < settings.window; ++at)
    hann[at] = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * at / settings.window);

  const Tensor features = Tensor::empty(DType::Float32, {settings.bands, frames});
  float* const values = features.mutableData<float>();
  Eigen::FFT<double> fft;
  std::vector<double> windowed(settings.window);
  std::vector<std::complex<double>> spectrum(settings.window);
  for (int64_t frame = 0; frame < frames; ++frame) {
    for (int64_t at = 0; at < settings.window; ++at) {
      // Frames are centred, and the sound is mirrored at both ends.
      const int64_t sample = std::abs(frame * settings.hop + at - settings.window / 2);
      windowed[at] = hann[at] * sound[last - std::abs(last - sample)];
    }
    fft.fwd(spectrum.data(), windowed.data(), settings.window);
    for (int64_t index = 0; index < settings.bands; ++index) {
      const Band& band = bands[index];
      double power = 0;
      for (size_t bin = 0; bin < band.weights.size(); ++bin)
        power += band.weights[bin] * std::norm(spectrum[band.first + bin]);
      values[index * frames + frame] = std::log10(std::max(power, kLeastPower));
    }
  }
  const float floor = *std::max_element(values, values + features.count()) - kDecadesKept;
  std::transform(values, values + features.count(), values,
                 [&](float value) { return (std::max(value, floor) + 4) / 4; });
  return features;
}

}  // namespace hookscope
