#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/analysis/views/arrangement.h"
#include "ui/widgets/plot.h"

namespace hookscope::ui {

/// An output's choices from the highest down, as many as fit. The wheel and the arrow keys reach the rest.
class ScoreBars : public Plot {
  Q_OBJECT

 public:
  struct Ranking {
    std::vector<views::Score> scores;
    QStringList labels;  ///< By choice, or none.
    DType dtype = DType::Float32;
    bool hasProbabilities = true;

    QString labelOf(int64_t choice) const { return labels.value(choice, QString("#%1").arg(choice)); }
  };

  ScoreBars();
  void setRanking(std::shared_ptr<const Ranking> ranking);
  const Ranking& ranking() const { return *ranking_; }
  /// Marks it, and scrolls it into view.
  void setCurrent(std::optional<int64_t> choice);
  QRect boxOf(int64_t rank) const;

 signals:
  void chosen(int64_t choice);

 protected:
  void paintPlot(QPainter& painter) override;
  Table table() const override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;

 private:
  int64_t count() const { return std::ssize(ranking_->scores); }
  int64_t rowsInView() const;
  const views::Score* scoreAt(const QPoint& point) const;
  void scrollTo(int64_t first);
  void paintRow(QPainter& painter, int64_t rank) const;

  std::shared_ptr<const Ranking> ranking_ = std::make_shared<const Ranking>();
  int64_t first_ = 0;
  int64_t current_ = -1;  ///< A rank.
};

}  // namespace hookscope::ui
