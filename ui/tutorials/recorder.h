#pragma once

#include <QObject>
#include <QSet>
#include <vector>

#include "ui/state/workspace.h"
#include "ui/tutorials/tutorial.h"

class QAction;

namespace hookscope::ui {

/// Notes what the user does to a window, as the moves that would do it again.
class MoveRecorder : public QObject {
  Q_OBJECT

 public:
  /// The first moves bring a fresh window to this one's tabs, selection and toggles.
  MoveRecorder(Workspace& workspace, QWidget& window, QObject* parent);

  const std::vector<Move>& moves() const { return moves_; }
  std::vector<Move> takeMoves() { return std::exchange(moves_, {}); }
  /// The next click in the window does nothing but send pointedAt().
  void awaitPointing() { isPointing_ = true; }

 signals:
  void moved();
  /// The user did something that a tutorial cannot.
  void skipped(const QString& what);
  void pointedAt(const QString& control);

 protected:
  bool eventFilter(QObject* watched, QEvent* event) override;

 private:
  bool isInView(const QWidget& widget) const;
  void listenToNewControls();
  void listenTo(QWidget& widget);
  void listenToFields(QWidget& widget);
  void noteCommand(const QAction& action);
  void noteSelection();
  void noteUse(Move::Verb verb, const QWidget& control, const QString& detail = {});
  void note(Move move);
  void point(const QWidget* widget);

  Workspace& workspace_;
  QWidget& window_;
  std::vector<Move> moves_;
  QSet<const QObject*> known_;
  Path checkpoint_;
  bool isPointing_ = false;
};

}  // namespace hookscope::ui
