#include "core/formats/onnx/families.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ops/layout.h"

namespace hookscope::onnx {

const OpTable& opTable() {
  static const OpTable table = [] {
    OpTable result;
    for (const auto addFamily :
         {addElementwiseOps, addActivations, addReductionOps, addProducts, addSignalOps, addLayoutOps, addIndexingOps,
          addCreationOps, addWindowOps, addNormalizations, addProbabilityOps, addImageOps, addDetectionOps,
          addQuantizedOps, addAttentionOps, addRecurrentOps}) {
      addFamily(result);
    }
    return result;
  }();
  return table;
}

Tensor withRank(const Tensor& x, int rank, const char* name) {
  if (x.rank() != rank) fail("{} must have {} axes, not shape {}", name, rank, toString(x.shape()));
  return x;
}

int choice(const Arguments& a, const char* name, std::initializer_list<std::string_view> choices) {
  const std::string given = a.text(name, std::string(*choices.begin()));
  const auto* found = std::ranges::find(choices, given);
  if (found == choices.end()) unsupported(fmt::format("{} = \"{}\"", name, given));
  return static_cast<int>(found - choices.begin());
}

Tensor vectorOf(const Ints& values) { return Tensor::fromInts(values, {std::ssize(values)}); }

Tensor alongAxis(const Tensor& values, int64_t axis, int rank) {
  if (values.count() == 1) return ops::reshape(values, {});
  Shape shape(rank - normalizeAxis(axis, rank), 1);
  if (!shape.empty()) shape[0] = values.count();
  return ops::reshape(values, shape);
}

}  // namespace hookscope::onnx
