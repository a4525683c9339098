#include "ui/panels/views/saliency_pane.h"

#include <QComboBox>
#include <QHideEvent>
#include <QScrollArea>
#include <QStackedWidget>
#include <QToolButton>
#include <algorithm>
#include <cmath>

#include "core/analysis/views/labels.h"
#include "core/ops/layout.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"
#include "ui/widgets/heat_map.h"
#include "ui/widgets/token_strip.h"

namespace hookscope::ui {
namespace {

constexpr int kProgressMilliseconds = 200;

/// In grey, from the values that the model read, so that it lines up whatever resized or edited them.
QImage pictureOf(const Tensor& input, int64_t row) {
  const Tensor colours = views::featureMaps(input, row < input.size(0) ? row : 0, views::hasColoursLast(input.shape()));
  const Statistics range = statisticsOf(colours);
  const std::vector<double> values = colours.toValues();
  QImage picture(static_cast<int>(colours.size(2)), static_cast<int>(colours.size(1)), QImage::Format_RGB32);
  const int64_t pixels = colours.size(1) * colours.size(2);
  for (int pixel = 0; pixel < pixels; ++pixel) {
    double sum = 0;
    for (int64_t channel = 0; channel < colours.size(0); ++channel) sum += values[channel * pixels + pixel];
    const double share = (sum / static_cast<double>(colours.size(0)) - range.min) / (range.max - range.min);
    const int grey = std::isfinite(share) ? static_cast<int>(share * 255) : 0;
    picture.setPixel(pixel % picture.width(), pixel / picture.width(), qRgb(grey, grey, grey));
  }
  return picture;
}

}  // namespace

SaliencyPane::SaliencyPane(ViewContext& context)
    : DataView(context),
      sources_(addChoice("saliency-input", "Over which input")),
      measures_(new Segments({"Gradient size", "Gradient × input"})),
      smooth_(barButton("Smooth", "Average over neighbouring pixels", "smooth")),
      forms_(new QStackedWidget),
      tokens_(new TokenStrip),
      map_(new HeatMap),
      running_([this](const QString& why) {
        stop();
        showFailure(why);
      }) {
  addControl(measures_);
  addControl(smooth_);
  smooth_->setCheckable(true);
  smooth_->setChecked(true);
  smooth_->hide();
  tokens_->setObjectName("saliency-tokens");
  map_->setObjectName("saliency-map");
  forms_->addWidget(scrolled(tokens_));
  forms_->addWidget(map_);
  setBody(forms_);
  connect(measures_, &Segments::chosen, this, &SaliencyPane::display);
  connect(smooth_, &QToolButton::clicked, this, &SaliencyPane::display);
  connect(&progressTimer_, &QTimer::timeout, this, &SaliencyPane::showProgress);
  connect(&context.workspace.view(), &ViewState::traceReset, this, [this] {
    stop();
    wanted_ = {};
    advise("The model is running…");
  });
}

SaliencyPane::~SaliencyPane() { stop(); }

void SaliencyPane::stop() {
  if (control_) std::exchange(control_, nullptr)->cancel();
  running_.cancel();
  progressTimer_.stop();
  asked_ = {};
  answer_.reset();
}

void SaliencyPane::hideEvent(QHideEvent* event) {
  // A window that is only minimised keeps working.
  if (!answer_ && !event->spontaneous()) stop();
}

void SaliencyPane::explain(const views::Target& target, const TensorRecord& output, const QString& label) {
  wanted_ = {output.values, target};
  outputShape_ = output.shape;
  label_ = label;
  refresh();
}

void SaliencyPane::refresh() {
  if (!wanted_.output || context().workspace.runs().state() != RunController::State::Idle) return adviseRunning();
  const std::vector<views::Source>& sources = context().structure().sources;
  if (sources.empty())
    return advise("No input has a gradient: none is floating-point or is looked up in an embedding.");
  QStringList names;
  for (const views::Source& source : sources)
    names << toQt(context().workspace.model()->graph.values[source.input].name);
  offer(*sources_, names);
  wanted_.source = sources_->currentIndex();
  if (wanted_ != asked_) return start();
  display();
}

void SaliencyPane::start() {
  stop();
  asked_ = wanted_;
  control_ = std::make_shared<RunControl>();
  progress_ = std::make_shared<std::atomic<double>>(0);
  const views::SaliencyRequest request{context().structure().sources[asked_.source], asked_.target, outputShape_,
                                       control_, [progress = progress_](double share) { *progress = share; }};
  running_.start([this, request, model = context().workspace.view().model(), kept = context().inputOf(asked_.source),
                  session = *context().workspace.runs().lastSession()] {
    Answer answer{.exact = views::saliencyOf(model, session, request)};
    const Tensor input = loaded(kept);
    const int64_t row = request.target.row;
    if (request.source.isTokens()) {
      const int64_t count = answer.exact.magnitude.count();
      answer.tokens = visibleLabels(views::positionLabels(model->path, request.source, input, row, count));
    } else if (input.defined() && views::isPicture(input.shape())) {
      answer.picture = pictureOf(input, row);
      answer.smooth = {views::smoothed(answer.exact.magnitude), views::smoothed(answer.exact.timesInput)};
    }
    return [this, answer] {
      progressTimer_.stop();
      answer_ = answer;
      display();
    };
  });
  progressTimer_.start(kProgressMilliseconds);
}

void SaliencyPane::showProgress() {
  const QString text =
      QString("Running forward and backward for “%1”… %2%").arg(label_, QString::number(*progress_ * 100, 'f', 0));
  advise(text, "Cancel", [this] {
    stop();
    advise("Cancelled.", "Try again", [this] { refresh(); });
  });
}

void SaliencyPane::display() {
  if (!answer_) return;
  const bool isPicture = !answer_->picture.isNull();
  const bool isSmooth = isPicture && smooth_->isChecked();
  const views::Saliency& saliency = isSmooth ? answer_->smooth : answer_->exact;
  const bool isSize = measures_->current() == 0;
  const Tensor& values = isSize ? saliency.magnitude : saliency.timesInput;
  const QString title =
      QString("%1 of “%2” over %3%4")
          .arg(isSize ? "Gradient" : "Gradient × input", label_, sources_->currentText(), isSmooth ? ", smoothed" : "");
  present(title);
  smooth_->setVisible(isPicture);
  forms_->setCurrentIndex(values.rank() == 1 ? 0 : 1);
  if (values.rank() == 1) {
    tokens_->setTitle(title);
    tokens_->setTokens(answer_->tokens, values.toValues());
  } else {
    map_->setTitle(title);
    map_->setSlice({values, {TensorSlice::kFree, TensorSlice::kFree}},
                   {.hasSquareCells = isPicture, .picture = answer_->picture});
  }
}

}  // namespace hookscope::ui
