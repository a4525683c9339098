#include "ui/panels/image_settings_form.h"

#include <QFormLayout>

#include "core/base/text.h"
#include "ui/models/input_text.h"
#include "ui/widgets/code_edit.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

std::vector<double> numbersIn(const CodeEdit& field) {
  return trimmed(field.value()).empty() ? std::vector<double>() : parseValues(field.value()).toValues();
}

template <class Number>
std::string listed(const std::vector<Number>& numbers) {
  std::string text;
  for (const Number number : numbers) text += fmt::format("{}{}", text.empty() ? "" : ", ", number);
  return text;
}

}  // namespace

ImageSettingsForm::ImageSettingsForm()
    : resize_(new CodeEdit("image-resize", tr("the model's"))),
      crop_(new CodeEdit("image-crop", tr("the model's"))),
      mean_(new CodeEdit("image-mean", tr("the model's"))),
      deviation_(new CodeEdit("image-std", tr("the model's"))) {
  resize_->setToolTip(tr("The shorter side, such as 256, or height and width"));
  crop_->setToolTip(tr("The side of the centre that is kept, such as 224, or its height and width"));
  mean_->setToolTip(tr("Subtracted from values of 0 to 1: one number, or one for each channel"));
  deviation_->setToolTip(tr("Divides them afterwards: one number, or one for each channel"));
  QFormLayout* form = compactForm();
  form->setContentsMargins(0, 0, 0, 0);
  form->addRow(tr("Resize"), resize_);
  form->addRow(tr("Crop"), crop_);
  form->addRow(tr("Mean"), mean_);
  form->addRow(tr("Std"), deviation_);
  setLayout(form);
}

ImageSettings ImageSettingsForm::typed() const {
  return {parseShape(resize_->value()).value_or(Shape{}), parseShape(crop_->value()).value_or(Shape{}),
          numbersIn(*mean_), numbersIn(*deviation_)};
}

void ImageSettingsForm::setSettings(const ImageSettings& settings) {
  resize_->setValue(listed(settings.resize));
  crop_->setValue(listed(settings.crop));
  mean_->setValue(listed(settings.mean));
  deviation_->setValue(listed(settings.deviation));
}

}  // namespace hookscope::ui
