#pragma once

#include <QObject>
#include <QString>
#include <QUndoStack>
#include <functional>

#include "core/session/session.h"

namespace hookscope::ui {

/// The open session, with undo and redo. Every change to it goes through edit().
class SessionDocument : public QObject {
  Q_OBJECT

 public:
  const Session& session() const { return session_; }
  /// Null if there is none with this id.
  const HookSpec* hook(HookId id) const;

  /// One undo step, or none if nothing changes. Edits in a row with the same `typingIn` are one step.
  void edit(const QString& label, const std::function<void(Session&)>& change, const QString& typingIn = {});
  void editHook(HookId id, const QString& label, const std::function<void(HookSpec&)>& change, bool isTyping = false);

  /// Starts afresh, with no history.
  void reset(Session session);
  /// Sets what is saved with the session but is no edit of it.
  void annotate(ViewSpec view, std::string fingerprint);
  /// An Error leaves both the file and the document as they were.
  void saveAs(const Path& file);
  /// Someone else has written the session's file since it was read or saved here.
  bool differsOnDisk() const;

  bool isModified() const { return !history_.isClean(); }
  QUndoStack& history() { return history_; }

 signals:
  void changed();
  void saved();
  /// The user has chosen to do without the unsaved changes.
  void discarded();

 private:
  class Step;

  Session session_;
  std::string onDisk_;
  QUndoStack history_;
};

bool isSameInput(const InputSpec& a, const InputSpec& b);
/// Equal in all that a run depends on but their hooks.
bool haveSameSetup(const Session& a, const Session& b);

}  // namespace hookscope::ui
