#include "core/base/cache.h"
#include "core/inputs/audio/audio_input.h"
#include "core/inputs/companions.h"
#include "core/inputs/image/image_input.h"
#include "core/inputs/text/decoder.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/target.h"

/// In each of these inputs the first part is the text, image or sound, and the others are the model's files.
namespace hookscope::fuzz {
namespace {

const Path kMedia = "tests/fixtures/media";

/// One for each folder of files under `kind`.
Seeds withEachModelsFiles(const std::string& kind, const std::string& data) {
  std::map<Path, Parts> byFolder;
  for (const Path& file : fixturesEnding({".json", ".txt", ".model"})) {
    if (file.parent_path().parent_path() != kMedia / kind || file.filename() == "ids.json") continue;
    byFolder.try_emplace(file.parent_path(), Parts{{"", data}})
        .first->second.push_back({file.filename(), readFile(file)});
  }
  Seeds seeds;
  for (const auto& [folder, parts] : byFolder) seeds.push_back(joinParts(parts));
  return seeds;
}

void tokenize(std::string_view input) {
  const InputFolder folder;
  const Parts parts = splitParts(input);
  const Path model = folder.writeParts(parts, "model.onnx");
  classLabels(model);
  Cache::shared().setBudget(0);  // It would keep every tokenizer.
  const auto tokenizer = text::findTokenizer(model);
  if (!tokenizer) fail("there is no tokenizer");
  text::Decoder decoder(tokenizer, false);
  for (const int64_t id : tokenizer->encode(parts[0].contents)) {
    tokenizer->label(id);
    decoder.add(id);
  }
}

Seeds tokenizerSeeds() {
  const std::string text = "Hooks  don't\tsee cafe\u0301 深度 👍🏽 ﬁ 3.14 [MASK] <mask></s> ▁a";
  Seeds seeds = withEachModelsFiles("text", text);
  // Most of a real file is its vocabulary, so changes seldom reach its steps.
  const std::string steps = R"({"added_tokens": [{"id": 9, "content": "a", "single_word": true, "rstrip": true}],
    "normalizer": {"type": "Sequence", "normalizers": [{"type": "Replace", "pattern": {"Regex": "(?<=o)k*|\\s+"},
      "content": "o"}, {"type": "Precompiled", "precompiled_charsmap": ""}, {"type": "Prepend", "prepend": "▁"}]},
    "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Split", "pattern": {"Regex": "\\p{L}+|\\b"},
      "behavior": "MergedWithNext", "invert": true}, {"type": "Metaspace", "replacement": "▁"}]},
    "post_processor": {"type": "BertProcessing", "cls": ["o", 1], "sep": ["o", 2]}, "model": )";
  for (const char* model :
       {R"({"vocab": [["?", 0], ["o", -1], ["<0x48>", -2]], "unk_id": 0, "byte_fallback": true})",
        R"({"vocab": {"?": 0, "o": 1, "oo": 2}, "merges": ["o o"], "unk_token": "?", "end_of_word_suffix": ""})",
        R"({"vocab": {"[UNK]": 0, "o": 1, "#o": 2}, "continuing_subword_prefix": "#"})"}) {
    seeds.push_back(joinParts({{"", text},
                               {"tokenizer.json", steps + model + "}"},
                               {"config.json", R"({"id2label": {"1": "cat"}, "n_positions": 8})"}}));
  }
  return seeds;
}

Value takingShape(std::vector<Dimension> shape) { return {.dtype = DType::Float32, .shape = std::move(shape)}; }

void readImage(std::string_view input) {
  const InputFolder folder;
  const Path file = folder.writeParts(splitParts(input), "picture");
  const Dimension side = input.size() % 2 == 0 ? Dimension{.size = 8} : Dimension{.size = 8, .symbol = "s", .most = 64};
  imageSample(folder / "model.onnx", takingShape({{.size = input.size() % 3 == 0 ? 1 : 3}, side, side}), file);
}

Seeds imageSeeds() {
  Seeds seeds = withEachModelsFiles("image", readFile(kMedia / "image/files/bits.png"));
  for (const Path& file : std::filesystem::directory_iterator(kMedia / "image/files")) seeds.push_back(readFile(file));
  return seeds;
}

void readAudio(std::string_view input) {
  const InputFolder folder;
  const Path file = folder.writeParts(splitParts(input), "sound");
  audioSample(folder / "model.onnx", {}, file);
}

Seeds audioSeeds() {
  constexpr size_t kBytes = 200;
  return withEachModelsFiles("audio", readFile(kMedia / "audio/stereo.wav").substr(0, kBytes));
}

const AddTarget kTokenizer("tokenizer", {tokenize, tokenizerSeeds});
const AddTarget kImage("image", {readImage, imageSeeds});
const AddTarget kAudio("audio", {readAudio, audioSeeds});

}  // namespace
}  // namespace hookscope::fuzz
