#include "core/formats/paddle/families.h"

#include "core/ops/dropout.h"

namespace hookscope::paddle {

const OpTable& opTable() {
  static const OpTable table = [] {
    OpTable result;
    for (const auto addFamily : {addElementwiseOps, addActivations, addReductionOps, addCreationOps, addLayoutOps,
                                 addIndexingOps, addTensorArrayOps, addProducts, addImageOps, addNormalizations,
                                 addLosses, addRecurrentOps, addFusedOps, addRareOps}) {
      addFamily(result);
    }
    return result;
  }();
  return table;
}

DType dtypeIn(const Arguments& a, DType fallback) { return a.dtype("dtype").value_or(fallback); }

Tensor listed(const Arguments& a, const char* name, const Shape& shape, DType dtype) {
  const auto count = static_cast<int64_t>(a.numbers(name).size());
  return ops::reshape(isFloat(dtype) ? Tensor::fromValues(a.numbers(name), {count}, dtype)
                                     : Tensor::fromInts(a.ints(name), {count}, dtype),
                      shape);
}

Tensor unsqueezed(Tensor x, const Ints& axes) {
  for (const int64_t axis : axes) x = ops::unsqueeze(x, axis);
  return x;
}

Tensor dropoutInMode(const Tensor& x, double rate, const std::string& mode, bool isTest, uint64_t seed) {
  const bool scalesInTraining = mode == "upscale_in_train";
  if (isTest) return scalesInTraining ? x : x * (1 - rate);
  return scalesInTraining ? ops::dropout(x, rate, seed) : ops::dropOutside(x, ops::keepMask(x.shape(), rate, seed), 0);
}

}  // namespace hookscope::paddle
