#include "core/formats/onnx/table.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ops/layout.h"

namespace hookscope::onnx {

Tensors OpTable::asMany(Tensor result) { return {std::move(result)}; }

OpSpec& OpTable::insert(const char* type, const char* canonical, const char* inputs, OpSpec::Trait trait) {
  return specs_[type] = {type, canonical, inputs, trait};
}

void OpTable::addComposite(const char* type, const char* inputs, void (*expand)(Node&, GraphBuilder&)) {
  insert(type, "", inputs, {}).expand = expand;
}

const OpSpec* OpTable::find(const std::string& type) const {
  const auto found = specs_.find(type);
  return found == specs_.end() ? nullptr : &found->second;
}

const OpTable& opTable() {
  static const OpTable table = [] {
    OpTable result;
    for (const auto addFamily :
         {addMathOps, addLayoutOps, addNetworkOps, addImageOps, addQuantizedOps, addAttentionOps, addRecurrentOps}) {
      addFamily(result);
    }
    return result;
  }();
  return table;
}

void unsupported(const std::string& what) { fail("Hookscope does not support {}", what); }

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

Tensor alongAxis(const Tensor& values, int64_t axis, int rank) {
  if (values.count() == 1) return ops::reshape(values, {});
  Shape shape(rank - normalizeAxis(axis, rank), 1);
  if (!shape.empty()) shape[0] = values.count();
  return ops::reshape(values, shape);
}

}  // namespace hookscope::onnx
