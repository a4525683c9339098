#include <QAbstractButton>
#include <QApplication>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QMessageBox>
#include <QSpinBox>
#include <QTest>
#include <QThreadPool>
#include <QTreeView>

#include "core/analysis/views/saliency.h"
#include "core/base/text.h"
#include "core/engine/engine.h"
#include "core/formats/arrays.h"
#include "core/formats/load_model.h"
#include "core/ops/layout.h"
#include "tests/ui/window_fixture.h"
#include "ui/theme/format.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/map_browser.h"
#include "ui/widgets/score_bars.h"
#include "ui/widgets/token_strip.h"

namespace hookscope::ui {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Path fixture(const std::string& name) { return std::filesystem::absolute("tests/fixtures/views/" + name); }

/// PyTorch's answer.
Tensor answer(const std::string& name) { return readArray(fixture("answers.npz"), name).decode(); }

auto near(const Tensor& expected) { return testing::Pointwise(testing::DoubleNear(2e-5), expected.toValues()); }

class Views : public WindowFixture {
 protected:
  void open(const Path& model, const std::string& body = {}) {
    writeFileAtomically(pathOf("views.hooks.toml"), "format = 1\nmodel = '" + model.string() + "'\n" + body);
    drop(pathOf("views.hooks.toml"));
    clickTab("Views");
    rest();
  }
  void openTranslator(const std::string& file, const std::string& body = {}) {
    open(fixture(file), fmt::format("[inputs]\ninput_ids = {{ file = '{0}', key = 'input_ids' }}\n"
                                    "decoder_input_ids = {{ file = '{0}', key = 'decoder_input_ids' }}\n{1}",
                                    fixture("answers.npz").string(), body));
  }
  /// A ranking leads to a saliency run, and that to a drawing.
  static void rest() {
    for (int round = 0; round < 5; ++round) {
      QThreadPool::globalInstance()->waitForDone();
      QCoreApplication::processEvents();
    }
  }
  template <class Widget>
  Widget& shown(const QString& name = {}, const QString& panel = "views-panel") const {
    for (Widget* widget : find<QWidget>(panel).findChildren<Widget*>(name)) {
      if (widget->isVisible()) return *widget;
    }
    throw std::runtime_error("no " + name.toStdString() + " is in view");
  }
  void push(const QString& name) const {
    QTest::mouseClick(&shown<QAbstractButton>(name), Qt::LeftButton);
    rest();
  }
  void goTo(const QString& site) {
    select(site);
    rest();
  }
  void nextRow() const {
    QTest::keyClick(&shown<QSpinBox>("row"), Qt::Key_Up);
    rest();
  }
  std::string csvOf(Plot& plot) const {
    plot.save(pathOf("plot.csv"));
    rest();
    return readFile(pathOf("plot.csv"));
  }
  /// The numbers of these columns, row by row.
  std::vector<double> numbersOf(Plot& plot, size_t first, size_t count = 1) const {
    const std::string csv = csvOf(plot);
    std::vector<double> numbers;
    for (const std::string_view line : split(trimmed(std::string_view(csv).substr(csv.find('\n'))), '\n')) {
      const std::vector<std::string_view> cells = split(line, ',');
      for (size_t i = first; i < first + count; ++i) numbers.push_back(std::stod(std::string(cells.at(i))));
    }
    return numbers;
  }
  void saveFromMenu(const QString& suffix, const std::string& name) {
    auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
    ASSERT_NE(menu, nullptr);
    typeIntoNextDialog(pathOf(name));
    QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(menu->findChild<QAction*>(suffix)).center());
    rest();
  }
};

class EachFormat : public Views, public testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Views, EachFormat,
                         testing::Values("translator.pt2", "translator.onnx", "translator-fused.onnx"));

TEST_P(EachFormat, AttentionIsPyTorchsAndEachAxisHasItsOwnTokens) {
  const QStringList source{"the", "dog", "=", "mat"};
  const QStringList target{"[CLS]", "mat", "[MASK]", "[SEP]"};
  openTranslator(GetParam());
  goTo("encoder");
  nextRow();
  for (const std::string module : {"encoder", "cross", "fused_cross", "decoder"}) {
    SCOPED_TRACE(module);
    goTo(toQt(module));
    EXPECT_THAT(numbersOf(shown<MapGrid>(), 3), near(ops::select(answer(module), 0, 1)));
    EXPECT_EQ(shown<HeatMap>().axes().rows, module == "encoder" ? source : target);
    EXPECT_EQ(shown<HeatMap>().axes().columns, module == "decoder" ? target : source);
  }
  auto& grid = shown<MapGrid>();
  QTest::mouseClick(&grid, Qt::LeftButton, {}, grid.boxOf(1).center());
  EXPECT_THAT(numbersOf(shown<HeatMap>(), 1, 4), near(ops::select(ops::select(answer("decoder"), 0, 1), 0, 1)));
}

TEST_P(EachFormat, TopTokensAtTheMaskAndTheirSaliencyArePyTorchs) {
  openTranslator(GetParam());
  nextRow();
  EXPECT_THAT(numbersOf(shown<ScoreBars>(), 1), near(answer("choices")));
  EXPECT_THAT(numbersOf(shown<ScoreBars>(), 4), near(answer("probabilities")));

  QTest::keyClicks(&shown<QLineEdit>("choice"), "cat\r");
  push("Saliency");
  for (const std::string input : {"source", "target"}) {
    pick("saliency-input", input == "source" ? "input_ids" : "decoder_input_ids");
    rest();
    push("Gradient size");
    EXPECT_THAT(shown<TokenStrip>().values(), near(answer(input + "-size")));
    push("Gradient × input");
    EXPECT_THAT(shown<TokenStrip>().values(), near(answer(input + "-times")));
  }
  EXPECT_THAT(shown<TokenStrip>().tokens(), ElementsAre("[CLS]", "mat", "[MASK]", "[SEP]"));
}

TEST_F(Views, OneClickExplainsAClassAndLeavesTheSessionAlone) {
  open(fixture("classifier.pt2"), "[backward]\nloss = 'sum(outputs[0] ** 2)'\nloss_scale = 128.0\n");
  const Trace* before = &trace();
  auto& bars = shown<ScoreBars>();
  for (size_t rank = 0; rank < bars.ranking().scores.size(); ++rank) {
    EXPECT_EQ(bars.ranking().scores[rank].choice, answer("classes").toInts().at(rank));
    EXPECT_NEAR(bars.ranking().scores[rank].probability, answer("class-probabilities").toValues().at(rank), 1e-6);
  }
  QTest::mouseClick(&bars, Qt::LeftButton, {}, bars.boxOf(0).center());
  rest();
  push("smooth");
  const auto errorOf = [&](const std::string& name) {
    return relativeError(Tensor::fromValues(numbersOf(shown<HeatMap>(), 1, 10), {8, 10}), answer(name));
  };
  EXPECT_LT(errorOf("pixel-size"), 1e-4);
  push("Gradient × input");
  EXPECT_LT(errorOf("pixel-times"), 1e-4);
  EXPECT_FALSE(workspace->document().isModified());
  EXPECT_EQ(&trace(), before);
}

TEST_F(Views, SaliencySaysWhenNoGradientFlows) {
  drop(pathOf("sorter.pt2"));
  clickTab("Views");
  push("Saliency");
  pick("output", "outputs[1]");
  rest();
  EXPECT_THAT(shown<QLabel>("viewAdvice").text().toStdString(), HasSubstr("No gradient flows from outputs[1]"));
}

TEST_F(Views, AConvolutionShowsItsFeatureMapsAndItsOutlier) {
  open(fixture("classifier.pt2"));
  push("Feature maps");
  goTo("head");
  EXPECT_EQ(shown<QAbstractButton>("followAdvice").text(), "Select conv");
  push("followAdvice");
  EXPECT_EQ(selected(), "conv");
  push("Best fit");
  EXPECT_THAT(numbersOf(shown<MapGrid>(), 3), near(answer("features")));

  push("Channels");
  const ChartData& data = shown<Chart>().data();
  std::vector<double> highest;
  for (const QPointF& point : data.find("min to max")->points) highest.push_back(point.y());
  EXPECT_THAT(highest, near(answer("channel-max")));
  ASSERT_NE(data.find("outlier"), nullptr);
  EXPECT_THAT(data.find("outlier")->points, ElementsAre(testing::Property(&QPointF::x, 4)));

  push("Attention");
  EXPECT_THAT(shown<QLabel>("viewAdvice").text().toStdString(), HasSubstr("no attention"));
}

TEST_F(Views, ValuesThatWereNotKeptAreSaidSoAndComeWithOneClick) {
  open(fixture("classifier.pt2"));
  ViewState& view = workspace->view();
  std::vector<EventPtr> events;
  Engine(view.model()).run(workspace->session(), {.watch = true}, [&](const EventPtr& event) {
    Event bare = *event;
    if (auto* call = std::get_if<CallEvent>(&bare)) call->output.leaf.values.reset();
    events.push_back(std::make_shared<const Event>(bare));
  });
  view.beginRun({});
  view.addEvents(events);
  push("Feature maps");
  goTo("conv");
  EXPECT_THAT(shown<QLabel>("viewAdvice").text().toStdString(), HasSubstr("only statistics"));
  push("followAdvice");
  settle();
  rest();
  EXPECT_EQ(hooks().at(0).capture, CaptureMode::Tensor);
  EXPECT_THAT(numbersOf(shown<MapGrid>(), 3), near(answer("features")));
}

TEST(Structure, FindsAttentionAndTokensInExportedAndDecomposedAndPaddleModels) {
  for (const char* file : {"tests/fixtures/models/files/bert.pt2", "tests/fixtures/models/files/bert-plain.pt2",
                           "tests/fixtures/models/files/bert-decomposed.pt2", "tests/fixtures/models/files/llama.pt2",
                           "resources/examples/paddle/fused-bert.json"}) {
    SCOPED_TRACE(file);
    const views::Structure structure = views::structureOf(*loadModel(file));
    ASSERT_EQ(structure.sources.size(), 1);
    EXPECT_TRUE(structure.sources[0].isTokens());
    EXPECT_EQ(structure.attentions.size(), std::string_view(file).find("/bert-") == std::string::npos ? 2 : 1);
    for (const views::Attention& attention : structure.attentions) {
      EXPECT_EQ(attention.queries, 0);
      EXPECT_EQ(attention.keys, 0);
    }
  }
}

TEST(Arrangement, RanksNanFirstAndReadsAxisOneOfImagesAsClasses) {
  const auto scores = views::rankedScores(Tensor::fromValues({0, 1, 0, NAN, 9, 2}, {1, 3, 1, 2}), {.position = 1});
  const auto choice = [](int64_t index) { return testing::Field(&views::Score::choice, index); };
  EXPECT_THAT(scores, ElementsAre(choice(1), choice(2), choice(0)));
}

TEST(Arrangement, LaysPatchesOutWithoutTheClassToken) {
  const Tensor maps = views::featureMaps(Tensor::fromValues({9, 9, 1, 5, 2, 6, 3, 7, 4, 8}, {1, 5, 2}), 0, false);
  EXPECT_THAT(maps.shape(), ElementsAre(2, 2, 2));
  EXPECT_THAT(maps.toValues(), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
}

TEST(Arrangement, GuessesTheChannelAxisFromThePicture) {
  EXPECT_TRUE(views::looksChannelsLast({1, 56, 56, 96}, {1, 3, 224, 224}));
  EXPECT_FALSE(views::looksChannelsLast({1, 56, 56, 56}, {1, 3, 224, 224}));
  EXPECT_TRUE(views::looksChannelsLast({1, 56, 56, 56}, {1, 224, 224, 3}));
  EXPECT_FALSE(views::looksChannelsLast({1, 64, 64, 128}, {1, 3, 256, 512}));
}

TEST(Arrangement, SmoothingSpreadsAPixelOverItsSquare) {
  std::vector<double> pixels(50 * 60);
  pixels[20 * 60 + 30] = 9;
  const std::vector<double> smooth = views::smoothed(Tensor::fromValues(pixels, {50, 60})).toValues();
  EXPECT_DOUBLE_EQ(smooth[19 * 60 + 31], 1);
  EXPECT_EQ(std::ranges::count(smooth, 0), 50 * 60 - 9);
}

TEST_F(Views, LabelsStayTextInCsvAndSvg) {
  open(fixture("classifier.pt2"));
  const std::string csv = csvOf(shown<ScoreBars>());
  EXPECT_THAT(csv, HasSubstr(R"csv(,2,"'=HYPERLINK(""x"")",)csv"));
  EXPECT_THAT(csv, HasSubstr(R"(,4,"fish, large",)"));
  shown<ScoreBars>().save(pathOf("top.svg"));
  rest();
  EXPECT_THAT(readFile(pathOf("top.svg")), HasSubstr("&lt;b&gt;owl"));
}

TEST_F(Views, AChartSavesByButtonAndByKey) {
  drop(pathOf("sorter.pt2"));
  auto& chart = shown<Chart>({}, "range-panel");
  QTest::mouseClick(&shown<QAbstractButton>("savePlot", "range-panel"), Qt::LeftButton);
  saveFromMenu("save-png", "range");
  EXPECT_EQ(QImage(toQt(pathOf("range.png").string())).width(), 2 * chart.width());

  chart.setFocus();
  press(Qt::CTRL | Qt::Key_E);
  saveFromMenu("save-svg", "range.svg");

  EXPECT_THAT(readFile(pathOf("range.svg")), testing::AllOf(HasSubstr("RMS"), HasSubstr("<path")));
  EXPECT_THAT(csvOf(chart), HasSubstr(",blocks.1"));
}

TEST_F(Views, CsvHoldsEveryPointOfAThinnedSeries) {
  ChartSeries series{"loss"};
  for (int i = 0; i < 3 * kMostChartPoints; ++i) series.points << QPointF(i, -1.0 / (i + 1));
  Chart chart;
  chart.setData({.x = {0, 3 * kMostChartPoints}, .axis = ChartData::Axis::Counts, .series = {series}});
  const std::vector<double> saved = numbersOf(chart, 2);
  ASSERT_EQ(saved.size(), series.points.size());
  EXPECT_EQ(saved.back(), series.points.last().y());
}

TEST_F(Views, AFailedSaveIsReported) {
  open(fixture("classifier.pt2"));
  shown<ScoreBars>().save(pathOf("no-such-folder/top.csv"));
  rest();
  EXPECT_THAT(find<QMessageBox>({}).text().toStdString(), HasSubstr("top.csv"));
}

TEST_F(Views, ATensorAndAWeightSaveAsNpy) {
  open(fixture("classifier.pt2"));
  goTo("conv");
  typeIntoNextDialog(pathOf("features.npy"));
  click("saveTensor");
  rest();
  EXPECT_LT(relativeError(readArray(pathOf("features.npy"), {}).decode(), answer("features")), 1e-5);

  clickTab("Weights");
  rest();
  auto& table = find<QTreeView>("weights-table");
  QTest::mouseClick(table.viewport(), Qt::LeftButton, {}, table.visualRect(table.model()->index(0, 0)).center());
  click("weights-save");
  saveFromMenu("weights-save-one", "weight.npy");
  EXPECT_THAT(readArray(pathOf("weight.npy"), {}).decode().shape(), ElementsAre(6, 3, 3, 3));
}

}  // namespace
}  // namespace hookscope::ui
