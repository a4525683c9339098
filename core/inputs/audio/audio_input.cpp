#include "core/inputs/audio/audio_input.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/inputs/audio/sound.h"
#include "core/inputs/companions.h"
#include "core/inputs/settings.h"

namespace hookscope {
namespace {

constexpr int64_t kUsualRate = 16000;
constexpr int64_t kLongestWindow = 4096;
constexpr int64_t kMostWindowedSamples = 1 << 25;

struct Recipe {
  int64_t rate = kUsualRate;
  bool isNormalised = false;
  double padding = 0;
  bool padsLeft = false;
  std::optional<MelSettings> mel;
  int64_t seconds = 0;
};

int64_t within(const Settings& setting, int64_t fallback, int64_t least, int64_t most) {
  const int64_t value = setting.integer(fallback);
  if (value < least || value > most) fail("\"{}\" must be from {} to {}", setting.key(), least, most);
  return value;
}

Recipe recipeOf(const Settings& config) {
  const std::string type = config["feature_extractor_type"].text();
  const bool isWhisper = type == "WhisperFeatureExtractor";
  const bool isWaveform = type == "Wav2Vec2FeatureExtractor" || (type.empty() && config["feature_size"].integer() == 1);
  if (!isWhisper && !isWaveform) {
    throw error("it asks for {}, not for a waveform or Whisper's features", type.empty() ? "something else" : type)
        .withHint("Extract the features in Python, save them with numpy.save, and give them as `file`.");
  }
  Recipe recipe{within(config["sampling_rate"], kUsualRate, 1000, 384000), config["do_normalize"].flag(isWaveform),
                config["padding_value"].number(), config["padding_side"].text() == "left"};
  if (isWhisper) {
    recipe.mel = {recipe.rate, within(config["feature_size"], 80, 1, 1024),
                  within(config["n_fft"], 400, 2, std::min(recipe.rate, kLongestWindow)),
                  within(config["hop_length"], 160, 1, recipe.rate)};
    recipe.seconds = within(config["chunk_length"], 30, 1, 600);
    if (recipe.seconds * recipe.rate / recipe.mel->hop * recipe.mel->window > kMostWindowedSamples) {
      fail("its frames would hold more than {} samples in all", kMostWindowedSamples);
    }
  }
  return recipe;
}

Recipe findRecipe(const Path& model) {
  const std::optional<Path> file = findCompanion(model, {"preprocessor_config.json"});
  if (!file) return {};
  const Settings config = Settings::read(*file);
  try {
    return recipeOf(config);
  } catch (Error& problem) {
    throw problem.within(file->string());
  }
}

void normalise(std::vector<float>& sound) {
  constexpr double kLeastVariance = 1e-7;
  const double mean = std::accumulate(sound.begin(), sound.end(), 0.0) / sound.size();
  double squares = 0;
  for (const float sample : sound) squares += (sample - mean) * (sample - mean);
  const double deviation = std::sqrt(squares / sound.size() + kLeastVariance);
  for (float& sample : sound) sample = (sample - mean) / deviation;
}

/// One channel of samples, perhaps with an axis for that channel.
bool takesWaveform(const Value& input) {
  const size_t rank = input.shape ? input.shape->size() : 1;
  return rank == 1 || rank == 2 || (rank == 3 && (*input.shape)[1].size == 1);
}

}  // namespace

Sample audioSample(const Path& model, const Value& input, const Path& file) {
  if (input.dtype && !isFloat(*input.dtype)) fail("it does not take floats, so it cannot take a sound");
  const Recipe recipe = findRecipe(model);
  if (!recipe.mel && !takesWaveform(input)) {
    throw error("its shape {} is not that of a waveform", declaredShape(input))
        .withHint("If it takes features, put the model's preprocessor_config.json beside the model.");
  }
  std::vector<float> sound = readSound(file, recipe.rate);
  const int64_t length = recipe.mel
                             ? recipe.seconds * recipe.rate
                             : paddedLength(input, std::ssize(sound), fmt::format("samples at {} Hz", recipe.rate));
  const int64_t count = std::min(length, std::ssize(sound));
  sound.resize(count);
  if (recipe.isNormalised) normalise(sound);
  const int64_t first = recipe.padsLeft ? length - count : 0;
  sound.insert(recipe.padsLeft ? sound.begin() : sound.end(), length - count, recipe.padding);

  if (!recipe.mel) {
    const Tensor waveform = Tensor::empty(DType::Float32, {length});
    std::ranges::copy(sound, waveform.mutableData<float>());
    return {batched(input, waveform), batched(input, realSteps(length, first, count))};
  }
  const Tensor features = batched(input, logMelSpectrogram(sound, *recipe.mel));
  const int64_t frames = features.size(-1);
  const auto frameAt = [&](int64_t sample) {
    return std::min(frames, (sample + recipe.mel->hop - 1) / recipe.mel->hop);
  };
  const Tensor isReal = realSteps(frames, frameAt(first), frameAt(first + count) - frameAt(first));
  return {features, isReal.viewAs({features.rank() > 2 ? features.size(0) : 1, frames}, {0, 1}, 0)};
}

}  // namespace hookscope
