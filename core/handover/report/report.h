#pragma once

#include <memory>
#include <stop_token>

#include "core/analysis/finding.h"
#include "core/graph/model.h"

namespace hookscope {

/// Writes one HTML page that needs nothing else. For `report.html`, the ops around finding N also go beside it as
/// `report-finding-N.onnx`, and their inputs and results as `report-finding-N.npz`. It runs the session and its
/// float32 shadow on the calling thread. If it is stopped it writes nothing, and returns false.
bool writeDiagnosisReport(const std::shared_ptr<const Model>& model, const Session& session, const Diagnosis& diagnosis,
                          const Path& page, const std::stop_token& stop = {});

}  // namespace hookscope
