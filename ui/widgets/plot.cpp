#include "ui/widgets/plot.h"

#include <QBuffer>
#include <QContextMenuEvent>
#include <QMenu>
#include <QPainter>
#include <QSvgGenerator>
#include <QToolButton>

#include "ui/theme/theme.h"
#include "ui/widgets/form.h"
#include "ui/widgets/saving.h"

namespace hookscope::ui {
namespace {

constexpr int kLineHeight = 20;
constexpr int kHeadingHeight = 2 * kLineHeight;
/// Sharp enough for a slide or a paper.
constexpr int kPngScale = 2;

bool isSaveKey(const QEvent& event) {
  if (event.type() != QEvent::KeyPress && event.type() != QEvent::ShortcutOverride) return false;
  return static_cast<const QKeyEvent&>(event).keyCombination() == (Qt::CTRL | Qt::Key_E);
}

void writePng(const QImage& image, const Path& file) {
  QBuffer buffer;
  if (!image.save(&buffer, "PNG")) throw error("the picture could not be encoded").inFile(file.string());
  writeFileAtomically(file, buffer.data().toStdString());
}

}  // namespace

Plot::Plot(QWidget* parent)
    : QWidget(parent), button_(iconButton(Symbol::Save, "savePlot", "Save this plot as PNG, SVG or CSV (Ctrl+E)")) {
  button_->setParent(this);
  button_->setFixedSize(kButtonSize, kButtonSize);
  button_->setIconSize({kButtonSize - 5, kButtonSize - 5});
  button_->setFocusPolicy(Qt::TabFocus);
  button_->hide();
  connect(button_, &QToolButton::clicked, this,
          [this] { offerFormats(button_->mapToGlobal(button_->rect().bottomLeft())); });
  setFocusPolicy(Qt::StrongFocus);
  setMouseTracking(true);
  setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
}

void Plot::setHasData(bool hasData) {
  button_->setVisible(hasData);
  update();
}

bool Plot::event(QEvent* event) {
  if (event->type() == QEvent::Resize) button_->move(width() - kButtonSize, 0);
  if (!isSaveKey(*event) || button_->isHidden()) return QWidget::event(event);
  if (event->type() == QEvent::KeyPress) button_->click();
  event->accept();
  return true;
}

void Plot::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  paintPlot(painter);
}

void Plot::contextMenuEvent(QContextMenuEvent* event) {
  if (button_->isHidden()) return event->ignore();
  offerFormats(event->globalPos());
}

void Plot::offerFormats(const QPoint& globalPosition) {
  if (button_->isHidden()) return;
  auto* menu = new QMenu(this);
  menu->setAttribute(Qt::WA_DeleteOnClose);
  for (const QString suffix : {"png", "svg", "csv"}) {
    QAction* action = menu->addAction(QString("Save as &%1…").arg(suffix.toUpper()), this, [this, suffix] {
      if (const Path file = askWhereToSave(*this, title(), suffix); !file.empty()) save(file);
    });
    action->setObjectName("save-" + suffix);
  }
  menu->popup(globalPosition);
}

void Plot::paintPicture(QPaintDevice& device) {
  QPainter painter(&device);
  painter.fillRect(0, 0, width(), height() + kHeadingHeight, colours().base);
  painter.save();
  painter.translate(0, kHeadingHeight);
  paintPlot(painter);
  painter.restore();
  painter.fillRect(0, 0, width(), kHeadingHeight, colours().base);
  const QRect line(8, 2, width() - 16, kLineHeight);
  painter.setFont(strongFont());
  painter.setPen(colours().text);
  painter.drawText(line, Qt::AlignVCenter | Qt::TextSingleLine,
                   painter.fontMetrics().elidedText(title(), Qt::ElideMiddle, line.width()));
  paintKey(painter, line.translated(0, kLineHeight - 2));
}

void Plot::save(const Path& file) {
  const QSize size(width(), height() + kHeadingHeight);
  const std::string format = extensionOf(file);
  if (format == ".csv") {
    saveInBackground(*this, file, [file, write = table()] {
      CsvWriter csv(file);
      write(csv);
      csv.commit();
    });
  } else if (format == ".svg") {
    QBuffer buffer;
    QSvgGenerator svg;
    svg.setOutputDevice(&buffer);
    svg.setSize(size);
    svg.setViewBox(QRect({}, size));
    svg.setResolution(logicalDpiY());
    paintPicture(svg);
    saveInBackground(*this, file, [file, text = buffer.data().toStdString()] { writeFileAtomically(file, text); });
  } else {
    QImage image(size * kPngScale, QImage::Format_RGB32);
    image.setDevicePixelRatio(kPngScale);
    paintPicture(image);
    saveInBackground(*this, file, [file, image] { writePng(image, file); });
  }
}

}  // namespace hookscope::ui
