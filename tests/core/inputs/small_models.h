#pragma once

#include <string>
#include <vector>

#include "core/inputs/inputs.h"
#include "tests/support/error_of.h"

namespace hookscope {

inline Dimension fixed(int64_t size) { return {.size = size}; }
inline Dimension batch() { return {.size = 1, .symbol = "batch"}; }

inline Value input(std::string name, DType dtype, std::vector<Dimension> shape) {
  return {.name = std::move(name), .role = ValueRole::Input, .dtype = dtype, .shape = std::move(shape)};
}

inline Model modelTaking(std::vector<Value> inputs, Path path = {}) {
  Model model;
  model.path = std::move(path);
  for (ValueId id = 0; id < std::ssize(inputs); ++id) model.graph.main.inputs.push_back(id);
  model.graph.values = std::move(inputs);
  return model;
}

inline std::string errorOf(const Model& model, const std::vector<InputSpec>& specs) {
  return errorText([&] { resolveInputs(model, specs); });
}

}  // namespace hookscope
