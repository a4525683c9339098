#include "ui/tutorials/page.h"

#include <QBuffer>
#include <QEventLoop>
#include <QRegularExpression>
#include <QUrl>
#include <map>

#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/tutorials/player.h"

namespace hookscope::ui {
namespace {

constexpr QSize kPictureSize(1366, 768);

template <class Text, class Code>
QString rewrite(const std::string& caption, const Text& asText, const Code& asCode) {
  static const QRegularExpression pieces("`([^`]+)`|[^`]+|`");
  QString result;
  for (const QRegularExpressionMatch& piece : pieces.globalMatch(toQt(caption).simplified())) {
    result += piece.capturedLength(1) > 0 ? asCode(piece.captured(1)) : asText(piece.captured());
  }
  return result;
}

}  // namespace

std::string pictureOf(QWidget& window) {
  QBuffer picture;
  window.grab().save(&picture, "PNG");
  return picture.data().toStdString();
}

QString captionAsMarkdown(const std::string& caption) {
  static const QRegularExpression markup(R"(([\\`*_\[\]<>&#|~$]))");
  static const QRegularExpression listMark(R"(^(\d*)([-+.)])(?= ))");
  const auto asText = [](QString text) { return text.replace(markup, R"(\\1)"); };
  // The space keeps two pieces of code apart, whose backticks would otherwise pair up differently.
  return rewrite(caption, asText, [](const QString& code) { return "`" + code + "`\n"; })
      .replace("\n`", " `")
      .remove('\n')
      .replace(listMark, R"(\1\\2)");
}

QString captionAsHtml(const std::string& caption) {
  const auto asText = [](const QString& text) { return text.toHtmlEscaped(); };
  return rewrite(caption, asText, [](const QString& code) {
    return QString("<span style=\"font-family: '%1'\">%2</span>").arg(codeFont().family(), code.toHtmlEscaped());
  });
}

Path writePage(const Tutorial& tutorial, const Path& folder) {
  Player player(tutorial);
  player.window().resize(kPictureSize);
  player.window().show();
  QEventLoop waiting;
  QObject::connect(&player, &Player::arrived, &waiting, &QEventLoop::quit);

  const std::string name = tutorial.file.stem().string();
  std::map<std::string, std::string> pictures;
  QString page = "# " + captionAsMarkdown(tutorial.title) + "\n";
  if (!tutorial.about.empty()) page += "\n" + captionAsMarkdown(tutorial.about) + "\n";
  for (int index = 0; index < std::ssize(tutorial.steps); ++index) {
    player.playTo(index);
    waiting.exec();
    if (player.failure()) throw Error(*player.failure()).within(fmt::format("step {}", index + 1));
    const TutorialStep& step = tutorial.steps[index];
    page += QString("\n## Step %1\n\n").arg(index + 1) + captionAsMarkdown(step.caption) + "\n";
    if (!step.hasPicture) continue;
    const std::string picture = fmt::format("{}-{}.png", name, index + 1);
    pictures[picture] = pictureOf(player.window());
    page += QString("\n![The window at step %1](").arg(index + 1) + QUrl::toPercentEncoding(toQt(picture)) + ")\n";
  }

  createFolder(folder);
  for (const auto& [file, bytes] : pictures) writeFileAtomically(folder / file, bytes);
  Path file = folder / (name + ".md");
  writeFileAtomically(file, page.toStdString());
  return file;
}

}  // namespace hookscope::ui
