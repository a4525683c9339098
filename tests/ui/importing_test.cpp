#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QDialog>
#include <QDir>
#include <QMessageBox>
#include <QProgressBar>
#include <QPushButton>
#include <QTest>

#include "core/base/text.h"
#include "core/inputs/settings.h"
#include "tests/ui/window_fixture.h"
#include "ui/features/importing/baked_arguments.h"
#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const Path kFixtures = "tests/fixtures/generation";

class Generating : public WindowFixture {
 protected:
  Generating() { std::filesystem::copy(kFixtures, pathOf("lm"), std::filesystem::copy_options::recursive); }

  Path sessionWith(const std::string& body) const {
    writeFileAtomically(pathOf("lm/lm.hooks.toml"), "format = 1\nmodel = 'gpt2.pt2'\n" + body);
    return pathOf("lm/lm.hooks.toml");
  }
  std::string plainTextOf(const QString& name) const {
    return find<QWidget>(name).property("plainText").toString().toStdString();
  }
};

TEST_F(Generating, IsOfferedOnlyForADecodeStepAndShowsPyTorchsText) {
  drop(pathOf("sorter.pt2"));
  EXPECT_FALSE(find<QAction>("show-generation-panel").isVisible());
  drop(pathOf("lm/gpt2.pt2"));
  const Settings answers = Settings::read(kFixtures / "answers.json");
  type("generate-prompt", toQt(answers["prompt"].text()));
  type("generate-count", "12");
  click("generate");
  settle();
  EXPECT_EQ(plainTextOf("generated-text"), answers["prompt"].text() + answers["text"].text());
  EXPECT_EQ(textOf("generate-status"), "12 of 12 tokens");
  EXPECT_TRUE(find<QWidget>("steps-panel").isVisible());
  EXPECT_EQ(trace().callsOf(hooks().at(0).id), 12);
  EXPECT_EQ(textOf("steps-summary"), "12 of 12 steps");
  EXPECT_EQ(find<QComboBox>("measure").findText("Loss"), -1);

  click("generate-once");
  settle();
  EXPECT_THAT(trace().steps(), IsEmpty());
  EXPECT_EQ(plainTextOf("generated-text"), "");
}

TEST_F(Generating, ABreakpointShowsTheTextSoFarAndStopKeepsIt) {
  drop(
      sessionWith("inputs.input_ids = { text = 'the cat sat' }\n[generate]\ntokens = 12\n"
                  "[[hook]]\nname = 'wait'\nkind = 'forward'\nat = 'lm_head'\npause_if = 'step == 3'"));
  EXPECT_EQ(textOf("generate-prompt"), "the cat sat");
  EXPECT_EQ(textOf("generate-status"), "3 of 12 tokens, paused");
  const std::string soFar = plainTextOf("generated-text");
  EXPECT_THAT(soFar, testing::StartsWith("the cat sat" + trace().steps().at(0).tokenText));
  click("generate");
  waitFor([this] { return textOf("generate-status") == "3 of 12 tokens, stopped"; });
  EXPECT_EQ(plainTextOf("generated-text"), soFar);
}

/// With a script in the place of Python, which notes its arguments and copies a model.
class Importing : public Generating {
 protected:
  Importing() {
    writePython(
        fmt::format("cp '{}' \"$out.new\" && mv \"$out.new\" \"$out\"", absolute(kFixtures / "gpt2.pt2").string()));
    qputenv("VIRTUAL_ENV", pathOf("env").c_str());
    qputenv("XDG_DATA_HOME", pathOf("data").c_str());
  }
  ~Importing() override {
    qunsetenv("VIRTUAL_ENV");
    qunsetenv("XDG_DATA_HOME");
  }

  void writePython(const std::string& exporting, const std::string& name = "env/bin/python") const {
    create_directories(pathOf(name).parent_path());
    writeFileAtomically(pathOf(name), fmt::format(R"(#!/bin/sh
printf '%s\n' "$@" >> '{}'
case "$2 $3" in
  'hookscope check') test -f "${{PYTHONPATH%%:*}}/hookscope/__main__.py" && echo 'Python 3 with all' ;;
  'hookscope export') out="${{4#--out=}}"; {} ;;
  venv*) mkdir -p "$3/bin" && cp "$0" "$3/bin/python" ;;
esac
)",
                                                  pathOf("calls").string(), exporting));
    permissions(pathOf(name), std::filesystem::perms::owner_all);
  }
  std::vector<std::string> takeArguments() const {
    const std::string text = readFile(pathOf("calls"));
    remove(pathOf("calls"));
    const std::vector<std::string_view> lines = split(trimmed(text), '\n');
    return {lines.begin(), lines.end()};
  }

  void openDialog() {
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_I);
    waitFor([this] { return textOf("python-verdict") == "Python 3 with all"; });
    takeArguments();
  }
  void startImport(const QString& source) {
    type("import-source", source);
    type("import-output", toQt(pathOf("new.pt2").string()));
    click("export-start");
  }
  void waitUntilClosed() {
    waitFor([this] { return window->findChild<QDialog*>("export-dialog") == nullptr; });
    settle();
  }
};

TEST_F(Importing, ANameStaysOneArgumentAndTheModelOpens) {
  openDialog();
  EXPECT_FALSE(find<QPushButton>("export-start").isEnabled());
  pick("import-purpose", "A decode step, to generate text");
  startImport("--train; $(echo) 'x'");
  waitUntilClosed();
  EXPECT_THAT(takeArguments(), ElementsAre("-m", "hookscope", "export", "--out=" + pathOf("new.pt2").string(),
                                           "--decode", "--", "--train; $(echo) 'x'"));
  EXPECT_EQ(workspace->session().model, pathOf("new.pt2"));
}

TEST_F(Importing, ThePickedPythonIsCheckedAndRemembered) {
  writePython("true", "other/python");
  openDialog();
  type("python", toQt(pathOf("missing").string()));
  QTest::keyClick(&find<QWidget>("python"), Qt::Key_Return);
  waitFor([this] { return textOf("python-verdict").find("cannot be started") != std::string::npos; });
  type("python", toQt(pathOf("other/python").string()));
  QTest::keyClick(&find<QWidget>("python"), Qt::Key_Return);
  waitFor([this] { return textOf("python-verdict") == "Python 3 with all"; });
  restart();
  openDialog();
  EXPECT_EQ(find<QWidget>("python").property("currentText").toString(), toQt(pathOf("other/python").string()));
}

TEST_F(Importing, AFailureShowsItsCauseAndTheLog) {
  writePython("echo 'Downloading'; echo 'error: cannot load <b>nothing</b>' >&2; exit 2");
  openDialog();
  startImport("nothing");
  waitFor([this] { return find<QPushButton>("export-start").isEnabled(); });
  EXPECT_EQ(textOf("export-status"), "The export failed: cannot load <b>nothing</b>");
  EXPECT_THAT(plainTextOf("export-log"), HasSubstr("Downloading"));
  EXPECT_EQ(workspace->model(), nullptr);
}

TEST_F(Importing, CancelKillsTheHelperAndItsChildrenAndLeavesNoPart) {
  writePython(R"sh(touch "$(dirname "$out")/.${HOOKSCOPE_EXPORT_TAG}1.partial"; sleep 600 & echo "[3/5] $!"; wait)sh");
  writeFileAtomically(pathOf("new.pt2"), "the old file");
  openDialog();
  startImport("slow");
  waitFor([this] { return find<QProgressBar>("export-progress").value() == 2; });
  const QString child = "/proc/" + toQt(textOf("export-status")) + "/exe";
  const auto parts = [this] { return QDir(pathOf("")).entryList({".*.partial"}, QDir::Files | QDir::Hidden); };
  EXPECT_TRUE(QFileInfo::exists(child));
  EXPECT_EQ(parts().size(), 1);
  click("export-cancel");
  waitFor([&] { return textOf("export-status") == "Cancelled." && !QFileInfo::exists(child); });
  EXPECT_EQ(parts().size(), 0);
  EXPECT_EQ(readFile(pathOf("new.pt2")), "the old file");
}

TEST_F(Importing, AnEnvironmentIsMadeOnlyOnceTheUserAgrees) {
  openDialog();
  answerNextPrompt(QMessageBox::Cancel);
  click("make-environment");
  EXPECT_FALSE(exists(pathOf("calls")));
  answerNextPrompt(QMessageBox::Yes);
  click("make-environment");
  const QString made = toQt(pathOf("data/hookscope/python-environment/bin/python").string());
  waitFor([&] { return find<QWidget>("python").property("currentText") == made; });
  EXPECT_THAT(takeArguments(), AllOf(Contains("venv"), Contains("pip"), Contains("torch>=2.10")));
}

TEST_F(Importing, AnEditOfABakedKwargOffersANewExportAndTheSessionStays) {
  drop(
      sessionWith("[[hook]]\nname = 'try'\nkind = 'pre'\nat = 'transformer.h.*.attn'\nwith_kwargs = true\n"
                  "edit = \"kwargs['use_cache'] = False; args[0] = args[0] * 2\""));
  click("file-banner-action");
  settle();
  EXPECT_THAT(textOf("file-banner"), HasSubstr("transformer.h.*.attn.use_cache was baked in as True"));
  click("file-banner-action");
  const std::string option = "--set=transformer.h.*.attn.use_cache=False";
  EXPECT_THAT(plainTextOf("export-command"), HasSubstr(option));
  type("setting-value", "open('x')");
  EXPECT_FALSE(find<QPushButton>("export-start").isEnabled());
  type("setting-value", "False");
  EXPECT_FALSE(exists(pathOf("calls")));

  const std::shared_ptr<const Model> before = workspace->view().model();
  click("export-start");
  waitUntilClosed();
  EXPECT_THAT(takeArguments(), AllOf(Contains(option), Contains("--decode")));
  EXPECT_NE(workspace->model(), before.get());
  EXPECT_EQ(hooks().at(0).edit, "args[0] = args[0] * 2");
  EXPECT_EQ(trace().callsOf(hooks().at(0).id), 1);
}

TEST_F(Importing, AModelFromAScriptGetsThePythonToRun) {
  drop(pathOf("sorter.pt2"));
  find<QAction>("export-again").trigger();
  type("setting-modules", ".");
  type("setting-argument", "scale");
  type("setting-value", "0.5");
  click("export-script-copy");
  EXPECT_THAT(
      QApplication::clipboard()->text().toStdString(),
      AllOf(HasSubstr("hookscope.export("), HasSubstr(pathOf("sorter.pt2").string()), HasSubstr("\"scale\": 0.5,")));
  EXPECT_FALSE(exists(pathOf("calls")));
}

TEST(ExportScript, KeepsWhatAFileSaysAsText) {
  const ExportOrigin origin{.settings = {"a\"\n.b=(1, 'x')", "c=print(1)", "d='' + print(1) + ''", "e=-inf"}};
  EXPECT_THAT(exportScript(origin, "m.pt2").toStdString(),
              AllOf(HasSubstr(R"("a\"\U0000000a.b": (1, 'x'),)"), HasSubstr(R"("e": float("-inf"),)"),
                    Not(HasSubstr("print"))));
}

}  // namespace
}  // namespace hookscope::ui
