#include "ui/tutorials/moves.h"

#include <QAbstractButton>
#include <QAbstractItemView>
#include <QAbstractSpinBox>
#include <QComboBox>
#include <QLineEdit>
#include <QMenu>
#include <QPlainTextEdit>
#include <QScopeGuard>

#include "core/base/text.h"
#include "core/base/threads.h"
#include "core/engine/state_dict.h"
#include "core/hooks/site_pattern.h"
#include "core/live/snapshot.h"
#include "ui/shell/workbench.h"
#include "ui/state/diagnosis_job.h"
#include "ui/theme/format.h"
#include "ui/tutorials/reach.h"

namespace hookscope::ui {
namespace {

using Verb = Move::Verb;

std::string excerpt(const QString& text) {
  constexpr int kLongest = 600;
  return (text.size() > kLongest ? text.left(kLongest) + "…" : text).toStdString();
}

template <class Widget>
Widget& enabledControl(const Stage& stage, const Move& move, const char* kind) {
  auto* control = qobject_cast<Widget*>(&controlNamed(stage.window, toQt(move.target)));
  if (!control) fail("\"{}\" is not {}", move.target, kind);
  if (!control->isEnabled()) fail("\"{}\" is greyed out", move.target);
  return *control;
}

Pointer selectSite(const Stage& stage, const Move& move) {
  const SiteId site = matchSites(stage.workspace.model()->sites(), move.target, true).front().site;
  stage.workspace.view().select({site, std::max(toQt(move.detail).toInt(), 0)});
  return pointAtSelection(stage.window);
}

Pointer raisePanel(const Stage& stage, const Move& move) {
  auto* command = stage.window.findChild<QAction*>("show-" + toQt(move.target));
  if (!command || !move.target.ends_with("-panel") || !command->isVisible()) {
    std::vector<std::string> names;
    for (const QAction* action : stage.window.findChildren<QAction*>(QRegularExpression("^show-.*-panel$"))) {
      if (action->isVisible()) names.push_back(action->objectName().section('-', 1).toStdString());
    }
    throw error("there is no panel \"{}\" here", move.target).withHint(suggestion(move.target, names));
  }
  stage.window.findChild<Workbench*>()->raisePanel(toQt(move.target));
  return pointAt(stage.window, controlNamed(stage.window, toQt(move.target)));
}

Pointer giveCommand(const Stage& stage, const Move& move) {
  auto* command = stage.window.findChild<QAction*>(toQt(move.target));
  if (!command || !isCommandInReach(move.target)) fail("a tutorial cannot give the command \"{}\"", move.target);
  if (!command->isEnabled()) fail("the command \"{}\" is greyed out", move.target);
  Pointer pointer = pointAtCommand(stage.window, *command);
  command->trigger();
  return pointer;
}

QMenu& submenuFor(QMenu& menu, const std::string& pattern) {
  QStringList titles;
  for (const QAction* action : menu.actions()) {
    if (!action->menu()) continue;
    if (action->text().endsWith(" " + toQt(pattern))) return *action->menu();
    titles << action->text();
  }
  throw error("the selection's menu does not offer \"{}\"", pattern)
      .withHint(titles.isEmpty() ? "Nothing else is like the selection."
                                 : "It has: " + excerpt(titles.join("; ")) + ".");
}

/// Through the menu of a right click on the selection.
Pointer attachHook(const Stage& stage, const Move& move) {
  const SiteId site = stage.workspace.view().selection().site;
  if (site == kNoSite) fail("nothing is selected");
  Pointer pointer = pointAtSelection(stage.window);
  const QRect row = pointer.places.first()();
  const QPoint corner = row.isEmpty() ? stage.window.rect().center() : QPoint(row.right() - 40, row.bottom());
  emit stage.workspace.view().siteMenuRequested(site, stage.window.mapToGlobal(corner));
  QMenu* menu = stage.window.findChildren<QMenu*>("site-menu").last();
  const auto closing = qScopeGuard([menu] { menu->close(); });

  std::vector<std::string> names;
  for (QAction* item : (move.detail.empty() ? *menu : submenuFor(*menu, move.detail)).actions()) {
    const std::string name = item->objectName().toStdString();
    if (!isCommandInReach("attach-" + name)) continue;
    names.push_back(name);
    if (name != move.target) continue;
    pointer.add(pointIntoMenu(stage.window, *menu, corner, *item));
    item->trigger();
    return pointer;
  }
  throw error("\"{}\" cannot be attached here", move.target).withHint("Choose from: " + join(names, ", ") + ".");
}

Pointer clickButton(const Stage& stage, const Move& move) {
  auto& button = enabledControl<QAbstractButton>(stage, move, "a button");
  if (!isButtonInReach(button)) {
    throw error("a tutorial cannot press \"{}\"", move.target).withHint("To show it, name it under highlight.");
  }
  Pointer pointer = pointAt(stage.window, button);
  button.click();
  return pointer;
}

Pointer typeText(const Stage& stage, const Move& move) {
  auto& field = enabledControl<QWidget>(stage, move, "a field");
  const QString text = toQt(move.detail);
  if (field.property("readOnly").toBool()) fail("\"{}\" is read-only", move.target);
  Pointer pointer = pointAt(stage.window, field);
  if (auto* lines = qobject_cast<QPlainTextEdit*>(&field)) {
    lines->selectAll();
    lines->insertPlainText(text);
  } else if (auto* line = qobject_cast<QLineEdit*>(&field)) {
    line->selectAll();
    line->insert(text);
    emit line->editingFinished();
  } else if (qobject_cast<QAbstractSpinBox*>(&field)) {
    if (!field.setProperty("value", text)) fail("\"{}\" takes a number", move.target);
  } else {
    fail("\"{}\" is not a field", move.target);
  }
  return pointer;
}

Pointer chooseOption(const Stage& stage, const Move& move) {
  auto& box = enabledControl<QComboBox>(stage, move, "a drop-down list");
  const QString option = toQt(move.detail);
  const int index = box.findText(option);
  if (index < 0) {
    QStringList options;
    for (int i = 0; i < box.count(); ++i) options << box.itemText(i);
    throw error(R"("{}" does not offer "{}")", move.target, move.detail)
        .withHint("Choose from: " + excerpt(options.join(", ")) + ".");
  }
  Pointer pointer = pointAt(stage.window, box);
  box.setCurrentIndex(index);
  emit box.activated(index);
  emit box.textActivated(option);
  return pointer;
}

Pointer useRow(const Stage& stage, const Move& move) {
  auto& list = enabledControl<QAbstractItemView>(stage, move, "a list");
  const QModelIndex row = findRow(list, toQt(move.detail));
  if (!row.isValid()) {
    throw error(R"(no row of "{}" holds "{}")", move.target, move.detail)
        .withHint("It shows: " + excerpt(textOnShow(list)));
  }
  Pointer pointer = pointAt(stage.window, list);
  if (move.verb == Verb::Pick) {
    list.setCurrentIndex(row);
    if (list.currentIndex().isValid()) emit list.clicked(list.currentIndex());
    return pointer;
  }
  const QVariant state = row.data(Qt::CheckStateRole);
  if (!state.isValid()) fail("that row has no check box");
  list.model()->setData(row, state.toInt() == Qt::Checked ? Qt::Unchecked : Qt::Checked, Qt::CheckStateRole);
  return pointer;
}

void openFile(const Stage& stage, const Path& file) {
  std::error_code ignored;
  if (is_socket(file, ignored) || extensionOf(file) == ".sock") {
    throw Error("a tutorial cannot connect to a running job").withHint("Open the job's recording instead.");
  }
  stage.workspace.open(file);
}

void saveWeights(const Stage& stage, const Path& file) {
  const ResultEvent* result = stage.workspace.view().trace()->result();
  stage.saving.start([file, model = stage.workspace.view().model(), session = stage.workspace.check().runnable,
                      trained = result ? result->weights : nullptr]() -> LatestJob::Delivery {
    adoptThreadCount();
    const Weights weights = session.train && trained ? *trained : weightsOf(*model, session);
    saveStateDict(stateDictOf(*model, session, weights, true), file);
    return [] {};
  });
}

Pointer moveWeights(const Stage& stage, const Move& move) {
  if (!stage.workspace.hasRunnableModel()) fail("a recording has no weights");
  const bool isSaving = move.verb == Verb::SaveWeights;
  if (isSaving) {
    saveWeights(stage, stage.scratch / Path(move.target).filename());
  } else {
    const Path file = stage.scratch / move.target;
    MappedFile::open(file);  // Says at once if it cannot be read.
    stage.workspace.document().edit(QObject::tr("Load checkpoint"),
                                    [&](Session& session) { session.checkpoint = file; });
    stage.workspace.run();
  }
  QWidget* button = findControl(stage.window, isSaving ? "weights-save" : "weights-load");
  return button ? pointAt(stage.window, *button) : Pointer();
}

}  // namespace

Pointer makeMove(const Stage& stage, const Move& move) {
  const auto& job = stage.workspace.view().job();
  if (job && job->isLive()) fail("a tutorial does not act on a running job");
  if (move.verb != Verb::Open && !stage.workspace.model()) fail("no model is open");
  switch (move.verb) {
    case Verb::Select:
      return selectSite(stage, move);
    case Verb::Panel:
      return raisePanel(stage, move);
    case Verb::Command:
      return giveCommand(stage, move);
    case Verb::Attach:
      return attachHook(stage, move);
    case Verb::Click:
      return clickButton(stage, move);
    case Verb::Type:
      return typeText(stage, move);
    case Verb::Choose:
      return chooseOption(stage, move);
    case Verb::Pick:
    case Verb::Toggle:
      return useRow(stage, move);
    case Verb::LoadWeights:
    case Verb::SaveWeights:
      return moveWeights(stage, move);
    case Verb::Open:
      openFile(stage, move.target);
  }
  return {};
}

void checkClaim(const Stage& stage, const Claim& claim) {
  if (claim.kind == Claim::Kind::Findings) {
    const auto& diagnosis = stage.window.findChild<DiagnosisJob*>()->diagnosis();
    if (!diagnosis) fail("nothing has been diagnosed");
    const int64_t count = std::ssize(diagnosis->findings);
    if (count != claim.count) fail("the number of findings is {}, not {}", count, claim.count);
    return;
  }
  const bool isWhole = claim.control.empty();
  const QString shown = textOnShow(isWhole ? stage.window : controlNamed(stage.window, toQt(claim.control)));
  const bool isShown = shown.contains(toQt(claim.text).simplified());
  if (isShown == (claim.kind == Claim::Kind::Shows)) return;
  throw error("{} {} \"{}\"", isWhole ? "the window" : '"' + claim.control + '"', isShown ? "shows" : "does not show",
              claim.text)
      .withHint(isWhole ? "" : "It shows: " + excerpt(shown));
}

Pointer pointAtName(const Stage& stage, const std::string& name) {
  if (name == "selection") return pointAtSelection(stage.window);
  const auto* command = stage.window.findChild<QAction*>(toQt(name));
  if (command && !findControl(stage.window, toQt(name))) return pointAtCommand(stage.window, *command);
  return pointAt(stage.window, controlNamed(stage.window, toQt(name)));
}

}  // namespace hookscope::ui
