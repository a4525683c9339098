#include <QAction>
#include <QApplication>
#include <QClipboard>
#include <QPlainTextEdit>

#include "core/formats/load_model.h"
#include "tests/ui/window_fixture.h"

namespace hookscope::ui {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using TakingHome = WindowFixture;

TEST_F(TakingHome, TheScriptIsShownCopiedAndSaved) {
  EXPECT_FALSE(find<QAction>("show-script").isEnabled());
  drop(
      writeSession("[[hook]]\nname = 'halve'\nkind = 'forward'\nat = 'head'\nedit = 'output = output / 2'\n"
                   "[precision]\npolicy = 'torch-cpu'\n[[precision.override]]\nat = 'head'\ndtype = 'float32'"));
  EXPECT_FALSE(find<QAction>("save-onnx").isEnabled());
  find<QAction>("show-script").trigger();
  const auto shown = [&] { return find<QPlainTextEdit>("script-text").toPlainText().toStdString(); };
  waitFor([&] { return !shown().empty(); });
  EXPECT_THAT(shown(), AllOf(HasSubstr("output = output / 2"), HasSubstr("\"head\": torch.float32")));
  EXPECT_THAT(textOf("script-verdict"), HasSubstr("under torch-cpu"));

  click("script-copy");
  EXPECT_EQ(QApplication::clipboard()->text().toStdString(), shown());

  click("Paddle");
  waitFor([&] { return !shown().empty(); });
  EXPECT_THAT(shown(), HasSubstr("import paddle"));

  const Path file = pathOf("fix.py");
  typeIntoNextDialog(file);
  click("script-save");
  waitFor([&] { return std::filesystem::exists(file); });
  EXPECT_EQ(readFile(file), shown());
}

TEST_F(TakingHome, AnOnnxModelIsSavedWithItsCasts) {
  const Path model = std::filesystem::absolute("tests/fixtures/onnx/files/tower-legacy.onnx");
  writeFileAtomically(pathOf("half.toml"), "model = '" + model.string() + "'\n[precision]\npolicy = 'cast-all'");
  drop(pathOf("half.toml"));

  typeIntoNextDialog(pathOf("half.onnx"));
  find<QAction>("save-onnx").trigger();
  waitFor([&] { return find<QAction>("save-onnx").isEnabled(); });

  EXPECT_THAT(textOf("file-banner"), AllOf(HasSubstr("half.onnx"), HasSubstr("exactly")));
  EXPECT_THAT(loadModel(pathOf("half.onnx"))->graph.values,
              testing::Contains(testing::Field(&Value::dtype, DType::Float16)));
}

}  // namespace
}  // namespace hookscope::ui
