#include "ui/panels/views/view_context.h"

#include <algorithm>

#include "core/analysis/views/labels.h"
#include "ui/models/overview.h"

namespace hookscope::ui {

const views::Structure& ViewContext::structure() {
  const std::shared_ptr<const Model>& model = workspace.view().model();
  if (modelRead_.lock() != model) structure_ = views::structureOf(*model);
  modelRead_ = model;
  return structure_;
}

const Outline& ViewContext::outline() const { return *Overview::of(workspace.view()).outline(); }

Selection ViewContext::selection() const {
  if (!outline().isSite(workspace.view().selection().site)) return {kRootSite};
  return presentSelection(workspace.view(), outline());
}

std::vector<CallEntry> ViewContext::tensors() const {
  std::vector<CallEntry> entries = entriesOf(workspace.view(), outline(), selection());
  std::erase_if(entries, [](const CallEntry& entry) {
    return !entry.tensor || entry.hook || std::ranges::count(entry.tensor->shape, 0) > 0;
  });
  return entries;
}

const TensorRecord* ViewContext::recordOf(int source) {
  if (source == kNone) return nullptr;
  const SiteId site = workspace.model()->graph.values[structure().sources[source].input].site;
  return site == kNoSite || trace().at(site).calls.empty() ? nullptr : &trace().at(site).calls.back()->output.leaf;
}

Kept ViewContext::inputOf(int source) {
  const TensorRecord* record = recordOf(source);
  return record ? record->values : nullptr;
}

Shape ViewContext::pictureShape() {
  for (int source = 0; source < std::ssize(structure().sources); ++source) {
    if (const TensorRecord* record = recordOf(source); record && views::isPicture(record->shape)) return record->shape;
  }
  return {};
}

int64_t ViewContext::rowsOf(int source, int64_t length) {
  const TensorRecord* record = recordOf(source);
  if (!record || record->shape.size() < 2) return 0;
  const Shape& shape = record->shape;
  return shape[0] == length && shape[1] != length ? shape[1] : shape[0];
}

}  // namespace hookscope::ui
