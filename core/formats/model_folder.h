#pragma once

#include "core/base/files.h"

namespace hookscope {

/// The path of a file that comes with `anchor`, named relative to its folder. It need not exist. An Error if `..`, an
/// absolute name or a link leads out of that folder, so that a model from a stranger cannot show the user's files as
/// its own. Links may lead to where `anchor` itself is stored, and to the blobs of a Hugging Face snapshot.
Path fileBeside(const Path& anchor, const Path& name);

}  // namespace hookscope
