#pragma once

#include <QWidget>
#include <functional>

#include "ui/panels/views/view_context.h"

class QComboBox;
class QHBoxLayout;
class QLabel;
class QPushButton;
class QSpinBox;
class QStackedWidget;

namespace hookscope::ui {

class ElidedLabel;

/// One way of looking at the selection: a row of controls and a caption, over a picture or advice on how to get one.
class DataView : public QWidget {
  Q_OBJECT

 public:
  /// Called only while a model is open.
  virtual void refresh() = 0;

 protected:
  explicit DataView(ViewContext& context);

  void setBody(QWidget* body);
  void addControl(QWidget* control);
  /// Controls that refresh the view when the user changes them.
  QSpinBox* addIndex(const QString& name, bool refreshes = true);
  QComboBox* addChoice(const QString& name, const QString& tooltip);
  /// With fewer than two to choose from, the control hides. The choice stays if it can.
  static void offer(QSpinBox& index, int64_t count);
  static void offer(QComboBox& box, const QStringList& choices, int fallback = 0);
  /// Offers those of the selection's tensors that fit, and gives the chosen one: at first, the output.
  std::optional<CallEntry> chooseTensor(QComboBox& box, const std::function<bool(const TensorRecord&)>& fits);

  /// The record's values, or a hook's capture of them. If they were not kept, it says so and offers to keep them.
  Kept valuesOf(const TensorRecord& record, SiteId site, HookKind keptBy);
  /// `work` runs off the UI thread, and its delivery calls present().
  void load(std::function<LatestJob::Delivery()> work);
  void present(const QString& caption);
  void advise(const QString& text, const QString& button = {}, std::function<void()> action = {});
  /// The controls stay, since another choice may work.
  void showFailure(const QString& why);
  /// With a button that selects `site`, unless that is kNoSite.
  void adviseSelecting(const QString& text, SiteId site);
  /// Says why the run has nothing for this view yet.
  void adviseRunning();
  /// The first module or op whose output fits, or kNoSite.
  SiteId firstSiteWith(const std::function<bool(const TensorRecord&)>& fits) const;

  ViewContext& context() const { return context_; }

 private:
  void cover(const QString& text, const QString& button = {});

  ViewContext& context_;
  QWidget* controls_;
  QHBoxLayout* bar_;
  ElidedLabel* caption_;
  QStackedWidget* pages_;
  QLabel* advice_;
  QPushButton* button_;
  std::function<void()> action_;
  QTimer slowLoad_;
  LatestJob loading_;
};

/// Tokens may be line breaks or blanks, which a label could not show.
QStringList visibleLabels(const std::vector<std::string>& labels);
/// Undefined for null.
Tensor loaded(const Kept& kept);

}  // namespace hookscope::ui
