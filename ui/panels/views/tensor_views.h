#pragma once

#include "ui/panels/views/data_view.h"

class QToolButton;

/// The views of one tensor of the selection.
namespace hookscope::ui {

class Chart;
class MapBrowser;

/// The weights of the attention at or inside the selection, by head.
class AttentionView : public DataView {
 public:
  explicit AttentionView(ViewContext& context);
  void refresh() override;

 private:
  void display(const views::Attention& attention, const TensorRecord& record);

  QComboBox* attentions_;
  QSpinBox* row_;
  MapBrowser* maps_;
};

/// The channels of a batch of images, or of a picture's patches.
class FeatureView : public DataView {
 public:
  explicit FeatureView(ViewContext& context);
  void refresh() override;
  static bool fits(const TensorRecord& record, bool takesPicture);

 private:
  QComboBox* tensors_;
  QComboBox* orders_;
  QSpinBox* row_;
  MapBrowser* maps_;
};

/// The range of each channel, with those that stand out.
class ChannelView : public DataView {
 public:
  explicit ChannelView(ViewContext& context);
  void refresh() override;

 private:
  int64_t likelyAxis(const Shape& shape) const;

  QComboBox* tensors_;
  QComboBox* axes_;
  Chart* chart_;
};

}  // namespace hookscope::ui
