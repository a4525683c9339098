#include "core/formats/onnx/table.h"

#include "core/base/error.h"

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

void unsupported(const std::string& what) { fail("Hookscope does not support {}", what); }

}  // namespace hookscope::onnx
