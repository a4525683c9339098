#pragma once

#include <vector>

#include "ui/widgets/plot.h"

namespace hookscope::ui {

/// A text whose tokens are shaded by a number each: orange above zero and blue below.
class TokenStrip : public Plot {
  Q_OBJECT

 public:
  TokenStrip();
  void setTokens(QStringList tokens, std::vector<double> values);
  const QStringList& tokens() const { return tokens_; }
  const std::vector<double>& values() const { return values_; }
  int heightForWidth(int width) const override;

 protected:
  void paintPlot(QPainter& painter) override;
  Table table() const override;
  void mouseMoveEvent(QMouseEvent* event) override;

 private:
  std::vector<QRect> boxes(int width) const;

  QStringList tokens_;
  std::vector<double> values_;
};

}  // namespace hookscope::ui
