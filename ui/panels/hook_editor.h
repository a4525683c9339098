#pragma once

#include <QWidget>
#include <functional>
#include <vector>

#include "ui/state/workspace.h"

class QCheckBox;
class QComboBox;
class QLabel;

namespace hookscope::ui {

class CallEditor;
class CodeEdit;

/// Every field of one hook. Each keystroke goes to the session and comes back checked.
class HookEditor : public QWidget {
  Q_OBJECT

 public:
  explicit HookEditor(Workspace& workspace);

  void showHook(HookId id);

 private:
  struct TextField {
    CodeEdit* edit;
    std::string HookSpec::* member;
    std::string key;  ///< As the session file and Error::field() spell it.
  };
  struct FlagField {
    QCheckBox* box;
    bool HookSpec::* member;
  };

  const HookSpec* hook() const { return workspace_.document().hook(id_); }
  void change(const QString& key, const std::function<void(HookSpec&)>& change, bool isTyping = false);
  CodeEdit* bind(CodeEdit* edit, std::string HookSpec::* member, const std::string& key);
  CodeEdit* expressionField(CodeEdit* edit, std::string HookSpec::* member, const std::string& key);
  QCheckBox* flagField(bool HookSpec::* member, const QString& key, const QString& tooltip);
  std::optional<Error> errorInLastRun() const;
  void refresh();
  void refreshCall();
  void followJob();

  Workspace& workspace_;
  HookId id_ = 0;
  /// What of a job's state is on show, so that its steps do not disturb typing.
  QString jobShown_;
  std::vector<TextField> texts_;
  std::vector<FlagField> flags_;
  QComboBox* kind_;
  QComboBox* capture_;
  QCheckBox* withKwargs_;
  CallEditor* call_;
  QLabel* remark_;
  QLabel* leftOut_;
};

}  // namespace hookscope::ui
