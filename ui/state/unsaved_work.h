#pragma once

#include <QDateTime>
#include <QDir>
#include <QLockFile>
#include <memory>
#include <optional>
#include <string>

#include "core/session/session.h"

namespace hookscope::ui {

/// A session with unsaved changes, as it is kept against a crash.
struct UnsavedWork {
  Path origin;  ///< The session, bundle or bare model that was opened. Empty for a job's hooks.
  Path model;   ///< Empty if it is the one in the bundle.
  std::string text;
  QDateTime time;

  static UnsavedWork of(const Session& session);
  /// `opened` was read from `origin` just now, and gives the file and the comments.
  Session sessionOver(const Session& opened) const;
};

/// One window's place for its unsaved work. While this lasts no other window can take it, in this process or another.
class RecoverySlot {
 public:
  /// A new one, with nothing in it.
  explicit RecoverySlot(const QDir& folder);
  /// The newest with work in it that no window holds, or null.
  static std::unique_ptr<RecoverySlot> takeAbandoned(const QDir& folder);
  /// Some of the work there is in a format that this version cannot read, and leaves alone.
  static bool holdsNewerWork(const QDir& folder);

  /// Empty if there is none, or a newer Hookscope wrote it.
  std::optional<UnsavedWork> read() const;
  /// Whole or not at all. A session that would not open again leaves what was there.
  void write(const UnsavedWork& work);
  void clear();

 private:
  explicit RecoverySlot(const QString& file);

  QString file_;
  QLockFile lock_;
};

}  // namespace hookscope::ui
