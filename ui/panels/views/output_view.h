#pragma once

#include "core/analysis/views/arrangement.h"
#include "ui/panels/views/data_view.h"

class QLineEdit;

namespace hookscope::ui {

class SaliencyPane;
class ScoreBars;

/// The model's highest outputs with their labels and, on request, what in the input one of them depends on.
class OutputView : public DataView {
  Q_OBJECT

 public:
  explicit OutputView(ViewContext& context);
  void refresh() override;
  void setExplains(bool explains) { explains_ = explains; }
  /// The first output that reads as scores of classes or tokens.
  static std::optional<int> scoresOutput(ViewContext& context);

 signals:
  /// The user has picked a choice while only the ranking was shown.
  void explanationWanted();

 private:
  void rank(const TensorRecord& output);
  void choose(int64_t choice);
  void chooseTyped();
  void explain();
  void forgetChoice();

  QComboBox* outputs_;
  QSpinBox* row_;
  QSpinBox* position_;
  QLineEdit* search_;
  ScoreBars* bars_;
  SaliencyPane* saliency_;
  bool explains_ = false;
  /// Until the user sets them, these follow the data.
  std::optional<int64_t> chosenPosition_;
  std::optional<int64_t> chosen_;
  views::Target shown_;
  TensorRecord output_;
};

}  // namespace hookscope::ui
