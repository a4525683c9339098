#include "ui/tutorials/recorder.h"

#include <QApplication>
#include <QButtonGroup>
#include <QComboBox>
#include <QHeaderView>
#include <QLineEdit>
#include <QMenu>
#include <QSpinBox>
#include <QTabWidget>
#include <QToolButton>
#include <QTreeWidget>

#include "ui/tutorials/reach.h"
#include "ui/widgets/code_edit.h"

namespace hookscope::ui {
namespace {

using Verb = Move::Verb;

/// The shortest run of a row's first words that finds it, since later cells hold times and counts.
QString keyOfRow(const QAbstractItemView& list, const QModelIndex& index) {
  const QModelIndex row = index.siblingAtColumn(0);
  QString key = row.data().toString();
  const QStringList words = textOfRow(list, row).split(' ');
  for (qsizetype count = key.count(' ') + 1; count <= words.size() && findRow(list, key) != row; ++count) {
    key = words.first(count).join(' ');
  }
  return key;
}

}  // namespace

MoveRecorder::MoveRecorder(Workspace& workspace, QWidget& window, QObject* parent)
    : QObject(parent), workspace_(workspace), window_(window), checkpoint_(workspace.session().checkpoint) {
  for (const QTabWidget* tabs : window_.findChildren<QTabWidget*>()) {
    if (tabs->currentIndex() > 0) noteUse(Verb::Panel, *tabs->currentWidget());
  }
  noteSelection();
  for (const QToolButton* button : window_.findChildren<QToolButton*>()) {
    const bool isDefault = button->group() && button->group()->checkedId() == 0;
    if (button->isChecked() && !isDefault) noteUse(Verb::Click, *button);
  }
  connect(&workspace_.view(), &ViewState::selectionChanged, this, &MoveRecorder::noteSelection);
  connect(&workspace_, &Workspace::sessionChanged, this, [this] {
    const Path& checkpoint = workspace_.session().checkpoint;
    if (std::exchange(checkpoint_, checkpoint) != checkpoint && !checkpoint.empty()) {
      note({Verb::LoadWeights, checkpoint.string()});
    }
  });
  connect(&workspace_, &Workspace::opened, this, [this] {
    const Session& session = workspace_.session();
    const Path& file = session.file.empty() ? workspace_.model()->path : session.file;
    // These came with the file, just before it said that it was open.
    while (!moves_.empty() && (moves_.back().verb == Verb::Select || moves_.back().verb == Verb::LoadWeights)) {
      moves_.pop_back();
    }
    note({Verb::Open, absolute(file).string()});
  });
  listenToNewControls();
  qApp->installEventFilter(this);
}

/// The recording's own bar is no part of it.
bool MoveRecorder::isInView(const QWidget& widget) const {
  const auto* bar = qobject_cast<const QWidget*>(parent());
  return window_.isAncestorOf(&widget) && !(bar && bar->isAncestorOf(&widget));
}

bool MoveRecorder::eventFilter(QObject* watched, QEvent* event) {
  const QEvent::Type type = event->type();
  const bool isInput = type == QEvent::MouseButtonPress || type == QEvent::MouseButtonRelease ||
                       type == QEvent::KeyPress || type == QEvent::Wheel;
  if (!isInput) return false;
  const auto* widget = qobject_cast<const QWidget*>(watched);
  if (!widget) return false;
  if (isPointing_ && type == QEvent::MouseButtonPress && isInView(*widget)) {
    point(widget);
    return true;
  }
  // Panels make controls as they go, and none is used without such an event.
  listenToNewControls();
  return false;
}

void MoveRecorder::point(const QWidget* widget) {
  isPointing_ = false;
  QString name;
  for (; widget != &window_ && name.isEmpty(); widget = widget->parentWidget()) {
    const auto* button = qobject_cast<const QToolButton*>(widget);
    name = button && button->defaultAction() ? button->defaultAction()->objectName() : nameOfControl(window_, *widget);
  }
  emit pointedAt(name);
}

void MoveRecorder::listenToNewControls() {
  for (QObject* object : window_.findChildren<QObject*>()) {
    auto* action = qobject_cast<QAction*>(object);
    auto* widget = qobject_cast<QWidget*>(object);
    if (known_.contains(object) || !(action || (widget && isInView(*widget)))) continue;
    known_.insert(object);
    connect(object, &QObject::destroyed, this, [this, object] { known_.remove(object); });
    if (action) connect(action, &QAction::triggered, this, [this, action] { noteCommand(*action); });
    if (widget) listenTo(*widget);
  }
}

void MoveRecorder::listenTo(QWidget& widget) {
  if (auto* button = qobject_cast<QAbstractButton*>(&widget)) {
    // Not on clicked(), by when the button may be hidden or gone. Dragging off a button releases it too.
    connect(button, &QAbstractButton::released, this, [this, button] {
      if (QGuiApplication::mouseButtons() != Qt::NoButton) return;
      const auto* tool = qobject_cast<const QToolButton*>(button);
      const bool leadsToCommand = (tool && tool->defaultAction()) || button->objectName() == "attachHere" ||
                                  button->objectName() == "hook-add" || button->objectName() == "weights-load";
      if (leadsToCommand || button->objectName().isEmpty()) return;
      if (isButtonInReach(*button)) return noteUse(Verb::Click, *button);
      emit skipped(button->text().isEmpty() ? button->toolTip() : button->text());
    });
  } else if (auto* tabs = qobject_cast<QTabWidget*>(&widget)) {
    connect(tabs, &QTabWidget::currentChanged, this, [this, tabs] { noteUse(Verb::Panel, *tabs->currentWidget()); });
  } else if (auto* box = qobject_cast<QComboBox*>(&widget)) {
    connect(box, &QComboBox::textActivated, this,
            [this, box](const QString& option) { noteUse(Verb::Choose, *box, option); });
  } else if (auto* list = qobject_cast<QAbstractItemView*>(&widget)) {
    // The tree's rows are the selection.
    if (list->objectName() == "modelTree" || qobject_cast<QHeaderView*>(list)) return;
    connect(list->selectionModel(), &QItemSelectionModel::currentRowChanged, this,
            [this, list](const QModelIndex& row) {
              if (row.isValid() && list->hasFocus()) noteUse(Verb::Pick, *list, keyOfRow(*list, row));
            });
    if (auto* tree = qobject_cast<QTreeWidget*>(list); tree && list->objectName() == "hook-list") {
      connect(tree, &QTreeWidget::itemChanged, this,
              [this, tree](const QTreeWidgetItem* row) { noteUse(Verb::Toggle, *tree, row->text(0)); });
    }
  } else {
    listenToFields(widget);
  }
}

void MoveRecorder::listenToFields(QWidget& widget) {
  if (auto* code = qobject_cast<CodeEdit*>(&widget)) {
    connect(code, &CodeEdit::edited, this, [this, code] { noteUse(Verb::Type, *code, code->toPlainText()); });
  } else if (auto* number = qobject_cast<QSpinBox*>(&widget)) {
    connect(number, &QSpinBox::valueChanged, this, [this, number](int value) {
      if (number->hasFocus()) noteUse(Verb::Type, *number, QString::number(value));
    });
  } else if (auto* line = qobject_cast<QLineEdit*>(&widget)) {
    connect(line, &QLineEdit::textEdited, this,
            [this, line](const QString& text) { noteUse(Verb::Type, *line, text); });
  }
}

void MoveRecorder::noteCommand(const QAction& action) {
  const std::string name = action.objectName().toStdString();
  const auto* menu = qobject_cast<const QMenu*>(action.parent());
  if (menu && isCommandInReach("attach-" + name)) {
    note({Verb::Attach, name, menu->title().section(' ', -1).toStdString()});
  } else if (isCommandInReach(name)) {
    note({Verb::Command, name});
  } else if (menu && !name.empty() && !name.ends_with("-panel") && !name.starts_with("open") && name != "palette") {
    emit skipped(action.iconText());
  }
}

void MoveRecorder::noteSelection() {
  const auto [site, call] = workspace_.view().selection();
  if (site != kNoSite)
    note({Verb::Select, workspace_.model()->sites()[site].label(), call > 0 ? std::to_string(call) : ""});
}

void MoveRecorder::noteUse(Verb verb, const QWidget& control, const QString& detail) {
  const QString name = verb == Verb::Panel ? control.objectName() : nameOfControl(window_, control);
  if (!name.isEmpty()) note({verb, name.toStdString(), detail.toStdString()});
}

void MoveRecorder::note(Move move) {
  // Of the keys typed into a field, or a walk through the tree, only the outcome matters.
  const bool replaces = !moves_.empty() && moves_.back().verb == move.verb &&
                        (move.verb == Verb::Select || (move.verb == Verb::Type && moves_.back().target == move.target));
  if (replaces) moves_.pop_back();
  moves_.push_back(std::move(move));
  emit moved();
}

}  // namespace hookscope::ui
