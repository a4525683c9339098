#pragma once

#include <memory>
#include <vector>

#include "core/analysis/views/structure.h"
#include "ui/models/call_entries.h"
#include "ui/state/workspace.h"

namespace hookscope::ui {

using Kept = std::shared_ptr<const KeptTensor>;

/// What the views share: the workspace, and what is known of its model. All but the first need an open model.
class ViewContext {
 public:
  explicit ViewContext(Workspace& shown) : workspace(shown) {}

  const views::Structure& structure();
  const Trace& trace() const { return *workspace.view().trace(); }
  const Outline& outline() const;
  /// The whole model while nothing is selected.
  Selection selection() const;
  /// The selected call's own tensors, without what hooks captured.
  std::vector<CallEntry> tensors() const;
  /// A source's values in the run; null for kNone, or if they were not kept.
  Kept inputOf(int source);
  /// Empty if the model takes none.
  Shape pictureShape();
  bool takesPicture() { return !pictureShape().empty(); }
  /// How many rows a source's batch has, given the length of its sequences; 0 if that is not known.
  int64_t rowsOf(int source, int64_t length);

  Workspace& workspace;

 private:
  const TensorRecord* recordOf(int source);

  std::weak_ptr<const Model> modelRead_;
  views::Structure structure_;
};

}  // namespace hookscope::ui
