#include "ui/widgets/score_bars.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>
#include <algorithm>
#include <cmath>

#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/saving.h"

namespace hookscope::ui {
namespace {

constexpr int kRowHeight = 22;
constexpr int kNumberWidth = 52;
constexpr int kIndexWidth = 44;
constexpr int kLeftText = Qt::AlignVCenter | Qt::TextSingleLine;
constexpr int kRightText = kLeftText | Qt::AlignRight;

QString percent(double share) {
  if (std::isnan(share)) return "NaN";
  return share > 0 && share < 5e-4 ? "<0.1%" : QString::number(share * 100, 'f', 1) + '%';
}

}  // namespace

ScoreBars::ScoreBars() {
  setAccessibleName("Top outputs");
  setMinimumSize(200, 80);
}

void ScoreBars::setRanking(std::shared_ptr<const Ranking> ranking) {
  ranking_ = std::move(ranking);
  first_ = 0;
  current_ = -1;
  setHasData(count() > 0);
}

int64_t ScoreBars::rowsInView() const { return std::max(1, (height() - kButtonSize) / kRowHeight); }

void ScoreBars::scrollTo(int64_t first) {
  first_ = std::clamp<int64_t>(first, 0, std::max<int64_t>(0, count() - rowsInView()));
  update();
}

void ScoreBars::setCurrent(std::optional<int64_t> choice) {
  const auto found = std::ranges::find(ranking_->scores, choice.value_or(-1), &views::Score::choice);
  current_ = found == ranking_->scores.end() ? -1 : found - ranking_->scores.begin();
  scrollTo(current_ < 0 ? first_ : std::clamp(first_, current_ + 1 - rowsInView(), current_));
}

QRect ScoreBars::boxOf(int64_t rank) const {
  return {8, kButtonSize + static_cast<int>(rank - first_) * kRowHeight, width() - 10 - kButtonSize, kRowHeight};
}

void ScoreBars::paintRow(QPainter& painter, int64_t rank) const {
  const views::Score& score = ranking_->scores[rank];
  const QRect row = boxOf(rank).adjusted(0, 1, 0, -1);
  const QRect bar = row.adjusted(0, 0, -(ranking_->hasProbabilities ? 2 : 1) * kNumberWidth, 0);
  const double top = ranking_->scores.front().value;
  const double share = ranking_->hasProbabilities ? score.probability : (top > 0 ? score.value / top : 0);
  painter.fillRect(bar, colours().grid);
  if (share > 0) {
    painter.fillRect(QRectF(bar.topLeft(), QSizeF(bar.width() * share, bar.height())),
                     withAlpha(colours().accent, 0.4));
  }
  const bool hasIndex = !ranking_->labels.empty() && bar.width() > 5 * kIndexWidth;
  const QRect label = bar.adjusted(6, 0, hasIndex ? -kIndexWidth - 4 : -2, 0);
  painter.setPen(std::isfinite(score.value) ? colours().text : colours().danger);
  painter.drawText(label, kLeftText,
                   painter.fontMetrics().elidedText(ranking_->labelOf(score.choice), Qt::ElideRight, label.width()));
  if (ranking_->hasProbabilities) {
    painter.drawText(row.adjusted(0, 0, -kNumberWidth, 0), kRightText, percent(score.probability));
  }
  painter.setPen(colours().muted);
  painter.drawText(row.adjusted(0, 0, -2, 0), kRightText, formatNumber(score.value, 3));
  if (hasIndex) painter.drawText(bar.adjusted(0, 0, -4, 0), kRightText, QString("#%1").arg(score.choice));
  if (rank != current_) return;
  painter.setPen(QPen(colours().accent, 2));
  painter.drawRect(row);
}

void ScoreBars::paintPlot(QPainter& painter) {
  if (count() == 0) return;
  const int64_t end = std::min(count(), first_ + rowsInView());
  const QRect heading(8, 0, boxOf(0).width() - 2, kButtonSize);
  painter.setFont(smallFont());
  painter.setPen(colours().muted);
  const QString ranks = first_ == 0 ? QString("top %1").arg(end) : QString("ranks %1–%2").arg(first_ + 1).arg(end);
  painter.drawText(heading, kLeftText, ranks + " of " + formatCount(count()));
  painter.drawText(heading, kRightText, "value");
  if (ranking_->hasProbabilities)
    painter.drawText(heading.adjusted(0, 0, 2 - kNumberWidth, 0), kRightText, "probability");
  painter.setFont(font());
  for (int64_t rank = first_; rank < end; ++rank) paintRow(painter, rank);
}

Plot::Table ScoreBars::table() const {
  return [ranking = ranking_](CsvWriter& csv) {
    csv.row({"rank", "index", "label", "value", "probability"});
    int64_t rank = 0;
    for (const views::Score& score : ranking->scores) {
      csv.number(QString::number(++rank)).number(QString::number(score.choice));
      csv.text(ranking->labels.value(score.choice)).number(score.value, ranking->dtype);
      (ranking->hasProbabilities ? csv.number(score.probability, DType::Float32) : csv.text({})).endRow();
    }
  };
}

const views::Score* ScoreBars::scoreAt(const QPoint& point) const {
  const int64_t rank = first_ + (point.y() - kButtonSize) / kRowHeight;
  const bool isShown = point.y() >= kButtonSize && rank < std::min(count(), first_ + rowsInView());
  return isShown ? &ranking_->scores[rank] : nullptr;
}

void ScoreBars::mouseReleaseEvent(QMouseEvent* event) {
  const views::Score* score = scoreAt(event->position().toPoint());
  if (score && event->button() == Qt::LeftButton) emit chosen(score->choice);
}

void ScoreBars::mouseMoveEvent(QMouseEvent* event) {
  QString text;
  if (const views::Score* score = scoreAt(event->position().toPoint())) {
    text = QString("%1\nindex %2, value %3\nClick to see what in the input it depends on.")
               .arg(ranking_->labelOf(score->choice), QString::number(score->choice),
                    formatExact(score->value, ranking_->dtype));
  }
  QToolTip::showText(event->globalPosition().toPoint(), plainTooltip(text), this);
}

void ScoreBars::keyPressEvent(QKeyEvent* event) {
  const QHash<int, int64_t> steps{{Qt::Key_Up, -1},
                                  {Qt::Key_Down, 1},
                                  {Qt::Key_PageUp, -rowsInView()},
                                  {Qt::Key_PageDown, rowsInView()},
                                  {Qt::Key_Home, -count()}};
  const auto choiceAt = [this](int64_t rank) {
    return ranking_->scores[std::clamp<int64_t>(rank, 0, count() - 1)].choice;
  };
  if (count() > 0 && steps.contains(event->key())) {
    setCurrent(choiceAt(current_ + steps[event->key()]));
  } else if (count() > 0 && QList<int>{Qt::Key_Return, Qt::Key_Enter, Qt::Key_Space}.contains(event->key())) {
    emit chosen(choiceAt(current_));
  } else {
    Plot::keyPressEvent(event);
  }
}

void ScoreBars::wheelEvent(QWheelEvent* event) { scrollTo(first_ - event->angleDelta().y() / 40); }

}  // namespace hookscope::ui
