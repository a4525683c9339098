#include <QApplication>
#include <QHeaderView>
#include <QListWidget>
#include <QMenu>
#include <QTest>
#include <QTreeView>
#include <algorithm>

#include "core/formats/arrays.h"
#include "core/session/session_file.h"
#include "tests/ui/window_fixture.h"
#include "ui/models/weight_model.h"

namespace hookscope::ui {
namespace {

using testing::Each;
using testing::HasSubstr;

class WeightsAndTraining : public WindowFixture {
 protected:
  void SetUp() override {
    drop(pathOf("sorter.pt2"));
    clickTab("Weights");
  }

  QString cell(const QString& weight, int column) const {
    const QAbstractItemModel& rows = *find<QTreeView>("weights-table").model();
    const QModelIndex row = rows.match(rows.index(0, 0), Qt::DisplayRole, weight, 1, Qt::MatchExactly).value(0);
    return row.siblingAtColumn(column).data().toString();
  }

  void load(const Path& file) {
    typeIntoNextDialog(file);
    click("weights-load");
    waitFor([&] { return !textOf("weights-banner").starts_with("Loading"); });
    settle();
  }

  /// By the item of the Save menu: 0 with hooks, 1 without.
  std::vector<NamedArray> save(int way, const std::string& name) {
    click("weights-save");
    auto& menu = *qobject_cast<QMenu*>(QApplication::activePopupWidget());
    typeIntoNextDialog(pathOf(name));
    QTest::mouseClick(&menu, Qt::LeftButton, {}, menu.actionGeometry(menu.actions()[way]).center());
    waitFor([&] { return !textOf("weights-banner").starts_with("Saving"); });
    return readArrays(pathOf(name));
  }

  static bool has(const std::vector<NamedArray>& arrays, const std::string& key) {
    return std::ranges::find(arrays, key, &NamedArray::name) != arrays.end();
  }
};

TEST_F(WeightsAndTraining, EachWeightShowsItsStoredComputedAndSavedDtype) {
  pick("dtype", "float16");
  pick("save_dtype", "Save as bfloat16");
  waitFor([&] { return cell("head.weight", WeightModel::Computed) == "f16"; });
  EXPECT_EQ(cell("head.weight", WeightModel::Stored), "f32");
  EXPECT_EQ(cell("head.weight", WeightModel::Saved), "bf16");
  EXPECT_EQ(cell("head.weight", WeightModel::Dimensions), "11×48");
  EXPECT_EQ(cell("norm.weight", WeightModel::Computed), "f32");  // Autocast keeps a layer norm in float32.
}

TEST_F(WeightsAndTraining, ACheckpointReachesTheRunAndItsMismatchesAreListed) {
  std::vector<double> bias(11);
  bias[4] = 1000;
  writeArrays(pathOf("part.npz"), {{"head.bias", [&] { return Tensor::fromValues(bias, {11}); }},
                                   {"norm.bias", [] { return Tensor::fromValues({1, 2}, {2}); }},
                                   {"other", [] { return Tensor::fromValues({1}, {1}); }}});
  load(pathOf("part.npz"));
  EXPECT_THAT(output(1), Each(4));
  waitFor([&] { return cell("head.bias", WeightModel::Most).toDouble() == 1000; });
  const auto& mismatches = find<QListWidget>("weights-mismatches");
  for (const char* line : {"Misshapen: norm.bias", "Missing: head.weight", "Unexpected: other"}) {
    EXPECT_EQ(mismatches.findItems(line, Qt::MatchStartsWith).size(), 1) << line;
  }

  writeFileAtomically(pathOf("broken.safetensors"), "not a checkpoint");
  load(pathOf("broken.safetensors"));
  EXPECT_THAT(textOf("weights-banner"), HasSubstr("broken.safetensors"));
  EXPECT_EQ(workspace->session().checkpoint, pathOf("part.npz"));

  click("weights-unload");
  settle();
  EXPECT_EQ(output(1), kSortedDigits);
}

TEST_F(WeightsAndTraining, AStateDictHookChangesWhatIsSavedButNotTheRealParameters) {
  attach("head", "state_dict");
  type("hook-edit", "key = None");
  waitFor([&] { return cell("head.weight", WeightModel::Key) == "dropped"; });
  const std::vector<NamedArray> hooked = save(0, "hooked.safetensors");
  const std::vector<NamedArray> real = save(1, "real.npz");
  EXPECT_FALSE(has(hooked, "head.weight"));
  EXPECT_TRUE(has(real, "head.weight"));
  EXPECT_EQ(hooked.size() + 2, real.size());
}

TEST_F(WeightsAndTraining, TheTableFitsASmallScreenEvenWithRenamedKeys) {
  window->resize(1366, 768);
  attach("head", "state_dict");
  type("hook-edit", "key = 'model.' + key");
  pick("save_dtype", "Save as float16");
  waitFor([&] { return cell("head.weight", WeightModel::Saved) == "f16"; });
  const auto& table = find<QTreeView>("weights-table");
  EXPECT_FALSE(table.isColumnHidden(WeightModel::Key));
  EXPECT_FALSE(table.isColumnHidden(WeightModel::Saved));
  EXPECT_LE(table.header()->length(), table.viewport()->width());
}

TEST_F(WeightsAndTraining, TrainingIsSetUpInTheWindowAndMovesTheWeights) {
  waitFor([&] { return !cell("head.bias", WeightModel::Mean).isEmpty(); });
  const double meanBefore = cell("head.bias", WeightModel::Mean).toDouble();
  clickTab("Set-up");
  click("train");
  QTest::qWait(0);
  type("loss", "-sum(outputs[0][..., 4]) / 16");
  type("steps", "many");
  EXPECT_THAT(textOf("steps-error"), HasSubstr("whole number"));
  type("steps", "5");
  pick("optimizer", "adamw");
  type("lr", "0.01");
  settle();

  ASSERT_EQ(trace().steps().size(), 5);
  EXPECT_LT(trace().steps().back().loss, trace().steps().front().loss);
  waitFor([&] { return textOf("weights-origin").ends_with("after 5 steps"); });
  EXPECT_LT(cell("head.bias", WeightModel::Mean).toDouble(), meanBefore);  // One bias rises, and ten fall.
}

TEST_F(WeightsAndTraining, PaddlesOptionsShowUnderItsPolicyAndAreSaved) {
  clickTab("Set-up");
  const QWidget* setup = &find<QWidget>("setup-panel");
  EXPECT_FALSE(find<QWidget>("level", setup).isVisible());
  pick("policy", "paddle");
  QTest::qWait(0);
  pick("level", "O2", setup);
  type("custom_black_list", "gelu, softmax");
  click("use_promote");
  typeIntoNextDialog(pathOf("amp.hooks.toml"));
  press(QKeySequence::Save);

  const PrecisionSpec saved = openSession(pathOf("amp.hooks.toml")).precision;
  EXPECT_EQ(saved.level, PrecisionSpec::Level::O2);
  EXPECT_THAT(saved.customBlackList, testing::ElementsAre("gelu", "softmax"));
  EXPECT_FALSE(saved.usePromote);
}

TEST_F(WeightsAndTraining, ALossCanReadLabelsThatTheModelDoesNotTake) {
  clickTab("Set-up");
  click("input-add");
  QTest::qWait(0);
  type("values", "[2.5, 4]", &find<QWidget>("input-labels"));
  waitFor([&] { return workspace->session().inputs.at(0).values.count() == 2; });
  type("loss", "sum(exp(outputs[0])) * sum(inputs['labels'])");
  settle();
  ASSERT_NE(trace().result(), nullptr);
  EXPECT_NEAR(*trace().result()->loss, 16 * 6.5, 1e-3);
}

}  // namespace
}  // namespace hookscope::ui
