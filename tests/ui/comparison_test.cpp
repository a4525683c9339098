#include <QTableView>
#include <QTest>
#include <QTreeWidget>

#include "tests/ui/window_fixture.h"
#include "ui/widgets/heat_map.h"

namespace hookscope::ui {
namespace {

using testing::HasSubstr;

class Comparing : public WindowFixture {
 protected:
  void waitForText(const QString& label, const std::string& part) {
    waitFor([&] { return textOf(label).find(part) != std::string::npos; });
  }
};

const std::string kAblation = "[[hook]]\nname = 'ablate'\nkind = 'forward'\nat = 'blocks.*.mlp'\nedit = 'output = 0'\n";

TEST_F(Comparing, FindsTheDivergenceShowsItsTensorsAndPatchesThem) {
  drop(writeSession("[[hook]]\nname = 'ablate'\nkind = 'forward'\nat = 'blocks.0.attention'\nedit = 'output = 0'"));
  clickTab("Compare");
  pick("compare-with", "The same without hooks");
  waitForText("compare-summary", "first diverge at blocks.0.attention:");
  EXPECT_EQ(selected(), "blocks.0.attention");
  const auto valueIn = [&](const char* table) {
    return find<QTableView>(table).model()->index(0, 0).data().toString().toDouble();
  };
  waitFor([&] { return valueIn("other-values") != 0; });
  EXPECT_EQ(valueIn("own-values"), 0);
  EXPECT_NEAR(valueIn("difference-values"), -valueIn("other-values"), 1e-6);

  // This run's zeros get the colours of the other run's values.
  const auto heatOf = [&](const char* values) -> const HeatImage& {
    return find<QTableView>(values).parent()->findChild<HeatMap*>()->heat();
  };
  waitFor([&] { return heatOf("own-values").range.high > 0 && heatOf("other-values").range.high > 0; });
  EXPECT_EQ(heatOf("own-values").range, heatOf("other-values").range);

  auto& table = find<QTreeView>("error-table");
  QTest::keyClick(&table, Qt::Key_Down);
  EXPECT_EQ(selected(), "blocks.0.mlp_norm");
  select("blocks.1");
  EXPECT_EQ(table.currentIndex().data().toString(), "blocks.1");
  click("first-divergence");

  click("patch");
  waitForText("compare-summary", "No divergence");
  EXPECT_EQ(output(1), kSortedDigits);
  EXPECT_EQ(workspace->session().other, pathOf("test-without-hooks.hooks.toml"));
}

TEST_F(Comparing, ABaselineStaysWhileTheSessionChanges) {
  drop(writeSession(kAblation));
  clickTab("Compare");
  pick("compare-with", "This run, kept as a baseline");
  waitForText("compare-summary", "identical");
  workspace->document().edit("Remove", [](Session& session) { session.hooks.clear(); });
  waitForText("compare-summary", "first diverge at blocks.0.mlp:");
}

TEST_F(Comparing, AFileThatDoesNotOpenIsNamed) {
  drop(writeSession(""));
  writeFileAtomically(pathOf("broken.onnx"), "no model");
  clickTab("Compare");
  typeIntoNextDialog(pathOf("broken.onnx"));
  pick("compare-with", "A session or model file…");
  waitFor([&] { return !textOf("compare-summary").empty(); });
  EXPECT_THAT(textOf("compare-summary"), HasSubstr("broken.onnx"));
}

TEST_F(Comparing, ASweepListsEachSiteAndSelectsIt) {
  drop(writeSession(kAblation));
  clickTab("Sweep");
  type("sweep-value", "outputs[0]");
  click("start-sweep");
  waitForText("sweep-summary", "must be one number");
  type("sweep-value", "mean(outputs[0])");
  click("start-sweep");
  waitFor([&] { return textOf("start-sweep") == "Sweep"; });
  auto& table = find<QTreeWidget>("sweep-table");
  ASSERT_EQ(table.topLevelItemCount(), 3);
  QTest::mouseClick(table.viewport(), Qt::LeftButton, {}, table.visualItemRect(table.topLevelItem(1)).center());
  EXPECT_EQ(selected(), "blocks.1.mlp");
}

}  // namespace
}  // namespace hookscope::ui
