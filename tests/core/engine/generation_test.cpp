#include <gmock/gmock.h>

#include "core/formats/load_model.h"
#include "core/inputs/settings.h"
#include "core/inputs/text/decoder.h"
#include "tests/core/engine/toy_model.h"

namespace hookscope {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

const Path kFolder = "tests/fixtures/generation";

Settings answers() { return Settings::read(kFolder / "answers.json"); }

Ints idsOf(const Settings& list) {
  Ints ids;
  for (const Settings& id : list.items()) ids.push_back(id.integer());
  return ids;
}

Trace generate(const std::string& more = "", int tokens = 12, const RunOptions& options = {}) {
  static const auto model = loadModel(kFolder / "gpt2.pt2");
  return runSession(model,
                    fmt::format("inputs.input_ids = {{ text = '{}' }}\n[generate]\ntokens = {}\n{}",
                                answers()["prompt"].text(), tokens, more),
                    options);
}

Ints tokensOf(const Trace& trace) {
  EXPECT_NE(trace.result(), nullptr) << failureOf(trace);
  Ints tokens;
  for (const StepEvent& step : trace.steps()) tokens.push_back(step.token.value_or(-1));
  return tokens;
}

std::string forcing(int token, const std::string& when) {
  return fmt::format(
      "[[hook]]\nname = 'h'\nkind = 'forward'\nat = 'lm_head'\nwhen = '{}'\nedit = 'output[..., {}] = 1e4'\n", when,
      token);
}

TEST(Generation, GivesPyTorchsTokensAndText) {
  const Trace trace = generate();
  EXPECT_EQ(tokensOf(trace), idsOf(answers()["tokens"]));
  std::string text;
  for (const StepEvent& step : trace.steps()) text += step.tokenText;
  EXPECT_EQ(text, answers()["text"].text());
  EXPECT_FALSE(trace.steps().front().hasLoss);
}

TEST(Generation, AnEditChangesTheTextAsInPyTorch) {
  const Trace trace =
      generate("[[hook]]\nname = 'h'\nkind = 'forward'\nat = 'transformer.h.0.mlp'\nedit = 'output = output * 0'");
  EXPECT_EQ(tokensOf(trace), idsOf(answers()["tokens without the mlp"]));
  EXPECT_NE(tokensOf(trace), idsOf(answers()["tokens"]));
}

TEST(Generation, HooksSeeThePromptAndThenOneTokenAStep) {
  const Trace trace = generate("[[hook]]\nname = 'h'\nkind = 'pre'\nat = 'transformer.wte'\nwhen = 'call == step'", 3);
  std::vector<int64_t> lengths;
  for (const HookEvent* event : trace.all().hooks) {
    EXPECT_EQ(event->place.step, std::ssize(lengths));
    lengths.push_back(event->captures.at(0).handed.shape.back());
  }
  EXPECT_THAT(lengths, ElementsAre(3, 1, 1));
}

TEST(Generation, StopsAtAnEndTokenUnlessToldNotTo) {
  const Trace stopped = generate(forcing(0, "step == 2"));
  ASSERT_EQ(tokensOf(stopped).size(), 3);
  EXPECT_EQ(stopped.steps().back().tokenText, "");
  const Trace whole = generate("stop_at_end = false\n" + forcing(0, "step == 2"));
  ASSERT_EQ(tokensOf(whole).size(), 12);
  EXPECT_THAT(whole.steps()[2].tokenText, HasSubstr("<|endoftext|>"));
}

TEST(Generation, StopsAtTheLastPositionAndSaysSo) {
  const Trace trace = generate("stop_at_end = false", 100);
  ASSERT_EQ(tokensOf(trace).size(), 30);
  EXPECT_THAT(trace.result()->warnings, Contains(HasSubstr("only 32 positions")));
}

TEST(Generation, NamesTheFirstStepWithNan) {
  const Trace trace = generate(
      "stop_at_end = false\n[[hook]]\nname = 'h'\nkind = 'forward'\nat = 'lm_head'\nwhen = 'step > 1'\nedit = 'output "
      "= "
      "sqrt(-1 - abs(output))'");
  ASSERT_EQ(tokensOf(trace).size(), 12);
  EXPECT_THAT(trace.result()->warnings, ElementsAre(HasSubstr("step 2 hold NaN")));
}

TEST(Generation, GradientHooksFireAtEachStep) {
  const Trace trace = generate(
      "[backward]\nloss = 'max(outputs[0])'\n[[hook]]\nname = 'h'\nkind = 'gradient'\nat = 'transformer.h.0.mlp'", 4);
  ASSERT_EQ(tokensOf(trace).size(), 4);
  EXPECT_EQ(trace.all().hooks.size(), 4);
  EXPECT_TRUE(trace.steps().back().hasLoss);
}

TEST(Generation, EachPolicyLowersTheLastStepToo) {
  for (const char* policy : {"torch-cuda", "torch-cpu", "cast-all", "paddle"}) {
    const Trace trace = generate(fmt::format("[precision]\npolicy = '{}'\ndtype = 'bfloat16'", policy), 3);
    ASSERT_EQ(tokensOf(trace).size(), 3) << policy;
    EXPECT_EQ(trace.result()->outputs[0].dtype, DType::BFloat16) << policy;
  }
}

TEST(Generation, CanBeCancelledBetweenTokens) {
  const auto control = std::make_shared<RunControl>();
  Engine engine(loadModel(kFolder / "gpt2.pt2"));
  int steps = 0;
  bool wasCancelled = false;
  engine.run(sessionOf("[generate]\nstop_at_end = false"), {.control = control}, [&](const EventPtr& event) {
    if (std::holds_alternative<StepEvent>(*event) && ++steps == 2) control->cancel();
    wasCancelled = std::holds_alternative<CancelEvent>(*event);
  });
  EXPECT_EQ(steps, 2);
  EXPECT_TRUE(wasCancelled);
}

TEST(Generation, IsRefusedWithoutADecodeStepAndWhileTraining) {
  EXPECT_THAT(failureOf(runSession(toy::chain(), "[generate]")), HasSubstr("--decode"));
  EXPECT_THAT(failureOf(generate("[backward]\nloss = 'sum(outputs[0])'\n[train]\nsteps = 2")),
              HasSubstr("both train and generate"));
}

TEST(TokenDecoder, JoinsTheBytesOfALetterAcrossTokens) {
  for (const std::string name : {"gpt2", "llama"}) {
    text::Decoder decoder(text::findTokenizer(kFolder / (name + ".pt2")), false);
    std::string whole;
    for (const int64_t id : idsOf(answers()[name]["ids"])) whole += decoder.add(id);
    EXPECT_EQ(whole + decoder.finish(), answers()[name]["text"].text());
  }
}

TEST(TokenDecoder, ABrokenLetterBecomesOneMark) {
  const auto tokenizer = text::findTokenizer(kFolder / "llama.pt2");
  text::Decoder decoder(tokenizer, true);
  const auto add = [&](const char* token) { return decoder.add(tokenizer->vocabulary.idOf(token)); };
  EXPECT_EQ(add("<0xF0>"), "");
  EXPECT_EQ(add("<0x9F>"), "");
  EXPECT_EQ(add("a"), "\uFFFDa");
  EXPECT_EQ(add("▁"), " ");
  EXPECT_EQ(add("<0xE7>"), "");
  EXPECT_EQ(decoder.finish(), "\uFFFD");
}

}  // namespace
}  // namespace hookscope
