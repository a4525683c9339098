#include "core/analysis/diagnose/diagnose.h"

namespace hookscope {

std::optional<DiagnosedRun> diagnose(const std::shared_ptr<const Model>&, const Session&, const DiagnoseOptions&) {
  fail("diagnosis is not built yet");
}

Verdict checkAgainstFloat32(const std::shared_ptr<const Model>&, const Session&, const std::stop_token&) {
  fail("diagnosis is not built yet");
}

}  // namespace hookscope
