#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "core/formats/paddle/lowering.h"
#include "core/formats/paddle/weights.h"

namespace hookscope::paddle {

/// The `.hookscope.zip` that `hookscope.export` writes beside a PIR program; docs/exporting-paddle.md has the format.
/// Its methods are in the order of their use.
class SideFile {
 public:
  /// Null if there is none, or if it was written for another program, which becomes a note.
  static std::unique_ptr<SideFile> open(const MappedFile& program, Model& model);
  SideFile(Path path, const nlohmann::json& manifest, Bytes tensors);
  ~SideFile();

  WeightNamings weightNamings() const;
  /// Gives the ops their calls and source lines.
  void annotate(Program& program, GraphBuilder& builder) const;
  void setSignatures(const Lowering& lowering, GraphBuilder& builder) const;
  void applyTo(Model& model) const;

 private:
  Path path_;
  std::unique_ptr<const nlohmann::json> manifest_;
  Bytes tensors_;
};

}  // namespace hookscope::paddle
