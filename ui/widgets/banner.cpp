#include "ui/widgets/banner.h"

#include <QLabel>
#include <QPainter>
#include <QPushButton>
#include <QToolButton>
#include <QVBoxLayout>
#include <array>

#include "ui/theme/theme.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

/// A broken file can be one endless line, which must not fill the window.
QString shortened(const QString& text) {
  constexpr int kMostLines = 8;
  constexpr int kLongestLine = 500;
  QStringList lines = text.split('\n').mid(0, kMostLines);
  for (QString& line : lines) {
    if (line.size() > kLongestLine) line = line.left(kLongestLine) + "…";
  }
  return lines.join('\n');
}

}  // namespace

Banner::Banner(const QString& name) : title_(wrappedLabel()), detail_(wrappedLabel()), button_(new QPushButton) {
  setObjectName(name);
  button_->setObjectName(name + "-action");
  title_->setFont(strongFont());
  detail_->setFont(codeFont());
  QToolButton* close = iconButton(Symbol::Remove, name + "-close", tr("Dismiss"));

  auto* texts = new QVBoxLayout;
  texts->setSpacing(3);
  texts->addWidget(title_);
  texts->addWidget(detail_);
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins(13, 6, 6, 7);
  row->setSpacing(6);
  row->addLayout(texts, 1);
  row->addWidget(button_, 0, Qt::AlignTop);
  row->addWidget(close, 0, Qt::AlignTop);
  hide();

  connect(close, &QToolButton::clicked, this, &QWidget::hide);
  connect(button_, &QPushButton::clicked, this, [this] {
    const std::function<void()> action = action_;  // It may replace itself.
    action();
  });
}

void Banner::say(Tone tone, const QString& title, const QString& detail) {
  tone_ = tone;
  title_->setText(title);
  showText(*detail_, shortened(detail));
  button_->hide();
  show();
  update();
}

void Banner::offer(const QString& text, std::function<void()> action) {
  action_ = std::move(action);
  button_->setText(text);
  button_->show();
}

QString Banner::text() const { return title_->text() + "\n" + detail_->text(); }

void Banner::paintEvent(QPaintEvent* /*event*/) {
  const Colours& theme = colours();
  const QColor colour =
      std::array{theme.accent, theme.muted, theme.danger, theme.warning, theme.success}[static_cast<size_t>(tone_)];
  QPainter painter(this);
  painter.fillRect(rect(), blend(colours().base, colour, 0.1));
  painter.fillRect(0, height() - 1, width(), 1, colours().line);
  painter.fillRect(0, 0, 3, height(), colour);
}

}  // namespace hookscope::ui
