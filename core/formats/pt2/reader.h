#pragma once

#include "core/graph/model.h"

namespace hookscope::pt2 {

/// Reads what `torch.export.save` wrote, with what `hookscope.export` adds to it.
Model read(const std::shared_ptr<const MappedFile>& file);

}  // namespace hookscope::pt2
