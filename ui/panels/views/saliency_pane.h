#pragma once

#include <QImage>
#include <atomic>

#include "core/analysis/views/saliency.h"
#include "ui/panels/views/data_view.h"

class QToolButton;

namespace hookscope::ui {

class HeatMap;
class Segments;
class TokenStrip;

/// The gradient of one output number over the tokens, the picture or another input. It comes from a run of its own,
/// which leaves the session and the run on show as they are.
class SaliencyPane : public DataView {
 public:
  explicit SaliencyPane(ViewContext& context);
  ~SaliencyPane() override;

  void explain(const views::Target& target, const TensorRecord& output, const QString& label);
  void refresh() override;

 protected:
  void hideEvent(QHideEvent* event) override;

 private:
  /// What a result answers.
  struct Question {
    Kept output;  ///< Another one for each run.
    views::Target target;
    int source = 0;

    bool operator==(const Question&) const = default;
  };
  struct Answer {
    views::Saliency exact;
    views::Saliency smooth;  ///< For a picture.
    QStringList tokens;
    QImage picture;
  };

  void start();
  void stop();
  void showProgress();
  void display();

  QComboBox* sources_;
  Segments* measures_;
  QToolButton* smooth_;
  QStackedWidget* forms_;
  TokenStrip* tokens_;
  HeatMap* map_;
  Question wanted_;
  Question asked_;
  Shape outputShape_;
  QString label_;
  std::optional<Answer> answer_;
  std::shared_ptr<RunControl> control_;
  std::shared_ptr<std::atomic<double>> progress_;
  QTimer progressTimer_;
  LatestJob running_;
};

}  // namespace hookscope::ui
