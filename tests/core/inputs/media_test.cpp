#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "core/formats/arrays.h"
#include "core/inputs/image/picture.h"
#include "tests/core/inputs/small_models.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

const Path kImages = "tests/fixtures/media/image";
const Path kSounds = "tests/fixtures/media/audio";

Dimension open(std::string symbol) { return {.symbol = std::move(symbol)}; }
InputSpec image(Path file) { return {.name = "x", .source = InputSpec::Source::Image, .path = std::move(file)}; }
InputSpec audio(Path file) { return {.name = "x", .source = InputSpec::Source::Audio, .path = std::move(file)}; }

Model taking(std::vector<Dimension> shape, Path path = {}, DType dtype = DType::Float32) {
  return modelTaking({input("x", dtype, std::move(shape))}, std::move(path));
}

void expectAnswer(const Tensor& actual, const Path& folder, const std::string& key, double tolerance) {
  const Tensor expected = readArray(folder / "values.npz", key, 0).decode();
  ASSERT_EQ(actual.shape(), expected.shape()) << key;
  EXPECT_THAT(actual.toValues(), Pointwise(DoubleNear(tolerance), expected.toValues())) << key;
}

TEST(Images, DecodeAsInPillow) {
  int count = 0;
  for (const Path& file : std::filesystem::directory_iterator(kImages / "files")) {
    const Picture picture = readPicture(file);
    const Tensor expected = readArray(kImages / "pixels.npz", file.filename(), 0).decode();
    EXPECT_THAT(expected.shape(), ElementsAre(picture.size.height, picture.size.width, 3)) << file;
    EXPECT_EQ(Ints(picture.bytes.begin(), picture.bytes.end()), expected.toInts()) << file;
    ++count;
  }
  EXPECT_EQ(count, 16);
}

TEST(Images, ArePreprocessedAsByHuggingFace) {
  for (const std::string name : {"filter0", "filter1", "filter2", "filter3", "filter4", "filter5", "bare-vit",
                                 "bare-clip", "padded-crop", "convnext", "detr", "mobilevit"}) {
    const Model model = taking({batch(), fixed(3), open("h"), open("w")}, kImages / (name + ".onnx"));
    expectAnswer(resolveInputs(model, {image(kImages / "files/rgb.png")})[0], kImages, name, 1e-6);
  }
}

TEST(Images, WithoutSettingsTakeTheModelsLayoutAndImageNetsStatistics) {
  const InputSpec spec = image(kImages / "files/rgb.png");
  const Picture picture = readPicture(spec.path);
  const Tensor first = resolveInputs(taking({batch(), fixed(3), fixed(23), fixed(37)}), {spec})[0];
  EXPECT_NEAR(first.at(23 * 37 + 5), (picture.pixel(0, 5)[1] / 255.0 - 0.456) / 0.224, 1e-6);
  const Tensor last = resolveInputs(taking({batch(), fixed(23), fixed(37), fixed(3)}, {}, DType::UInt8), {spec})[0];
  EXPECT_EQ(last.toInts(), Ints(picture.bytes.begin(), picture.bytes.end()));
  EXPECT_THAT(resolveInputs(taking({fixed(2), fixed(1), fixed(8), open("w")}), {spec})[0].shape(),
              ElementsAre(2, 1, 8, 224));
}

TEST(Images, AFixedSizeWinsOverTheSettings) {
  const Model model = taking({batch(), fixed(3), fixed(20), fixed(30)}, kImages / "bare-clip.onnx");
  EXPECT_THAT(resolveInputs(model, {image(kImages / "files/rgb.png")})[0].shape(), ElementsAre(1, 3, 20, 30));
}

TEST(Images, BadFilesAndSettingsAreNamed) {
  const ScratchFolder folder;
  const Model model = taking({batch(), fixed(3), fixed(4), fixed(4)}, folder / "model.onnx");
  for (const std::string name : {"rgb.png", "progressive.jpg", "turned3.webp"}) {
    const std::string bytes = readFile(kImages / "files" / name);
    EXPECT_THAT(errorOf(model, {image(folder.write(name, bytes.substr(0, bytes.size() / 2)))}), HasSubstr(name));
  }
  EXPECT_THAT(errorOf(model, {image(folder.write("a.png", "text"))}), HasSubstr("a.png: it is not a PNG"));
  const InputSpec good = image(kImages / "files/rgb.png");
  EXPECT_THAT(errorOf(taking({batch(), fixed(10)}), {good}), HasSubstr("not that of an image"));
  folder.write("preprocessor_config.json", R"({"do_thumbnail": true})");
  EXPECT_THAT(errorOf(model, {good}), AllOf(HasSubstr("preprocessor_config.json"), HasSubstr("do_thumbnail")));
}

TEST(Sounds, WaveformIsNormalisedAsForWav2Vec2) {
  const Model model = taking({batch(), open("samples")}, kSounds / "wav2vec2.onnx");
  expectAnswer(resolveInputs(model, {audio(kSounds / "chirp.wav")})[0], kSounds, "wav2vec2", 1e-6);
}

TEST(Sounds, FeaturesAndMaskAreWhispers) {
  const Model model = modelTaking({input("x", DType::Float32, {batch(), fixed(40), fixed(100)}),
                                   input("attention_mask", DType::Int64, {batch(), fixed(100)})},
                                  kSounds / "whisper.onnx");
  const Tensors inputs = resolveInputs(model, {audio(kSounds / "chirp.wav")});
  expectAnswer(inputs[0], kSounds, "whisper", 1e-5);
  expectAnswer(inputs[1], kSounds, "whisper-mask", 0);
}

TEST(Sounds, AreMixedResampledWithoutAliasingAndPadded) {
  const Tensor sound = resolveInputs(taking({batch(), fixed(1), fixed(810)}), {audio(kSounds / "stereo.wav")})[0];
  for (int64_t at = 200; at < 600; ++at) {
    ASSERT_NEAR(sound.at(at), 0.25 * std::sin(2 * std::numbers::pi * 440 * at / 16000), 1e-4) << at;
  }
  EXPECT_EQ(sound.at(800), 0);
}

TEST(Sounds, WhatCannotBeUsedIsAnError) {
  const ScratchFolder folder;
  const InputSpec good = audio(kSounds / "stereo.wav");
  const Model model = taking({batch(), fixed(100)}, folder / "model.onnx");
  EXPECT_THAT(errorOf(model, {good}), HasSubstr("800 samples at 16000 Hz, but the model takes at most 100"));
  EXPECT_THAT(errorOf(model, {audio(folder.write("a.wav", "text"))}), HasSubstr("a.wav: it cannot be read as sound"));
  EXPECT_THAT(errorOf(taking({batch(), fixed(80), fixed(3000)}), {good}), HasSubstr("preprocessor_config.json"));
  folder.write("preprocessor_config.json", R"({"feature_extractor_type": "ASTFeatureExtractor"})");
  EXPECT_THAT(errorOf(model, {good}), HasSubstr("ASTFeatureExtractor"));
}

TEST(Images, SettingsCannotAskForAnAbsurdSize) {
  const ScratchFolder folder;
  const Model model = taking({batch(), fixed(3), open("h"), open("w")}, folder / "model.onnx");
  for (const std::string size : {"1e18", "[1, 268435456]", R"({"shortest_edge": 1e18})"}) {
    folder.write("preprocessor_config.json", R"({"size": )" + size + "}");
    EXPECT_THAT(errorOf(model, {image(kImages / "files/rgb.png")}), HasSubstr("must be at most 16384")) << size;
  }
}

TEST(Sounds, RatesAndFramesThatWouldTakeHoursAreRefused) {
  const ScratchFolder folder;
  const Model model = taking({batch(), open("length")}, folder / "model.onnx");
  constexpr size_t kRateInWav = 24;
  const Path slow = folder.write("a.wav", readFile(kSounds / "chirp.wav").replace(kRateInWav, 2, {1, 0}));
  EXPECT_THAT(errorOf(model, {audio(slow)}), HasSubstr("sampling rate of 1 Hz"));
  folder.write("preprocessor_config.json", R"({"feature_extractor_type": "WhisperFeatureExtractor", "hop_length": 1})");
  EXPECT_THAT(errorOf(model, {audio(kSounds / "chirp.wav")}), HasSubstr("its frames would hold more than"));
}

}  // namespace
}  // namespace hookscope
