#include <gmock/gmock.h>

#include "core/hooks/expression.h"
#include "core/session/session_file.h"
#include "tests/support/error_of.h"

namespace hookscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kHook = "[[hook]]\nname = \"h\"\nkind = \"pre\"\nat = \".\"\n";

Session parse(const std::string& text) { return parseSession(text, "/project/runs/a.hooks.toml"); }

std::string marked(const Error& problem) {
  const FilePlace& place = problem.place().value();
  return fmt::format("{}:{}", place.line, place.lineText.substr(place.column - 1, place.length));
}

/// `mark` is the line's number and the text under the carets.
void expectRefused(const std::string& text, const std::string& mark, const std::string& words) {
  const Error problem = errorOf([&] { parse(text); });
  EXPECT_THAT(problem.what(), HasSubstr("a.hooks.toml:"));
  EXPECT_THAT(problem.what(), HasSubstr(words));
  EXPECT_EQ(marked(problem), mark) << problem.what();
}

Error editError(const std::string& edit) {
  const HookSpec hook = parse(kHook + "edit = " + edit).hooks[0];
  Error problem = errorOf([&] { Expression::parseStatements(hook.edit); });
  return hook.places.locate(problem, "edit");
}

TEST(SessionReader, ReadsEveryKeyOfFormatOne) {
  const Session session = openSession("tests/fixtures/sessions/format-1.hooks.toml");
  const Path fixtures = std::filesystem::canonical("tests/fixtures");
  EXPECT_EQ(session.file, fixtures / "sessions/format-1.hooks.toml");
  EXPECT_EQ(session.model, fixtures / "models/bert.pt2");
  EXPECT_EQ(session.fingerprint, "1:0123456789abcdef");
  EXPECT_EQ(session.checkpoint, fixtures / "sessions/step-100.safetensors");
  EXPECT_EQ(session.train, (TrainSpec{20, 8, OptimizerKind::Sgd, 0.5, 0.01, 0.9, true}));
  EXPECT_EQ(session.diagnose, (DiagnoseSpec{0.01, 4}));
  EXPECT_EQ(session.generate, (GenerateSpec{8, false}));
  EXPECT_EQ(session.other, fixtures / "sessions/float32.hooks.toml");
  EXPECT_EQ(session.view, (ViewSpec{"encoder.layer.3", 1, {"range-panel"}}));
  ASSERT_EQ(session.inputs.size(), 7);
  EXPECT_EQ(session.inputs[4].image, (ImageSettings{{256}, {224, 200}, {0.1, 0.2, 0.3}, {0.5}}));
  EXPECT_EQ(session.inputs[6].shape, (Shape{2, 16}));
  EXPECT_EQ(session.inputs[0].path, fixtures / "sessions/data/batch.npz");
  EXPECT_EQ(session.inputs[0].key, "ids");
  EXPECT_THAT(session.inputs[1].values.shape(), ElementsAre(1, 4));
  EXPECT_EQ(session.inputs[2].seed, 7);
  EXPECT_EQ(session.inputs[2].shape, (Shape{1, 3}));
  EXPECT_EQ(session.inputs[3].text, "Déjà vu");
  EXPECT_EQ(session.inputs[4].source, InputSpec::Source::Image);
  EXPECT_EQ(session.inputs[5].source, InputSpec::Source::Audio);
  ASSERT_EQ(session.hooks.size(), 2);
  EXPECT_EQ(session.hooks[0],
            (HookSpec{session.hooks[0].id, "unmask", HookKind::Pre, "encoder.layer.*.attention.self", true, true, true,
                      false, "call == 2", "mask = kwargs[\"attention_mask\"]\nkwargs['attention_mask'] = mask * 0\n",
                      "absmax(args[0]) > 6e4", CaptureMode::Tensor, "Is \"padding\" to blame?"}));
  EXPECT_EQ(session.hooks[1], (HookSpec{session.hooks[1].id, "watch", HookKind::Gradient, "class:LayerNorm"}));
  EXPECT_NE(session.hooks[0].id, session.hooks[1].id);
  EXPECT_EQ(session.backward, (BackwardSpec{"sum(outputs[0] ** 2)", {"pixels", "encoder.**"}, 1024}));
  EXPECT_EQ(session.precision, (PrecisionSpec{Policy::Paddle,
                                              DType::BFloat16,
                                              {{"encoder.layer.3.output", DType::Float32}},
                                              PrecisionSpec::Level::O2,
                                              {"elementwise_add"},
                                              {"matmul_v2"},
                                              false,
                                              false,
                                              DType::Float32}));
  EXPECT_THAT(session.expectations, ElementsAre(Expectation{"all(isfinite(outputs[0]))"}));
}

TEST(SessionReader, AnyOtherFileIsABareModel) {
  const Session session = openSession("model.PT2");
  EXPECT_EQ(session.model, std::filesystem::current_path() / "model.PT2");
  EXPECT_TRUE(session.file.empty());
}

TEST(SessionReader, NeedsNeitherFormatNorModel) { EXPECT_TRUE(parse(kHook).model.empty()); }

TEST(SessionReader, TakesFilesAsWindowsSavesThem) {
  const Session session = parse("\xEF\xBB\xBFmodel = '..\\models\\a.pt2'\r\n" + kHook + "edit = '''\r\na\r\nb'''\r\n");
  EXPECT_EQ(session.model, "/project/models/a.pt2");
  EXPECT_EQ(session.hooks[0].edit, "a\nb");
  const std::u16string wide = u"\uFEFFmodel = 'é😀.pt2'\r\n";
  EXPECT_EQ(parse({reinterpret_cast<const char*>(wide.data()), wide.size() * 2}).model, "/project/runs/é😀.pt2");
}

TEST(SessionReader, TakesTextPastedFromAWebPage) {
  const Session session = parse(
      "```toml\nformat = '1'\n[backward]\n\u00A0\u00A0loss\u00A0=\u00A0'a\u00A0b'\u00A0\nloss_scale = \"0.5\"\n```\n");
  EXPECT_EQ(session.backward, (BackwardSpec{"a\u00A0b", {}, 0.5}));
  EXPECT_EQ(session.backward->places.byKey.at("loss").line, 4);
}

TEST(SessionReader, EnumsTakeAnyCaseAndShortForms) {
  const Session session = parse(kHook + "capture = 'Tensor'\n[precision]\npolicy = 'Cast_All'\ndtype = 'BF16'");
  EXPECT_EQ(session.hooks[0].capture, CaptureMode::Tensor);
  EXPECT_EQ(session.precision.policy, Policy::CastAll);
  EXPECT_EQ(session.precision.dtype, DType::BFloat16);
  EXPECT_EQ(parse("precision = { policy = 'torch-cpu', dtype = 'half' }").precision.dtype, DType::Float16);
}

TEST(SessionReader, TheDefaultDTypeIsTheFrameworks) {
  EXPECT_EQ(parse("precision.policy = 'torch-cpu'").precision.dtype, DType::BFloat16);
  EXPECT_EQ(parse("precision.policy = 'torch-cuda'").precision.dtype, DType::Float16);
}

TEST(SessionReader, ValuesKeepTheTypeThatWasTyped) {
  const auto inputs = parse(
                          "[inputs]\nz.values = [true, false]\ny.values = [9007199254740993]\n"
                          "x.values = [1, 0.1]\nw.values = 3")
                          .inputs;
  EXPECT_EQ(inputs[0].values.dtype(), DType::Bool);
  EXPECT_THAT(inputs[1].values.toInts(), ElementsAre(9007199254740993));
  EXPECT_THAT(inputs[2].values.toValues(), ElementsAre(1, 0.1));
  EXPECT_EQ(inputs[3].values.rank(), 0);
}

TEST(SessionReader, PlainShortFormsAreAccepted) {
  const Session session = parse(
      "[inputs]\ninput.1 = { file = 'a.npy' }\nb = 'B.NPZ'\nc = [1, 2]\n"
      "[backward]\nloss = 'outputs[0]'\nkeep = 'b'\n[expect]\nthat = 'True'");
  EXPECT_EQ(session.inputs[0].name, "input.1");
  EXPECT_EQ(session.inputs[1].path, "/project/runs/B.NPZ");
  EXPECT_THAT(session.inputs[2].values.toInts(), ElementsAre(1, 2));
  EXPECT_THAT(session.backward->keep, ElementsAre("b"));
  EXPECT_EQ(session.expectations.size(), 1);
}

TEST(SessionReader, AnErrorNamesFilePlaceCauseAndWayOut) {
  EXPECT_STREQ(errorOf([] { parseSession(kHook + "captuer = \"tensor\"", "a.hooks.toml"); }).what(),
               "a.hooks.toml:5:1: hook \"h\": unknown key \"captuer\"\n"
               "  5 | captuer = \"tensor\"\n"
               "    | ^^^^^^^\n"
               "  Did you mean \"capture\"?");
}

TEST(SessionReader, RefusesWhatItDoesNotKnow) {
  expectRefused("future = 1\nformat = 99", "2:99", "format 99 is newer");
  expectRefused("[[hooks]]", "1:hooks", "Did you mean \"hook\"?");
  expectRefused("[inputs]\nx = { fiel = 'a.npy' }", "2:fiel", "Did you mean \"file\"?");
  expectRefused(kHook + "model = 'a.pt2'", "5:model", "top of the file");
  expectRefused(kHook + "capture = 'tensors'", "5:tensors", "Did you mean \"tensor\"?");
  expectRefused("precision.dtype = 'float32'", "1:float32", "float16, bfloat16");
  expectRefused("[train]\nsteps = 2", "1:train", "needs a loss");
  expectRefused("[diagnose]\ntolerance = -1", "2:-1", "above 0");
}

TEST(SessionReader, RefusesWrongTypes) {
  expectRefused(kHook + "prepend = 'yes'", "5:yes", "true or false");
  expectRefused(R"(model = "a\u0000.pt2")", R"(1:a\u0000.pt2)", "cannot hold a zero byte");
  expectRefused("format = 1.5", "1:1.5", "a whole number");
  expectRefused("format = 'one'", "1:one", "a whole number");
  expectRefused(kHook + "when = 2", "5:2", "text in quotes");
  expectRefused("[backward]\nloss = 'a'\nkeep = ['a', 3]", "3:3", "list of names");
  expectRefused("[backward]\nloss = 'a'\nloss_scale = 0", "3:0", "above 0");
  expectRefused("[[backward]]", "1:[[backward]]", "single brackets");
}

TEST(SessionReader, HooksNeedUsableNames) {
  expectRefused("[[hook]]\nkind = 'pre'\nat = '.'", "1:[[hook]]", "\"name\" is missing");
  expectRefused(kHook + kHook, "6:h", "the hook on line 2 has this name too");
  expectRefused("[[hook]]\nname = 'a/b'", "2:a/b", "slash");
  expectRefused("[[hook]]\nname = 'a'\nkind = 'pre'", "1:[[hook]]", "\"at\" is missing");
}

TEST(SessionReader, RefusesUnclearInputs) {
  expectRefused("inputs.x.values = [[1, 2], [3]]", "1:[3]", "this row has 1 items, and the first has 2");
  expectRefused("inputs.x.values = [1, [2]]", "1:[2]", "ragged");
  expectRefused("inputs.x.values = ['1']", "1:1", "numbers");
  expectRefused("inputs.x = { file = 'a.npy', values = [1] }", "1:values", "both");
  expectRefused("inputs.x = { values = [1], seed = 1 }", "1:seed", "only with \"random\"");
  expectRefused("inputs.x = { random = 'normal', shape = [-1] }", "1:[-1]", "negative");
  expectRefused("inputs.x = 'hello'", "1:hello", "{ text = ");
}

TEST(SessionReader, WindowsPathsInDoubleQuotesGetAHint) {
  for (const char* path : {R"("C:\Users\me\a.pt2")", R"("..\models\a.pt2")", R"("runs\new.pt2")", R"("data\x.pt2")"}) {
    EXPECT_THAT(errorOf([&] { parse(std::string("model = ") + path); }).hint(), HasSubstr("single quotes")) << path;
  }
}

TEST(KeyPlaces, PointInsideAStringHoweverItIsQuoted) {
  EXPECT_EQ(marked(editError("\"x = tahn(x)\"")), "5:tahn");
  EXPECT_EQ(marked(editError(R"('x = "\" + tahn(x)')")), "5:\"\\\" + tahn(x)");
  EXPECT_EQ(marked(editError(R"toml("a = k[\"\u00e9\"]\nx = tahn(x)")toml")), "5:tahn");
  EXPECT_EQ(marked(editError("\"\"\"\r\na = 1\r\n\r\n\tx = tahn(x)\r\n\"\"\"")), "8:tahn");
  EXPECT_EQ(marked(editError("\"\"\"a = \\\n\n   tahn(x)\"\"\"")), "7:tahn");
  EXPECT_EQ(marked(editError("'''a = 'b'\nx = tahn(x)'''")), "6:tahn");
  EXPECT_EQ(editError("\"a = 'é'; tahn(x)\"").place()->column, 18);
  EXPECT_EQ(editError("'x +'").field(), "edit");
}

TEST(KeyPlaces, PointAtOneItemOfAList) {
  Error problem("no match");
  parse("[backward]\nloss = 'a'\nkeep = ['x',\n 'encoder']").backward->places.locate(problem, "keep.1");
  EXPECT_EQ(marked(problem), "4:encoder");
  EXPECT_EQ(problem.field(), "keep");
}

}  // namespace
}  // namespace hookscope
