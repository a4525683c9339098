#pragma once

#include <QWidget>
#include <functional>

#include "core/base/files.h"

class QToolButton;

namespace hookscope::ui {

class CsvWriter;

/// A widget that shows data, and saves as PNG, SVG or CSV: by the button in its corner, its context menu, or Ctrl+E.
class Plot : public QWidget {
  Q_OBJECT

 public:
  /// Writes every value, not only those that are drawn. It runs off the UI thread, so it owns what it reads.
  using Table = std::function<void(CsvWriter&)>;
  /// The side of the square at the top right that the button takes.
  static constexpr int kButtonSize = 18;

  explicit Plot(QWidget* parent = nullptr);

  /// Heads a saved picture and names the file. The default is the accessible name.
  void setTitle(const QString& title) { title_ = title; }
  /// In the background, in the format that the extension names.
  void save(const Path& file);
  /// Opens the menu of formats, if there is anything to save.
  void offerFormats(const QPoint& globalPosition);

 protected:
  /// Draws into rect(), on screen and into files.
  virtual void paintPlot(QPainter& painter) = 0;
  /// Draws what the window shows beside the plot, such as a legend, into a line of a saved picture.
  virtual void paintKey(QPainter& /*painter*/, const QRectF& /*line*/) {}
  virtual Table table() const = 0;
  /// Without data there is nothing to save.
  void setHasData(bool hasData);

  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void contextMenuEvent(QContextMenuEvent* event) override;

 private:
  QString title() const { return title_.isEmpty() ? accessibleName() : title_; }
  void paintPicture(QPaintDevice& device);

  QString title_;
  QToolButton* button_;
};

}  // namespace hookscope::ui
