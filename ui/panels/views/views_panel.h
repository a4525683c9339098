#pragma once

#include "ui/panels/views/data_view.h"
#include "ui/widgets/controls.h"

namespace hookscope::ui {

class OutputView;

/// The views that fit the data. It shows the one that suits the selection, until the user picks one.
class ViewsPanel : public QWidget {
 public:
  explicit ViewsPanel(Workspace& workspace);

 protected:
  bool event(QEvent* event) override;

 private:
  enum View : uint8_t { BestFit, Attention, FeatureMaps, Channels, TopOutputs, Saliency };

  View bestFit();
  void refresh();

  ViewContext context_;
  Segments* choice_;
  QStackedWidget* pages_;
  OutputView* outputs_;
  EmptyNote* note_;
  Throttle refresh_;
};

}  // namespace hookscope::ui
