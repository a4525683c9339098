#include "ui/widgets/token_strip.h"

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

constexpr int kMargin = 6;
constexpr int kGap = 3;
constexpr int kTokenHeight = 22;
constexpr int kNumberHeight = 15;
constexpr QRgb kAboveZero = 0xf0902c;
constexpr QRgb kBelowZero = 0x3f94d8;

QString numberText(double value) { return formatNumber(value, 2); }

}  // namespace

TokenStrip::TokenStrip() {
  setAccessibleName("Saliency by token");
  QSizePolicy policy = sizePolicy();
  policy.setHeightForWidth(true);
  setSizePolicy(policy);
}

void TokenStrip::setTokens(QStringList tokens, std::vector<double> values) {
  tokens_ = std::move(tokens);
  values_ = std::move(values);
  tokens_.resize(std::ssize(values_));
  updateGeometry();
  setHasData(!values_.empty());
}

std::vector<QRect> TokenStrip::boxes(int width) const {
  const QFontMetrics small(smallFont());
  std::vector<QRect> result;
  result.reserve(values_.size());
  QPoint next(kMargin, kMargin);
  for (int i = 0; i < tokens_.size(); ++i) {
    const int needed =
        std::max(fontMetrics().horizontalAdvance(tokens_[i]) + 10, small.horizontalAdvance(numberText(values_[i])) + 4);
    if (next.x() > kMargin && next.x() + needed > width - kButtonSize) {
      next = {kMargin, next.y() + kTokenHeight + kNumberHeight + kGap};
    }
    result.emplace_back(next, QSize(needed, kTokenHeight));
    next.rx() += needed + kGap;
  }
  return result;
}

int TokenStrip::heightForWidth(int width) const {
  return values_.empty() ? 0 : boxes(width).back().bottom() + kNumberHeight + kMargin;
}

void TokenStrip::paintPlot(QPainter& painter) {
  double reach = 0;
  for (const double value : values_) reach = std::max(reach, std::isfinite(value) ? std::abs(value) : 0);
  const std::vector<QRect> all = boxes(width());
  for (int i = 0; i < tokens_.size(); ++i) {
    const double value = values_[i];
    const bool isFinite = std::isfinite(value);
    const double share = isFinite && reach > 0 ? std::abs(value) / reach : 0;
    const double strongest = colours().isDark ? 0.7 : 0.9;
    painter.fillRect(all[i], blend(colours().grid, value < 0 ? kBelowZero : kAboveZero, share * strongest));
    painter.setFont(font());
    painter.setPen(colours().text);
    painter.drawText(all[i], Qt::AlignCenter | Qt::TextSingleLine, tokens_[i]);
    painter.setFont(smallFont());
    painter.setPen(isFinite ? colours().muted : colours().danger);
    painter.drawText(QRect(all[i].bottomLeft(), QSize(all[i].width(), kNumberHeight)), Qt::AlignCenter,
                     numberText(value));
  }
}

Plot::Table TokenStrip::table() const {
  return [tokens = tokens_, values = values_](CsvWriter& csv) {
    csv.row({"position", "token", "value"});
    for (int i = 0; i < tokens.size(); ++i) csv.number(QString::number(i)).text(tokens[i]).number(values[i]).endRow();
  };
}

void TokenStrip::mouseMoveEvent(QMouseEvent* event) {
  const std::vector<QRect> all = boxes(width());
  const auto i = std::ranges::find_if(all, [&](const QRect& box) { return box.contains(event->pos()); }) - all.begin();
  const QString text =
      i < tokens_.size()
          ? QString("%1\nposition %2: %3").arg(tokens_[i], QString::number(i), formatNumber(values_[i], 6))
          : QString();
  QToolTip::showText(event->globalPosition().toPoint(), plainTooltip(text), this);
}

}  // namespace hookscope::ui
