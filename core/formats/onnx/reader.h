#pragma once

#include "core/graph/model.h"

namespace hookscope::onnx {

Model read(const std::shared_ptr<const MappedFile>& file);

}  // namespace hookscope::onnx
