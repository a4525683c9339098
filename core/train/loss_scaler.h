#pragma once

namespace hookscope {

/// The dynamic loss scale of PyTorch's and Paddle's GradScaler.
class LossScaler {
 public:
  static constexpr double kInitialScale = 65536;
  static constexpr int kStepsBeforeGrowth = 2000;

  explicit LossScaler(double scale = kInitialScale) : scale_(scale) {}

  double scale() const { return scale_; }
  void update(bool gradientsAreFinite) {
    cleanSteps_ = gradientsAreFinite ? cleanSteps_ + 1 : 0;
    if (!gradientsAreFinite) scale_ /= 2;
    if (cleanSteps_ < kStepsBeforeGrowth) return;
    scale_ *= 2;
    cleanSteps_ = 0;
  }

 private:
  double scale_;
  int cleanSteps_ = 0;
};

}  // namespace hookscope
