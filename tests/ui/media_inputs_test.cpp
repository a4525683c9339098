#include <QApplication>
#include <QComboBox>
#include <QDropEvent>
#include <QMimeData>
#include <QUrl>

#include "tests/ui/window_fixture.h"
#include "ui/panels/input_sources.h"

namespace hookscope::ui {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Source = InputSpec::Source;

Path media(const std::string& name) { return std::filesystem::absolute("tests/fixtures/media") / name; }

class MediaInputs : public WindowFixture {
 protected:
  void open(const std::string& model, const std::string& inputs = {}) {
    std::filesystem::copy_file("tests/fixtures/models/files/" + model, pathOf(model));
    writeFileAtomically(pathOf("media.hooks.toml"), "format = 1\nmodel = '" + model + "'\n[inputs]\n" + inputs);
    drop(pathOf("media.hooks.toml"));
  }

  void writeVocabulary() const {
    writeFileAtomically(pathOf("vocab.txt"), "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nthe\nquick\nfox\n.\n");
    writeFileAtomically(pathOf("config.json"), R"({"model_type": "bert", "max_position_embeddings": 16})");
  }

  /// A Sun audio file of four 16-bit samples at 16 kHz: 0.5, -0.5, 0.25 and 0.
  Path writeSound() const {
    const QByteArray bytes =
        QByteArray::fromHex("2e736e64 00000018 00000008 00000003 00003e80 00000001 4000c00020000000");
    writeFileAtomically(pathOf("click.au"), bytes.toStdString());
    return pathOf("click.au");
  }

  QWidget* editor(const QString& input) const { return &find<QWidget>("input-" + input); }
  const std::vector<InputSpec>& inputs() const { return workspace->session().inputs; }
  Tensors tensors() const { return resolveInputs(*workspace->model(), inputs()); }
  QString sourceOf(const QString& input) const { return find<QComboBox>("source", editor(input)).currentText(); }

  std::string choicesOf(const QString& input) const {
    const auto& box = find<QComboBox>("source", editor(input));
    QStringList choices;
    for (int row = 0; row < box.count(); ++row) choices << box.itemText(row);
    return choices.join(' ').toStdString();
  }

  void waitForFile(const Path& file) {
    waitFor([&] { return !inputs().empty() && inputs().back().path == file; });
    settle();
  }

  std::string awaitedError(const QString& input) const {
    waitFor([&] { return !textOf("error", editor(input)).empty(); });
    return textOf("error", editor(input));
  }
};

TEST_F(MediaInputs, ATypedSentenceRunsAsItsTokens) {
  writeVocabulary();
  open("bert.pt2", "input_ids = { values = [[2, 5, 6, 7, 8, 3]] }");
  const std::vector<double> fromIds = output(0);
  clickTab("Set-up");
  EXPECT_EQ(choicesOf("input_ids"), "Example Values File Random Text Size");
  EXPECT_EQ(choicesOf("attention_mask"), "Example Values File Random");

  pick("source", "Text", editor("input_ids"));
  type("text", "The quick fox.", editor("input_ids"));
  waitFor([&] { return inputs()[0].text == "The quick fox."; });
  settle();
  EXPECT_THAT(tensors()[0].toValues(), ElementsAre(2, 5, 6, 7, 8, 3));
  EXPECT_EQ(output(0), fromIds);

  type("text", QString("the quick fox ").repeated(6), editor("input_ids"));
  EXPECT_THAT(awaitedError("input_ids"), HasSubstr("20 tokens"));
  EXPECT_EQ(inputs()[0].text, "The quick fox.");
}

TEST_F(MediaInputs, ASessionsTextIsShown) {
  writeVocabulary();
  open("bert.pt2", "input_ids = { text = 'the fox' }");
  clickTab("Set-up");
  EXPECT_EQ(sourceOf("input_ids"), "Text");
  EXPECT_EQ(textOf("text", editor("input_ids")), "the fox");
}

TEST_F(MediaInputs, TextWithoutATokenizerIsExplained) {
  open("bert.pt2");
  clickTab("Set-up");
  pick("source", "Text", editor("input_ids"));
  type("text", "fox", editor("input_ids"));
  EXPECT_THAT(awaitedError("input_ids"), HasSubstr("tokenizer.json"));
  EXPECT_TRUE(inputs().empty());
}

TEST_F(MediaInputs, AnImageIsChosenInADialog) {
  open("cnn.pt2");
  clickTab("Set-up");
  EXPECT_EQ(choicesOf("image"), "Example Values File Random Image Size");
  pick("source", "Image", editor("image"));
  typeIntoNextDialog(media("image/files/rgb.png"));
  click("media-browse");
  waitForFile(media("image/files/rgb.png"));
  EXPECT_EQ(inputs()[0].source, Source::Image);
  EXPECT_EQ(output(0).size(), 5);  // One row, where the example has three.
}

TEST_F(MediaInputs, AnImageIsNormalisedByTheTypedSettings) {
  open("cnn.pt2");
  drop(media("image/files/rgb.png"));
  waitForFile(media("image/files/rgb.png"));
  type("image-mean", "0", editor("image"));
  type("image-std", "1", editor("image"));
  waitFor([&] { return !inputs()[0].image.deviation.empty(); });
  EXPECT_THAT(tensors()[0].toValues(), testing::Each(testing::AllOf(testing::Ge(0), testing::Le(1))));

  type("image-std", "1, 0, 1", editor("image"));
  EXPECT_THAT(awaitedError("image"), HasSubstr("must not be 0"));
  EXPECT_THAT(inputs()[0].image.deviation, ElementsAre(1));
}

TEST_F(MediaInputs, ATypedSizeReachesEveryInputThatSharesIt) {
  open("bert.pt2");
  clickTab("Set-up");
  pick("source", "Size", editor("input_ids"));
  type("shape", "3 x 5", editor("input_ids"));
  waitFor([&] { return !inputs().empty() && inputs()[0].shape == Shape{3, 5}; });
  settle();
  for (const Tensor& input : tensors()) EXPECT_EQ(input.shape(), (Shape{3, 5}));
  EXPECT_EQ(trace().result()->outputs[0].shape[1], 5);
}

TEST_F(MediaInputs, DroppedImagesAreUndoneOneByOneAndABrokenOneChangesNothing) {
  open("cnn.pt2");
  drop(media("image/files/rgb.png"));
  waitForFile(media("image/files/rgb.png"));
  EXPECT_TRUE(editor("image")->isVisible());
  const std::vector<double> first = output(0);

  std::filesystem::copy_file(media("image/files/grey.jpg"), pathOf("PHOTO.JPG"));
  drop(pathOf("PHOTO.JPG"));
  waitForFile(pathOf("PHOTO.JPG"));
  EXPECT_NE(output(0), first);

  writeFileAtomically(pathOf("broken.png"), "not a picture");
  drop(pathOf("broken.png"));
  EXPECT_THAT(awaitedError("image"), HasSubstr("broken.png"));
  EXPECT_EQ(inputs()[0].path, pathOf("PHOTO.JPG"));

  press(QKeySequence::Undo);
  settle();
  EXPECT_EQ(textOf("media-path", editor("image")), media("image/files/rgb.png").string());
  EXPECT_EQ(output(0), first);
}

TEST_F(MediaInputs, ASoundIsChosenOnlyIfItFits) {
  open("in-place.pt2");
  const Path sound = writeSound();
  clickTab("Set-up");
  EXPECT_EQ(choicesOf("x"), "Example Values File Random Sound Size");
  pick("source", "Sound", editor("x"));
  type("media-path", "click.au", editor("x"));
  waitForFile(sound);
  EXPECT_THAT(tensors()[0].toValues(), ElementsAre(0.5, -0.5, 0.25, 0));

  drop(media("audio/chirp.wav"));
  EXPECT_THAT(awaitedError("x"), HasSubstr("at most 4"));
  EXPECT_EQ(inputs()[0].path, sound);
}

TEST_F(MediaInputs, ADropGoesToTheInputUnderThePointerAndLaterOnesFollow) {
  open("shared-names.pt2");
  clickTab("Set-up");
  const Path sound = writeSound();
  QMimeData data;
  data.setUrls({QUrl::fromLocalFile(QString::fromStdString(sound.string()))});
  const QPoint place = editor("gain")->mapTo(window.get(), QPoint(5, 5));
  QDragEnterEvent enter(place, Qt::CopyAction, &data, Qt::LeftButton, {});
  QApplication::sendEvent(window.get(), &enter);
  QDropEvent release(place, Qt::CopyAction, &data, Qt::LeftButton, {});
  QApplication::sendEvent(window.get(), &release);
  waitForFile(sound);
  EXPECT_EQ(inputs()[0].name, "gain");

  std::filesystem::copy_file(sound, pathOf("other.au"));
  drop(pathOf("other.au"));
  waitForFile(pathOf("other.au"));
  EXPECT_EQ(inputs().size(), 1);
}

TEST_F(MediaInputs, ADropThatNoInputTakesIsExplained) {
  drop(media("image/files/rgb.png"));
  EXPECT_THAT(textOf("file-banner"), HasSubstr("No input takes an image"));

  open("cnn.pt2");
  drop(media("audio/chirp.wav"));
  EXPECT_THAT(textOf("file-banner"), HasSubstr("No input takes a sound"));
  EXPECT_TRUE(inputs().empty());

  drop(media("image/files/rgb.png"));
  EXPECT_EQ(textOf("file-banner"), "");
}

TEST(InputSources, FollowTheDtypeAndShape) {
  const auto mediaFor = [](DType dtype, const std::vector<int64_t>& sizes) {
    std::vector<Dimension> shape(sizes.size());
    for (size_t axis = 0; axis < sizes.size(); ++axis) shape[axis].size = sizes[axis];
    const Value input{.name = "x", .dtype = dtype, .shape = shape};
    std::vector<Source> sources = sourcesFor(&input);
    std::erase(sources, Source::Default);
    return std::vector(sources.begin() + std::ssize(sourcesFor(nullptr)), sources.end());
  };
  EXPECT_THAT(mediaFor(DType::UInt8, {1, 224, 224, 3}), ElementsAre(Source::Image));
  EXPECT_THAT(mediaFor(DType::Float16, {-1, -1, -1, -1}), ElementsAre(Source::Image));
  EXPECT_THAT(mediaFor(DType::Float32, {-1, 80, 3000}), ElementsAre(Source::Audio));
  EXPECT_THAT(mediaFor(DType::Float32, {1, 64, 8, 8}), ElementsAre());
  EXPECT_THAT(mediaFor(DType::Int64, {}), ElementsAre());
  EXPECT_THAT(mediaFor(DType::Bool, {1, 8}), ElementsAre());
}

}  // namespace
}  // namespace hookscope::ui
