#include "ui/shell/media_drop.h"

#include <QScrollArea>
#include <algorithm>

#include "ui/panels/input_editor.h"
#include "ui/panels/input_sources.h"
#include "ui/widgets/banner.h"

namespace hookscope::ui {
namespace {

InputEditor* editorFor(InputSpec::Source source, const QWidget* under, QList<InputEditor*> editors) {
  const auto claim = [&](const InputEditor* editor) {
    if (editor->uses(source)) return editor->isAncestorOf(under) ? 3 : 2;
    if (!editor->offers(source)) return 0;
    return editor->isAncestorOf(under) ? 3 : 1;
  };
  const auto best = std::ranges::max_element(editors, {}, claim);
  return best == editors.end() || claim(*best) == 0 ? nullptr : *best;
}

}  // namespace

bool dropMedia(const Path& file, const QWidget* under, Workbench& workbench, Banner& banner) {
  const std::optional<InputSpec::Source> source = mediaSourceOf(file);
  if (!source) return false;
  const QString refusal = QObject::tr("Could not use");
  InputEditor* editor = editorFor(*source, under, workbench.findChildren<InputEditor*>());
  if (editor == nullptr) {
    const QString kind = source == InputSpec::Source::Image ? QObject::tr("an image") : QObject::tr("a sound");
    banner.say(Tone::Danger, refusal + " " + toQt(file.filename().string()),
               QObject::tr("No input takes %1. Open a model that does, then drop the file again.").arg(kind));
    return true;
  }
  if (banner.text().startsWith(refusal)) banner.hide();
  workbench.raisePanel("setup-panel");
  editor->takeMedia(*source, file);
  workbench.findChild<QWidget*>("setup-panel")->findChild<QScrollArea*>()->ensureWidgetVisible(editor);
  return true;
}

}  // namespace hookscope::ui
