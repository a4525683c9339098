// Any session reads back as it was saved, also over the text of another. A failure names its seed.
#include <gmock/gmock.h>

#include "core/session/session_file.h"
#include "tests/support/chance.h"
#include "tests/support/error_of.h"
#include "tests/support/repeated.h"

namespace hookscope {
namespace {

const Path kFile = "/project/a.hooks.toml";

class SessionMaker {
 public:
  explicit SessionMaker(uint64_t seed) : chance_(seed) {}

  Session session() {
    Session made{.model = path(), .precision = precision()};
    for (int i = 0, count = few(); i < count; ++i) made.inputs.push_back(input(fmt::format("{}{}", text(), i)));
    for (int i = 0, count = few(); i < count; ++i) made.hooks.push_back(hook(i));
    for (int i = few(); i > 0; --i) made.expectations.push_back({.that = text()});
    if (flip()) made.backward = {.loss = text(), .keep = texts(), .lossScale = number()};
    if (made.backward && flip()) made.train = train();
    if (flip()) made.checkpoint = path();
    if (flip()) made.other = path();
    if (flip()) made.diagnose = {number(), few()};
    if (flip()) made.generate = {1 + few(), flip()};
    if (flip()) made.view = {text(), few(), texts()};
    return made;
  }

 private:
  bool flip() { return chance_.flip(); }
  int few() { return static_cast<int>(chance_.between(0, 3)); }
  double number() { return chance_.among<double>({1, 0.1, 1e-9, 65536, 1.0 / 3, 1e22}); }
  Path path() { return chance_.among<Path>({"/project/m.pt2", "/project/a b/é.onnx", "/elsewhere/#1's.npz"}); }
  template <class Enum>
  Enum upTo(Enum last) {
    return static_cast<Enum>(chance_.between(0, static_cast<int64_t>(last)));
  }

  /// Never empty, and much like TOML itself.
  std::string text() {
    std::string made = "a";
    for (int i = few(); i > 0; --i) {
      made +=
          chance_.among<std::string>({"\"", "'", "\\", "\n", " # b", "\n[[hook]]\n", " = ", ".", "é", "\"\"\"", "}"});
    }
    return made;
  }
  std::string textOrNone() { return flip() ? text() : ""; }
  std::vector<std::string> texts() {
    std::vector<std::string> made(few());
    for (std::string& each : made) each = text();
    return made;
  }

  InputSpec input(const std::string& name) {
    using Source = InputSpec::Source;
    return chance_.among<InputSpec>(
        {{.name = name, .source = Source::File, .path = path(), .key = textOrNone()},
         {.name = name, .values = Tensor::fromValues({number(), -number()}, {1, 2}, DType::Float64)},
         {.name = name, .source = Source::Text, .text = text()},
         {.name = name, .source = Source::Image, .path = path(), .image = {.resize = {8}, .mean = {0.5}}},
         {.name = name, .source = Source::Random, .text = "uniform", .seed = chance_.below(9), .shape = Shape{2, 3}}});
  }

  HookSpec hook(int number) {
    return {.name = fmt::format("{}{}", text(), number),
            .kind = upTo(HookKind::StateDict),
            .at = text(),
            .withKwargs = flip(),
            .prepend = flip(),
            .alwaysCall = flip(),
            .enabled = flip(),
            .when = textOrNone(),
            .edit = textOrNone(),
            .pauseIf = textOrNone(),
            .capture = upTo(CaptureMode::Tensor),
            .note = textOrNone()};
  }

  PrecisionSpec precision() {
    PrecisionSpec made{.policy = upTo(Policy::CastAll)};
    if (made.policy != Policy::None && flip()) made.dtype = DType::BFloat16;
    for (int i = few(); i > 0; --i) made.overrides.push_back({text(), flip() ? DType::Float32 : DType::Float16});
    if (made.policy != Policy::Paddle) return made;
    made.level = upTo(PrecisionSpec::Level::O2);
    made.customWhiteList = texts();
    made.customBlackList = texts();
    made.usePromote = flip();
    made.masterWeights = flip();
    if (flip()) made.saveDtype = DType::Float32;
    return made;
  }

  TrainSpec train() {
    TrainSpec made{1 + few(), few(), upTo(OptimizerKind::AdamW), number()};
    if (flip()) made.weightDecay = number();
    if (made.optimizer == OptimizerKind::Sgd && flip()) made.momentum = 0.9;
    made.scaler = flip();
    return made;
  }

  Chance chance_;
};

auto settingsOf(const Session& s) {
  return std::tie(s.model, s.backward, s.precision, s.expectations, s.checkpoint, s.train, s.diagnose, s.generate,
                  s.other, s.view);
}

auto fieldsOf(const InputSpec& input) {
  return std::tuple(input.name, input.source, input.path, input.key, input.text, input.seed, input.shape, input.image,
                    input.values.defined() ? input.values.toValues() : std::vector<double>());
}

void expectSame(Session read, const Session& saved) {
  EXPECT_TRUE(settingsOf(read) == settingsOf(saved));
  EXPECT_TRUE(std::ranges::is_permutation(read.inputs, saved.inputs, {}, fieldsOf, fieldsOf));
  for (size_t i = 0; i < std::min(read.hooks.size(), saved.hooks.size()); ++i) read.hooks[i].id = saved.hooks[i].id;
  EXPECT_TRUE(read.hooks == saved.hooks);
}

TEST(SessionRoundTrip, KeepsEveryFieldAndThenTheText) {
  for (int seed = 0; seed < 500 && !HasFailure(); ++seed) {
    const Session session = SessionMaker(seed).session();
    const std::string text = formatSession(session, kFile);
    SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, text));
    const Session read = parseSession(text, kFile);
    expectSame(read, session);
    EXPECT_EQ(formatSession(read, kFile), text);
  }
}

TEST(SessionRoundTrip, KeepsEveryFieldWhenSavedOverAnotherSessionsText) {
  for (int seed = 0; seed < 500 && !HasFailure(); ++seed) {
    const std::string before = "# Mine.\n" + formatSession(SessionMaker(seed).session(), kFile);
    Session session = SessionMaker(seed + 1).session();
    session.source = parseSession(before, kFile).source;
    const std::string text = formatSession(session, kFile);
    SCOPED_TRACE(fmt::format("seed {}:\n{}\nover:\n{}", seed, text, before));
    expectSame(parseSession(text, kFile), session);
  }
}

}  // namespace
}  // namespace hookscope
