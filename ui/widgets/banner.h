#pragma once

#include <QWidget>
#include <functional>

#include "ui/theme/format.h"

class QPushButton;

namespace hookscope::ui {

/// A message that stays in view without stopping the user, with at most one thing to do about it.
class Banner : public QWidget {
  Q_OBJECT

 public:
  explicit Banner(const QString& name);

  /// `detail` is set in the code font, since an error may point at a column.
  void say(Tone tone, const QString& title, const QString& detail = {});
  /// Until the next message.
  void offer(const QString& text, std::function<void()> action);
  QString text() const;

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  Tone tone_ = Tone::Danger;
  QLabel* title_;
  QLabel* detail_;
  QPushButton* button_;
  std::function<void()> action_;
};

}  // namespace hookscope::ui
