#pragma once

#include <memory>
#include <vector>

#include "core/formats/zip_writer.h"
#include "core/graph/model.h"
#include "core/trace/trace.h"

namespace hookscope {

class ZipReader;

/// A run that can be looked at without its model.
struct StoredRun {
  /// It has sites and values, but no ops or weights.
  Model model;
  std::vector<EventPtr> events;
};

/// The archive entries for a run that has ended. All that it saw keeps its statistics and histogram. Values are kept
/// for outputs, kept gradients, `tensor` captures and the calls of `detailed`, which may be kNoSite.
std::vector<ZipEntryToWrite> storeRun(const Model& model, const Trace& trace, SiteId detailed);

/// Values are read from the archive when they are asked for. Events get the ids of the hooks of their names.
StoredRun readStoredRun(const std::shared_ptr<const ZipReader>& archive, const std::vector<HookSpec>& hooks);

}  // namespace hookscope
