#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/graph/model.h"
#include "core/session/session.h"

namespace hookscope::onnx {

/// What a session's checkpoint and hooks do to the numbers that a file stores.
struct ConstantEdits {
  std::map<std::string, Tensor> weights;
  /// For one node alone: an input by its position, and an attribute by its name.
  std::map<std::pair<NodeId, size_t>, Tensor> inputs;
  std::multimap<NodeId, std::pair<std::string, Constant>> attributes;
  /// One for each editing hook: that it is applied, or why not.
  std::vector<std::string> notes;
};

/// A hook is applied if its edit reads and changes nothing but weights, constants and attributes.
ConstantEdits constantEditsOf(const Model& model, const Session& session);

}  // namespace hookscope::onnx
