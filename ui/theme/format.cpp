#include "ui/theme/format.h"

#include <QLabel>
#include <QLocale>
#include <QStyle>
#include <QVariant>
#include <array>
#include <charconv>
#include <cmath>

namespace hookscope::ui {

QString toQt(std::string_view text) { return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size())); }

QString formatNumber(double value, int digits) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  if (std::abs(value) < 1e5 && std::abs(value) >= std::pow(10, digits)) return QString::number(value, 'f', 0);
  QString text = QString::number(value, 'g', digits);
  if (value != 0 && std::abs(value) < 1e-3 && !text.contains('e')) text = QString::number(value, 'e', digits - 1);
  const qsizetype mark = text.indexOf('e');
  if (mark < 0) return text;
  return QString::number(text.left(mark).toDouble(), 'g', digits) + 'e' + QString::number(text.mid(mark + 1).toInt());
}

QString formatExact(double value, DType dtype) {
  if (dtype == DType::Bool) return value != 0 ? "True" : "False";
  if (!std::isfinite(value)) return formatNumber(value);
  if (!isFloat(dtype)) return QString::number(value, 'f', 0);
  std::array<char, 32> text{};
  char* const limit = text.data() + text.size();
  const char* end = dtype == DType::Float64 ? std::to_chars(text.data(), limit, value).ptr
                                            : std::to_chars(text.data(), limit, static_cast<float>(value)).ptr;
  return QString::fromLatin1(text.data(), end - text.data());
}

QString formatCount(int64_t count) { return QLocale(QLocale::English).toString(static_cast<qlonglong>(count)); }

QString formatCount(int64_t count, const QString& noun) {
  return formatCount(count) + ' ' + noun + (count == 1 ? "" : "s");
}

QString formatShape(const Shape& shape) {
  QStringList sizes;
  for (const int64_t size : shape) sizes << QString::number(size);
  return shape.empty() ? "scalar" : sizes.join(u'×');
}

QString formatSeconds(double seconds) {
  if (seconds < 0.9995e-3) return QString::number(seconds * 1e6, 'f', 0) + " µs";
  if (seconds < 0.0995) return QString::number(seconds * 1e3, 'f', seconds < 9.95e-3 ? 1 : 0) + " ms";
  return QString::number(seconds, 'f', seconds < 10 ? 2 : 1) + " s";
}

QString formatBytes(size_t bytes) {
  return QLocale(QLocale::English).formattedDataSize(static_cast<qint64>(bytes), 1, QLocale::DataSizeSIFormat);
}

QString shortName(DType dtype) {
  return toQt(nameOf(dtype)).replace("float", "f").replace("uint", "u").replace("int", "i");
}

QString plainTooltip(const QString& text) {
  if (text.isEmpty()) return {};
  const bool isWide = text.size() > 400;
  return QString("<p style='white-space:%1'>%2</p>").arg(isWide ? "pre-wrap" : "pre", text.toHtmlEscaped());
}

QString plainCaption(QString text) { return text.replace('&', "&&"); }

QLabel* plainLabel(const QString& text, Tone tone, QWidget* parent) {
  auto* label = new QLabel(parent);
  label->setTextFormat(Qt::PlainText);
  label->setText(text);
  setTone(*label, tone);
  return label;
}

void setTone(QLabel& label, Tone tone) {
  constexpr std::array kNames{"", "muted", "danger", "warning", "success"};
  const QString name = kNames[static_cast<size_t>(tone)];
  if (label.property("tone").toString() == name) return;
  label.setProperty("tone", name);
  label.style()->unpolish(&label);
  label.style()->polish(&label);
}

}  // namespace hookscope::ui
