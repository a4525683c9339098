#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/session/session.h"

namespace hookscope {

class UnpackedBundle;

/// What a session was read from.
struct SessionSource {
  std::string bytes;
  /// In the text's order, so that a hook keeps its comments however it is changed or moved.
  std::vector<HookId> hooks;
  /// Holds the session's files on disk if it came from a bundle; else null.
  std::shared_ptr<const UnpackedBundle> bundle;
};

/// Null unless the session came from a bundle.
inline const UnpackedBundle* bundleOf(const Session& session) {
  return session.source ? session.source->bundle.get() : nullptr;
}

}  // namespace hookscope
