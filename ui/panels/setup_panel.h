#pragma once

#include <QWidget>
#include <set>
#include <string>
#include <vector>

#include "ui/state/workspace.h"

class QComboBox;
class QLabel;
class QVBoxLayout;

namespace hookscope::ui {

class CodeEdit;

/// The session apart from its hooks and policy: inputs, the backward pass, training, overrides and expectations.
class SetupPanel : public QWidget {
  Q_OBJECT

 public:
  explicit SetupPanel(Workspace& workspace);

 private:
  /// An override, with its dtype, or an expectation, with its verdict.
  struct Row {
    QWidget* widget;
    CodeEdit* text;
    QComboBox* dtype = nullptr;
    QLabel* verdict = nullptr;
  };

  QWidget* makeInputSection();
  QWidget* makeBackwardSection();
  QWidget* makeOverrideSection();
  QWidget* makeExpectationSection();
  Row makeOverrideRow(size_t index);
  Row makeExpectationRow(size_t index);
  QStringList outputCompletions() const;
  void changeBackward(const QString& label);
  void rebuildInputs();
  void addInput(const std::string& name, const Value* input);
  /// Those that only expressions read, such as labels.
  void addExtraInputs();
  void refresh();
  void refreshBackward();
  void refreshVerdicts();

  Workspace& workspace_;
  QVBoxLayout* inputs_;
  QVBoxLayout* overrides_;
  QVBoxLayout* expectations_;
  std::vector<Row> overrideRows_;
  std::vector<Row> expectationRows_;
  std::set<std::string> inputNames_;
  CodeEdit* loss_;
  CodeEdit* keep_;
  CodeEdit* scale_;
};

}  // namespace hookscope::ui
