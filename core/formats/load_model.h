#pragma once

#include <memory>

#include "core/graph/model.h"

namespace hookscope {

/// Reads a model of any format as data. A model with unknown ops still opens.
std::shared_ptr<const Model> loadModel(const Path& named);

/// The extensions that loadModel() knows, each with its dot.
std::vector<std::string> modelExtensions();

}  // namespace hookscope
