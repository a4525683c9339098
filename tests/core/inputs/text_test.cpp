#include <gmock/gmock.h>

#include "core/base/text.h"
#include "core/inputs/companions.h"
#include "core/inputs/text/text_input.h"
#include "core/inputs/text/tokenizer.h"
#include "tests/core/inputs/small_models.h"
#include "tests/support/hub_cache.h"
#include "tests/support/repeated.h"

namespace hookscope {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// No such model exists: its files are found in the folder named after it.
Path fixture(const std::string& name) { return "tests/fixtures/media/text/" + name + ".onnx"; }

InputSpec typed(std::string text, std::string name = "input_ids") {
  return {.name = std::move(name), .source = InputSpec::Source::Text, .text = std::move(text)};
}

class TextInput : public testing::Test {
 protected:
  TextInput() { folder.write("vocab.txt", "[UNK]\n[PAD]\n[CLS]\n[SEP]\ncat\n##s\nnap\n"); }

  Model model(const Dimension& length, const Dimension& rows = batch(), const std::string& mask = "attention_mask") {
    return modelTaking({input("input_ids", DType::Int32, {rows, length}), input(mask, DType::Int64, {rows, length})},
                       folder / "model.onnx");
  }

  ScratchFolder folder;
  const Dimension anyLength{.symbol = "length"};
};

class Tokenizers : public testing::TestWithParam<const char*> {};

TEST_P(Tokenizers, GiveHuggingFacesIds) {
  const auto tokenizer = text::findTokenizer(fixture(GetParam()));
  ASSERT_NE(tokenizer, nullptr);
  const std::vector<Settings> texts = Settings::read("tests/fixtures/media/texts.json").items();
  const Settings answers = Settings::read(fixture(GetParam()).replace_extension() / "ids.json");
  ASSERT_EQ(answers.items().size(), texts.size());
  for (size_t index = 0; index < texts.size(); ++index) {
    if (!answers.item(index)) continue;
    Ints expected;
    for (const Settings& id : answers.item(index).items()) expected.push_back(id.integer());
    EXPECT_EQ(tokenizer->encode(texts[index].text()), expected) << texts[index].text();
  }
}

INSTANTIATE_TEST_SUITE_P(Trained, Tokenizers,
                         testing::Values("bert", "bert-cased", "roberta", "digits", "split", "suffix", "llama",
                                         "llama-prepend", "t5", "unigram-bytes", "vocab-txt", "vocab-json", "spiece",
                                         "spiece-xlmr", "spiece-albert", "spiece-llama", "spiece-gemma"));

TEST_F(TextInput, SetsADynamicLength) {
  const Tensors inputs = resolveInputs(model(anyLength), {typed("Cats nap")});
  EXPECT_THAT(inputs[0].toInts(), ElementsAre(2, 4, 5, 6, 3));
  EXPECT_EQ(inputs[0].dtype(), DType::Int32);
  EXPECT_THAT(inputs[1].toInts(), ElementsAre(1, 1, 1, 1, 1));
}

TEST_F(TextInput, IsPaddedAndRepeatedToAFixedShapeWithAMatchingMask) {
  const Tensors inputs = resolveInputs(model(fixed(4), fixed(2)), {typed("cat")});
  EXPECT_THAT(inputs[0].toInts(), ElementsAre(2, 4, 3, 1, 2, 4, 3, 1));
  EXPECT_THAT(inputs[1].toInts(), ElementsAre(1, 1, 1, 0, 1, 1, 1, 0));
}

TEST_F(TextInput, PaddingMaskMarksThePaddingOnTheTokenizersSide) {
  folder.write("tokenizer_config.json", R"({"padding_side": "left", "model_max_length": Infinity})");
  const Tensors inputs = resolveInputs(model(fixed(4), batch(), "key_padding_mask"), {typed("cat")});
  EXPECT_THAT(inputs[0].toInts(), ElementsAre(1, 2, 4, 3));
  EXPECT_THAT(inputs[1].toInts(), ElementsAre(1, 0, 0, 0));
}

TEST_F(TextInput, GivenMaskIsKept) {
  const InputSpec mask{.name = "attention_mask", .values = Tensor::fromInts({1, 0, 1, 1}, {1, 4})};
  EXPECT_THAT(resolveInputs(model(fixed(4)), {typed("cat"), mask})[1].toInts(), ElementsAre(1, 0, 1, 1));
}

TEST_F(TextInput, TooLongIsAnError) {
  EXPECT_THAT(errorOf(model(fixed(4)), {typed("cats nap")}), HasSubstr("5 tokens, but the model takes at most 4"));
  folder.write("config.json", R"({"max_position_embeddings": 3})");
  EXPECT_THAT(errorOf(model(anyLength), {typed("cats")}), HasSubstr("allows at most 3"));
}

TEST_F(TextInput, DecoderStartsWithItsStartTokenAndDoesNotEnd) {
  const Model t5 = modelTaking({input("input_ids", DType::Int64, {batch(), anyLength}),
                                input("decoder_input_ids", DType::Int64, {batch(), fixed(3)}),
                                input("attention_mask", DType::Int64, {batch(), anyLength}),
                                input("decoder_attention_mask", DType::Int64, {batch(), fixed(3)})},
                               fixture("t5"));
  const Tensors inputs = resolveInputs(t5, {typed("</s></s>"), typed("", "decoder_input_ids")});
  EXPECT_THAT(inputs[1].toInts(), ElementsAre(0, 0, 0));
  EXPECT_THAT(inputs[2].toInts(), ElementsAre(1, 1, 1));
  EXPECT_THAT(inputs[3].toInts(), ElementsAre(1, 0, 0));
}

TEST_F(TextInput, FilesAreFoundInTheModelsOwnFolderThenBesideThenAbove) {
  std::filesystem::create_directories(folder / "onnx/own");
  EXPECT_EQ(findCompanion(folder / "onnx/own.onnx", {"vocab.txt"}), folder / "vocab.txt");
  const Path beside = folder.write("onnx/vocab.txt", "a");
  const Path own = folder.write("onnx/own/vocab.txt", "a");
  EXPECT_EQ(findCompanion(folder / "onnx/own.onnx", {"vocab.txt"}), own);
  EXPECT_EQ(findCompanion(folder / "onnx/other.onnx", {"vocab.txt"}), beside);
}

TEST_F(TextInput, TokenizerIsParsedAgainOnlyWhenItsFilesChange) {
  const auto first = text::findTokenizer(folder / "model.onnx");
  EXPECT_EQ(text::findTokenizer(folder / "model.onnx"), first);
  folder.write("vocab.txt", "\uFEFF[CLS]\r\n[SEP]\r\ncat\r\n");
  EXPECT_THAT(text::findTokenizer(folder / "model.onnx")->encode("cat"), ElementsAre(0, 2, 1));
}

TEST_F(TextInput, ListsOfTokensReadAlikeWithAnyLineEnds) {
  for (const std::string end : {"\n", "\r\n", "\r", "  \n", "\t\r\n"}) {
    const ScratchFolder words;
    words.write("vocab.txt", join({"[CLS]", "", "[SEP]", "cat", ""}, end));
    EXPECT_THAT(text::findTokenizer(words / "model.onnx")->encode("cat"), ElementsAre(0, 3, 2));
    const ScratchFolder pairs;
    pairs.write("vocab.json", R"({"c": 0, "a": 1, "t": 2, "ca": 3, "cat": 4})");
    pairs.write("merges.txt", join({"#version: 0.2", "c a", "  ", "ca t"}, end));
    EXPECT_THAT(text::findTokenizer(pairs / "model.onnx")->encode("cat"), ElementsAre(4));
  }
}

TEST(Settings, ThatAreNotFiniteDoNotPassForAbsentOnes) {
  const Settings settings = Settings::parse(R"({"share": NaN, "score": -Infinity})");
  EXPECT_THROW(settings["share"].number(1), Error);
  EXPECT_LT(settings["score"].number(1), -1e300);
}

TEST_F(TextInput, StepsThatMultiplyTheTextAreStopped) {
  const std::string step =
      R"({"type": "Replace", "pattern": {"String": "a"}, "content": ")" + repeated("a", 4096) + "\"}";
  folder.write("tokenizer.json",
               R"({"model": {"vocab": {"a": 0}}, "normalizer": {"type": "Sequence", "normalizers": [)" +
                   repeated(step + ",", 9) + "null]}}");
  EXPECT_THAT(errorOf(model(anyLength), {typed("a")}), HasSubstr("longer than 4 MiB"));
}

TEST_F(TextInput, ATemplateThatMultipliesItsTokensIsRefused) {
  folder.write("tokenizer.json", R"({"model": {"vocab": {"a": 0}}, "post_processor": {"type": "TemplateProcessing",
      "special_tokens": {"s": {"ids": [)" +
                                     repeated("0,", 40) + R"(0]}}, "single": [)" +
                                     repeated(R"({"SpecialToken": {"id": "s"}},)", 40) + "null]}}");
  EXPECT_THAT(errorOf(model(anyLength), {typed("a")}), HasSubstr("more than 1024 tokens around"));
}

TEST_F(TextInput, ALongWordIsCutWithoutTryingEveryLength) {
  folder.write("tokenizer.json", R"({"model": {"type": "WordPiece", "max_input_chars_per_word": 1e9,
      "vocab": {"a": 0, "##a": 1}}})");
  EXPECT_EQ(text::findTokenizer(folder / "model.onnx")->encode(repeated("a", 50'000)).size(), 50'000);
}

TEST_F(TextInput, ASentencePieceModelThatIsCutShortIsRefused) {
  std::filesystem::remove(folder / "vocab.txt");
  folder.write("spiece.model", readFile("tests/fixtures/media/text/spiece/spiece.model").substr(0, 5));
  folder.write("config.json", R"({"model_type": "t5"})");
  EXPECT_THAT(errorOf(model(anyLength), {typed("a")}), AllOf(HasSubstr("spiece.model"), HasSubstr("cut short")));
}

TEST_F(TextInput, EndlessExtraIdsAreRefused) {
  std::filesystem::remove(folder / "vocab.txt");
  folder.write("spiece.model", readFile("tests/fixtures/media/text/spiece/spiece.model"));
  folder.write("tokenizer_config.json", R"({"tokenizer_class": "T5Tokenizer", "extra_ids": 1e12})");
  EXPECT_THAT(errorOf(model(anyLength), {typed("a")}), HasSubstr("at most 10000"));
}

TEST_F(TextInput, CompanionsCannotBeLinksOutOfTheModelsFolder) {
  const ScratchFolder other;
  other.write("vocab.txt", "private");
  for (const auto& [link, target] : {std::pair("tokenizer.json", other / "vocab.txt"),
                                     std::pair("config.json", other / "vocab.txt"), std::pair("model", other.path())}) {
    std::filesystem::create_symlink(target, folder / link);
    EXPECT_THAT(errorOf(model(anyLength), {typed("cat")}), HasSubstr("outside the model's folder")) << link;
    std::filesystem::remove(folder / link);
  }
}

TEST_F(TextInput, CompanionsAreFoundInTheHuggingFaceCache) {
  const HubCache cache;
  cache.add("vocab.txt", "[CLS]\n[SEP]\ncat\n");
  cache.add("config.json", R"({"id2label": {"0": "pet"}})");
  const Path model = cache.add("onnx/model.onnx", "");
  EXPECT_THAT(text::findTokenizer(model)->encode("cat"), ElementsAre(0, 2, 1));
  // A model that was exported into the snapshot is no link itself.
  EXPECT_THAT(classLabels(model.parent_path() / "exported.pt2"), ElementsAre("pet"));
}

TEST_F(TextInput, BadFilesAreNamedWithTheirFault) {
  const auto errorWith = [&](const std::string& json) {
    folder.write("tokenizer.json", json);
    return errorOf(model(anyLength), {typed("cat")});
  };
  EXPECT_THAT(errorWith(R"({"model": )"), AllOf(HasSubstr("tokenizer.json"), HasSubstr("not valid JSON")));
  EXPECT_THAT(errorWith(R"({"normalizer": {"type": "Rot13"}})"), HasSubstr("\"Rot13\" is not supported"));
  EXPECT_THAT(errorWith(R"({"model": {"vocab": {"a": "b"}}})"), HasSubstr("\"a\" must be a number"));
  EXPECT_THAT(errorWith(R"({"model": {"vocab": {"a": 0}, "merges": ["a a"]}})"), HasSubstr("lacks the token \"aa\""));
  EXPECT_THAT(errorWith("{}"), HasSubstr("no vocabulary"));
}

TEST_F(TextInput, LabelsShowTokensAsText) {
  EXPECT_THAT(tokenLabels(folder / "model.onnx", Tensor::fromInts({2, 4, 5, 99}, {4})),
              ElementsAre("[CLS]", "cat", "##s", "99"));
  const Ints ids = text::findTokenizer(fixture("roberta"))->encode(" Ж");
  EXPECT_THAT(tokenLabels(fixture("roberta"), Tensor::fromInts(ids, {std::ssize(ids)})),
              ElementsAre("<s>", " ", "<0xD0>", "<0x96>", "</s>"));
}

TEST_F(TextInput, ClassLabelsAreInTheOrderOfTheirIndexes) {
  EXPECT_THAT(classLabels(folder / "model.onnx"), ElementsAre());
  folder.write("config.json", R"({"id2label": {"2": "owl", "0": "cat"}})");
  EXPECT_THAT(classLabels(folder / "model.onnx"), ElementsAre("cat", "1", "owl"));
}

}  // namespace
}  // namespace hookscope
