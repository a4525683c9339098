#pragma once

#include <QWidget>
#include <vector>

#include "ui/models/call_parts.h"

class QTreeWidget;

namespace hookscope::ui {

class CodeEdit;

/// What a call is handed, above the statements that change it, with presets that write them.
class CallEditor : public QWidget {
  Q_OBJECT

 public:
  /// Its fields are named after `name`.
  explicit CallEditor(const QString& name);

  const std::vector<CallPart>& parts() const { return parts_; }
  void setParts(std::vector<CallPart> parts);
  CodeEdit& statements() { return *statements_; }

 private:
  /// The chosen part, or else the likeliest one to edit. Null if none can be.
  const CallPart* target() const;
  QWidget* makePresets(const QString& name);
  void followTarget();

  std::vector<CallPart> parts_;
  QTreeWidget* table_;
  CodeEdit* statements_;
  QWidget* presets_;
};

}  // namespace hookscope::ui
