#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstdlib>

#include "core/base/text.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

const std::string kModels = "tests/fixtures/models/files/";

/// Runs the real program, with no display.
class Command : public testing::Test {
 protected:
  int statusOf(const std::string& arguments, const std::string& output) const {
    const std::string line = fmt::format(
        "env -u DISPLAY -u WAYLAND_DISPLAY -u QT_QPA_PLATFORM TMPDIR='{0}' '{1}' {2} >'{0}/{3}' 2>'{0}/errors'",
        folder.path().string(), HOOKSCOPE_BINARY, arguments, output);
    const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  int hookscope(const std::string& arguments) {
    const int status = statusOf(arguments, "printed");
    printed = readFile(folder / "printed");
    errors = readFile(folder / "errors");
    return status;
  }

  int run(const std::string& model, const std::string& rest) {
    const Path session =
        folder.write("s.hooks.toml", fmt::format("model = '{}'\n{}", absolute(Path(model)).string(), rest));
    return hookscope(fmt::format("run '{}' --out '{}' --threads 1", session.string(), (folder / "out").string()));
  }

  ScratchFolder folder;
  std::string printed;
  std::string errors;
};

TEST_F(Command, InspectListsKwargsAndUnknownOps) {
  EXPECT_EQ(hookscope("inspect " + kModels + "bert.pt2"), 0);
  EXPECT_THAT(printed,
              AllOf(HasSubstr("encoder.layer.1.attention.self  BertSelfAttention("), HasSubstr("attention_mask=")));
  EXPECT_EQ(hookscope("inspect --json " + kModels + "unknown-op.pt2"), 0);
  EXPECT_THAT(printed, AllOf(StartsWith("{"), HasSubstr("\"type\": \"example.wobble.default\"")));
}

TEST_F(Command, RunExitsWithOneWhenAnExpectationFailsButStillReports) {
  EXPECT_EQ(run(kModels + "bert.pt2", "[[expect]]\nthat = 'all(isfinite(outputs[0]))'"), 0);
  EXPECT_EQ(run(kModels + "bert.pt2", "[[expect]]\nthat = 'absmax(outputs[1]) > 1'"), 1);
  EXPECT_THAT(errors, HasSubstr("absmax(outputs[1]) > 1"));
  EXPECT_THAT(readFile(folder / "out/report.json"), HasSubstr("\"passed\": false"));
}

TEST_F(Command, TheManualPageAndTheDocsNameEveryCommand) {
  ASSERT_EQ(hookscope("--help"), 0);
  int commands = 0;
  for (const std::string_view line : split(std::string_view(printed).substr(printed.find("  inspect")), '\n')) {
    if (line.size() < 3 || line[2] == ' ') continue;
    const std::string name(line.substr(2, line.find(' ', 2) - 2));
    EXPECT_THAT(readFile("resources/desktop/hookscope.1"), testing::ContainsRegex("\\.BI? " + name)) << name;
    EXPECT_THAT(readFile("docs/commands.md"), HasSubstr("`hookscope " + name)) << name;
    ++commands;
  }
  EXPECT_GE(commands, 10);
}

TEST_F(Command, RunWritesJunitForExpectationsEvenIfItFails) {
  EXPECT_EQ(run(kModels + "tied.pt2", "[[expect]]\nthat = 'True'\n[[expect]]\nthat = 'absmax(outputs[0]) < 0'"), 1);
  EXPECT_THAT(readFile(folder / "out/junit.xml"),
              AllOf(HasSubstr(R"(tests="2" failures="1" errors="0")"), HasSubstr(R"(line="5")")));
  EXPECT_EQ(run("absent.pt2", "[[expect]]\nthat = 'True'"), 2);
  EXPECT_THAT(readFile(folder / "out/junit.xml"), AllOf(HasSubstr(R"(errors="1")"), HasSubstr("absent.pt2")));
}

TEST_F(Command, AChangedModelIsAWarning) {
  EXPECT_EQ(run(kModels + "tied.pt2", "fingerprint = '1:0000000000000000'"), 0);
  EXPECT_THAT(errors, HasSubstr("tied.pt2 has changed since s.hooks.toml was saved"));
}

TEST_F(Command, ABundleIsTakenWhereASessionIs) {
  const std::string here = folder.path().string();
  const std::string pack = "bundle resources/examples/float16-overflow.hooks.toml --threads 1 --out " + here;
  EXPECT_EQ(hookscope(pack + "/with.hookscope --with-model"), 0);
  EXPECT_EQ(hookscope(fmt::format("diagnose {0}/with.hookscope --out {0}/out --threads 1", here)), 1);
  EXPECT_EQ(hookscope(fmt::format("run {0}/out/fixed.hooks.toml --out {0}/out --threads 1", here)), 0);
  EXPECT_EQ(errors, "");

  EXPECT_EQ(hookscope(pack + "/without.hookscope"), 0);
  EXPECT_EQ(hookscope(fmt::format("screenshot {0}/without.hookscope --out {0}/a.png", here)), 0);
  EXPECT_EQ(hookscope(fmt::format("run {0}/without.hookscope --out {0}/out", here)), 2);
  EXPECT_THAT(errors, HasSubstr("without its model"));
}

TEST_F(Command, BadInputExitsWithTwoAndNamesPlaceAndCause) {
  EXPECT_EQ(run(kModels + "bert.pt2", "[[hook]]\nname = 'h'\nkind = 'forward'\nat = 'encoder.layers.*'"), 2);
  EXPECT_THAT(errors, AllOf(HasSubstr("s.hooks.toml:5:"), HasSubstr("encoder.layer.*")));
  EXPECT_EQ(run(kModels + "bert.pt2", "inputs.input_ids = { values = [[1, 30522]] }"), 2);
  EXPECT_THAT(errors, AllOf(HasSubstr("30522"), HasSubstr("word_embeddings")));
  EXPECT_EQ(run(folder.write("half.pt2", readFile(kModels + "bert.pt2").substr(0, 5000)).string(), ""), 2);
  EXPECT_THAT(errors, HasSubstr("half.pt2"));
  EXPECT_EQ(hookscope("run"), 2);
}

TEST_F(Command, AMistypedCommandLineIsExplained) {
  const std::string model = kModels + "tied.pt2";
  const std::string out = fmt::format(" --out '{}'", (folder / "out").string());
  const std::string compare = fmt::format("compare {0} {0}{1} --threads 1 ", model, out);
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"diagnos " + model + out, "Did you mean \"diagnose\""},
      {"help", "--help"},
      {model + " run " + model + out, "the command comes first"},
      {"run " + model + " --out ''", "--out: it is empty"},
      {"screenshot " + model + out, "must end in .png"},
      {compare + "--memory -1", "at least 100MB"},
      {compare + "--memory 2", "at least 100MB"},
      {compare + "--memory 2GX", "at least 100MB"},
      {compare + "--tolerance nan", "no finite number"},
      {compare + "--tolerance 1%", "0.01 for 1%"}};
  for (const auto& [arguments, message] : mistakes) {
    EXPECT_EQ(hookscope(arguments), 2) << arguments;
    EXPECT_THAT(errors, HasSubstr(message));
  }
  EXPECT_EQ(hookscope(compare + "--tolerance 0 --memory 1.5GiB"), 0) << errors;
}

TEST_F(Command, AScriptThatCannotBeWrittenIsAnError) {
  std::filesystem::create_symlink("/dev/full", folder / "full");
  EXPECT_EQ(statusOf("script " + kModels + "tied.pt2 --for torch", "full"), 2);
  EXPECT_THAT(readFile(folder / "errors"), HasSubstr("could be written"));
}

TEST_F(Command, TextFromAFileCannotSteerTheTerminal) {
  EXPECT_EQ(run(kModels + "tied.pt2", "[[expect]]\nthat = \"False # \\u001b[2J \\u009b2J \\u00e9\""), 1);
  EXPECT_THAT(errors, HasSubstr("?[2J ?2J \u00e9"));
}

TEST_F(Command, SaveOnnxComparesASessionThatTrainsOnLabels) {
  const std::string model = absolute(Path("tests/fixtures/onnx/files/tower-legacy.onnx")).string();
  const Path session = folder.write("s.hooks.toml", "model = '" + model + "'" + R"toml(
    inputs.labels = { values = [1.0] }
    precision.policy = 'cast-all'
    backward.loss = "sum(outputs[0] * inputs['labels'])"
    train.steps = 2)toml");
  const Path saved = folder / "mixed.onnx";
  EXPECT_EQ(hookscope(fmt::format("save-onnx '{}' --out '{}' --threads 1", session.string(), saved.string())), 0);
  EXPECT_THAT(printed, HasSubstr("gives the session's outputs exactly"));
}

TEST_F(Command, StateDictWritesWeightsThatLoadAgain) {
  const std::string weights = (folder / "weights.pdparams").string();
  EXPECT_EQ(hookscope(fmt::format("state-dict {}tied.pt2 --out '{}'", kModels, weights)), 0);
  EXPECT_THAT(printed, HasSubstr("wrote 4 weights"));
  EXPECT_EQ(run(kModels + "tied.pt2", fmt::format("weights.load = '{}'", weights)), 0);
  EXPECT_EQ(errors, "");
}

TEST_F(Command, WithNoDisplayRunsTheExampleOffScreen) {
  ASSERT_EQ(hookscope(""), 0) << errors;
  EXPECT_THAT(errors, HasSubstr("no display"));
  const size_t path = printed.find(folder.path().string());
  ASSERT_NE(path, std::string::npos) << printed;
  EXPECT_THAT(readFile(printed.substr(path, printed.size() - path - 1)), StartsWith("\x89PNG"));
}

}  // namespace
}  // namespace hookscope
