#include "ui/panels/views/output_view.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>
#include <QSpinBox>
#include <QToolTip>
#include <algorithm>

#include "core/analysis/views/labels.h"
#include "ui/panels/views/saliency_pane.h"
#include "ui/theme/format.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/score_bars.h"

namespace hookscope::ui {
namespace {

bool spansVocabulary(const views::Structure& structure, const Shape& shape) {
  return std::ranges::count(structure.sources, views::ScoreLayout(shape).choices, &views::Source::vocabulary) > 0;
}

/// Those of the source that came in last, if several have this many: a decoder's, and not its encoder's.
std::vector<std::string> tokensAt(const Path& model, const views::Structure& structure, const std::vector<Kept>& inputs,
                                  int64_t row, int64_t count) {
  for (size_t i = inputs.size(); i-- > 0;) {
    if (structure.sources[i].isTokens()) {
      return views::positionLabels(model, structure.sources[i], loaded(inputs[i]), row, count);
    }
  }
  return {};
}

/// By its exact label, else by its index, else the highest whose label holds the text.
std::optional<int64_t> choiceCalled(const ScoreBars::Ranking& ranking, const QString& text) {
  const auto highestWhere = [&](const auto& matches) -> std::optional<int64_t> {
    const auto found = std::ranges::find_if(ranking.scores, matches, &views::Score::choice);
    return found == ranking.scores.end() ? std::nullopt : std::optional(found->choice);
  };
  const auto labelOf = [&](int64_t choice) { return ranking.labels.value(choice).trimmed(); };
  if (const auto exact = highestWhere([&](int64_t choice) { return labelOf(choice) == text; })) return exact;
  bool isIndex = false;
  const int64_t index = text.mid(text.startsWith('#') ? 1 : 0).toLongLong(&isIndex);
  return highestWhere(
      [&](int64_t choice) { return isIndex ? choice == index : labelOf(choice).contains(text, Qt::CaseInsensitive); });
}

}  // namespace

OutputView::OutputView(ViewContext& context)
    : DataView(context),
      outputs_(addChoice("output", "Which of the model's outputs")),
      row_(addIndex("row")),
      position_(addIndex("position", false)),
      search_(searchField("Class, token or #index", "choice")),
      bars_(new ScoreBars),
      saliency_(new SaliencyPane(context)) {
  search_->setMaximumWidth(180);
  addControl(search_);
  auto* body = new QWidget;
  auto* row = new QHBoxLayout(body);
  row->setContentsMargins(0, 0, 4, 0);
  row->addWidget(bars_, 42);
  row->addWidget(saliency_, 58);
  setBody(body);
  connect(bars_, &ScoreBars::chosen, this, &OutputView::choose);
  connect(search_, &QLineEdit::returnPressed, this, &OutputView::chooseTyped);
  connect(position_, &QSpinBox::valueChanged, this, [this](int position) {
    chosenPosition_ = position;
    refresh();
  });
  connect(&context.workspace.view(), &ViewState::modelChanged, this, &OutputView::forgetChoice);
}

void OutputView::forgetChoice() {
  chosen_.reset();
  chosenPosition_.reset();
  output_ = {};
}

std::optional<int> OutputView::scoresOutput(ViewContext& context) {
  const ResultEvent* result = context.trace().result();
  for (int i = 0; result && i < std::ssize(result->outputs); ++i) {
    const TensorRecord& output = result->outputs[i];
    if (!isFloat(output.dtype) || output.statistics.count < 2) continue;
    const size_t rank = output.shape.size();
    // After hidden states, a second output with two axes is their summary.
    if (rank == 2 || (rank == 3 && spansVocabulary(context.structure(), output.shape))) return i;
    if (rank >= 3) break;
  }
  return {};
}

void OutputView::refresh() {
  const ResultEvent* result = context().trace().result();
  if (!result) return adviseRunning();
  if (result->outputs.empty()) return advise("The model gives out no tensor.");
  QStringList names;
  for (size_t i = 0; i < result->outputs.size(); ++i) names << QString("outputs[%1]").arg(i);
  offer(*outputs_, names, scoresOutput(context()).value_or(0));
  const TensorRecord& output = result->outputs[outputs_->currentIndex()];
  if (output.shape != output_.shape) {
    chosenPosition_.reset();
    if (views::ScoreLayout(output.shape).choices != views::ScoreLayout(output_.shape).choices) chosen_.reset();
  }
  rank(output);
}

void OutputView::rank(const TensorRecord& output) {
  const views::ScoreLayout layout(output.shape);
  offer(*row_, layout.rows);
  offer(*position_, layout.positions);
  std::vector<Kept> inputs;
  inputs.reserve(context().structure().sources.size());
  for (int source = 0; source < std::ssize(context().structure().sources); ++source) {
    inputs.push_back(context().inputOf(source));
  }
  const bool isScores = scoresOutput(context()) == outputs_->currentIndex();
  load([this, output, layout, inputs, isScores, structure = context().structure(),
        model = context().workspace.model()->path, target = views::Target{outputs_->currentIndex(), row_->value()},
        position = chosenPosition_]() mutable {
    const auto tokens = tokensAt(model, structure, inputs, target.row, layout.positions);
    target.position = position.value_or(tokens.empty() ? 0 : views::tellingPosition(tokens));
    auto ranking = std::make_shared<ScoreBars::Ranking>();
    if (output.statistics.count > 0) ranking->scores = views::rankedScores(output.values->load(), target);
    ranking->labels = visibleLabels(views::choiceLabels(model, structure, layout.choices));
    ranking->dtype = output.dtype;
    ranking->hasProbabilities = isFloat(output.dtype) && layout.choices > 1 &&
                                (!ranking->labels.empty() || spansVocabulary(structure, output.shape) || isScores);
    return [this, output, target, ranking, token = visibleLabels(tokens).value(target.position)] {
      shown_ = target;
      output_ = output;
      const QSignalBlocker quiet(position_);
      position_->setValue(static_cast<int>(target.position));
      const QString name = QString("outputs[%1]").arg(target.output) + (token.isEmpty() ? "" : " at “" + token + "”");
      present(name + ", of " + formatShape(output.shape) + ". Click a row to see what in the input it depends on.");
      bars_->setTitle("Top of " + name);
      bars_->setRanking(ranking);
      explain();
    };
  });
}

void OutputView::explain() {
  const ScoreBars::Ranking& ranking = bars_->ranking();
  const bool isExplained = explains_ && !ranking.scores.empty();
  saliency_->setVisible(isExplained);
  if (!isExplained) return bars_->setCurrent(chosen_);
  shown_.choice = chosen_.value_or(ranking.scores.front().choice);
  bars_->setCurrent(shown_.choice);
  saliency_->explain(shown_, output_, ranking.labelOf(shown_.choice));
}

void OutputView::choose(int64_t choice) {
  chosen_ = choice;
  if (explains_) return explain();
  emit explanationWanted();
}

void OutputView::chooseTyped() {
  const QString text = search_->text().trimmed();
  const std::optional<int64_t> choice = text.isEmpty() ? std::nullopt : choiceCalled(bars_->ranking(), text);
  if (!text.isEmpty() && !choice) {
    return QToolTip::showText(search_->mapToGlobal(search_->rect().bottomLeft()), "No label or index matches.",
                              search_);
  }
  chosen_ = choice;
  explain();
}

}  // namespace hookscope::ui
