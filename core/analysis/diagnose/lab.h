#pragma once

#include <memory>

#include "core/analysis/diagnose/diagnose.h"
#include "core/analysis/diagnose/outcome.h"
#include "core/analysis/diagnose/profiler.h"
#include "core/engine/engine.h"

namespace hookscope::diagnosis {

/// Thrown when the user stops the diagnosis.
struct Stopped {};

struct Observed {
  Outcome outcome;
  Profile profile;
};
using ObservedPtr = std::shared_ptr<const Observed>;

/// Makes a diagnosis's runs, and counts them.
class Lab {
 public:
  Lab(const std::shared_ptr<const Model>& model, const DiagnoseOptions& options)
      : model_(*model), options_(options), engine_(model) {}

  const Model& model() const { return model_; }
  int runs() const { return runs_; }

  /// The run as the user would see it.
  Trace trace(const Session& session);
  /// With `trace`, that is made by the same run.
  ObservedPtr observe(const Session& session, std::optional<Trace>* trace = nullptr);
  CloseUp closeUp(const Session& session, const Focus& focus);
  /// Starts at the first op that differs from the last attempt's. Given a shadow, it gives up once an op's result
  /// is all NaN where the shadow's is not.
  Outcome attempt(const Session& session, const Profile* shadow = nullptr);

  /// What follows is this part of the whole work.
  void beginPart(int part, int parts);
  /// `fraction` is of the present part.
  void report(const std::string& stage, double fraction);

 private:
  Trace run(const Session& session, const RunOptions& options, Profiler* profiler = nullptr);

  const Model& model_;
  const DiagnoseOptions& options_;
  Engine engine_;
  int runs_ = 0;
  int part_ = 0;
  int parts_ = 1;
  double reached_ = 0;
};

}  // namespace hookscope::diagnosis
