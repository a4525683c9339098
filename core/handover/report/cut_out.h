#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/handover/report/cut_writer.h"

namespace hookscope::report {

/// The ops that ran around a finding, in running order.
struct Neighbourhood {
  std::vector<ComputedOp> ops;
  std::optional<size_t> cause;  ///< Its place among them; empty if it did not run.
};

struct CutOut {
  /// Empty if the op at which the fault starts cannot be written.
  std::optional<CutModel> model;
  std::vector<std::string> ops;
  /// Which ops are not in it and why, a sentence each.
  std::vector<std::string> omissions;
};

/// Makes small ONNX models of one model's ops.
class Cutter {
 public:
  explicit Cutter(const Model& model);

  /// Each op is first written alone and run, and is left out unless it gives what it gave in the model.
  /// Only the cause of an error is worth a large file.
  CutOut cutOut(const Neighbourhood& around, bool isError) const;

 private:
  CutWriter newWriter() const { return {model_.graph, source_ ? &*source_ : nullptr}; }
  void requireFaithful(const ComputedOp& op) const;

  const Model& model_;
  std::optional<onnx::ModelProto> source_;
};

}  // namespace hookscope::report
