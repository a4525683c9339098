#include "ui/state/spotlight.h"

namespace hookscope::ui {
namespace {

class HeldTensor : public KeptTensor {
 public:
  explicit HeldTensor(Tensor tensor) : tensor_(std::move(tensor)) {}
  Tensor load() const override { return tensor_; }

 private:
  Tensor tensor_;
};

std::optional<TensorRecord> recordOf(const Tensor& tensor) {
  if (!tensor.defined()) return std::nullopt;
  return TensorRecord{.dtype = tensor.dtype(), .shape = tensor.shape(), .values = std::make_shared<HeldTensor>(tensor)};
}

}  // namespace

Spotlight& Spotlight::of(ViewState& state) {
  auto* existing = state.findChild<Spotlight*>(QString(), Qt::FindDirectChildrenOnly);
  return existing ? *existing : *new Spotlight(state);
}

Spotlight::Spotlight(ViewState& state) : QObject(&state), state_(state) {
  // Without a signal: every panel is about to hear of the new model, and some still hold the old one's outline.
  connect(&state, &ViewState::modelChanged, this, &Spotlight::forget);
}

bool Spotlight::startsAt(const Selection& selection) const {
  return finding_ && selection == Selection{finding_->place.site, finding_->place.call};
}

void Spotlight::show(std::shared_ptr<const Finding> finding) {
  finding_ = std::move(finding);
  sites_ = {finding_->path.begin(), finding_->path.end()};
  sites_.insert(finding_->place.site);
  values_ = recordOf(finding_->values);
  shadow_ = recordOf(finding_->shadow);
  state_.select({finding_->place.site, finding_->place.call});
  emit changed();
}

void Spotlight::clear() {
  if (!finding_) return;
  forget();
  emit changed();
}

void Spotlight::forget() {
  finding_.reset();
  sites_.clear();
  values_ = shadow_ = std::nullopt;
}

}  // namespace hookscope::ui
