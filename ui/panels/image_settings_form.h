#pragma once

#include <QWidget>

#include "core/inputs/input_spec.h"

namespace hookscope::ui {

class CodeEdit;

/// How an image is resized, cropped and normalised. A blank field leaves that to the model's own settings.
class ImageSettingsForm : public QWidget {
 public:
  ImageSettingsForm();

  /// Bad text is an Error.
  ImageSettings typed() const;
  void setSettings(const ImageSettings& settings);

 private:
  CodeEdit* resize_;
  CodeEdit* crop_;
  CodeEdit* mean_;
  CodeEdit* deviation_;
};

}  // namespace hookscope::ui
