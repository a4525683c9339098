#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/session/session.h"
#include "core/trace/stored_run.h"

namespace hookscope {

struct BundleOptions {
  bool withModel = false;
  /// Called now and then, and may throw to give up.
  std::function<void()> poll;
};

/// Fails unless the file would be taken for a bundle.
void checkBundleName(const Path& file);

/// Packs the session, the files that it names and a watched run of it that has ended. Returns the files that went in,
/// by their names in the bundle.
std::vector<std::string> saveBundle(const Model& model, const Session& session, const Trace& trace, const Path& file,
                                    const BundleOptions& options);

/// The run in the bundle that this session came from.
StoredRun storedRunOf(const Session& session);

}  // namespace hookscope
