#include "ui/models/source_text.h"

#include <QStringList>
#include <algorithm>
#include <optional>

#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

QString placeOf(const SourceLine& frame) { return toQt(frame.file) + ':' + QString::number(frame.line); }

}  // namespace

std::vector<SourceLine> sourceOf(const SiteTree& sites, SiteId site) {
  if (sites[site].kind == SiteKind::Value && sites[sites[site].parent].kind == SiteKind::Op) site = sites[site].parent;
  if (sites[site].kind != SiteKind::Module) return sites[site].source;
  std::optional<std::vector<SourceLine>> shared;
  const auto isSame = [](const SourceLine& a, const SourceLine& b) { return a.line == b.line && a.file == b.file; };
  for (std::vector<SiteId> pending{site}; !pending.empty() && !(shared && shared->empty());) {
    const Site& inner = sites[pending.back()];
    pending.pop_back();
    if (inner.kind == SiteKind::Module) pending.insert(pending.end(), inner.children.begin(), inner.children.end());
    const std::vector<SourceLine>& stack = inner.source;
    if (stack.empty()) continue;
    if (!shared) shared = stack;
    shared->erase(std::ranges::mismatch(*shared, stack, isSame).in1, shared->end());
  }
  return shared.value_or(std::vector<SourceLine>());
}

QString ownLineOf(const std::vector<SourceLine>& stack) {
  if (stack.empty()) return {};
  const auto own = std::find_if(stack.rbegin(), stack.rend(), [](const SourceLine& frame) {
    return frame.file.find("torch/nn/") == std::string::npos;
  });
  const SourceLine& frame = own == stack.rend() ? stack.back() : *own;
  return placeOf(frame).section('/', -1) + "  " + toQt(frame.code);
}

QString framesOf(const std::vector<SourceLine>& stack) {
  QStringList frames;
  for (const SourceLine& frame : stack) frames << placeOf(frame) + "\n    " + toQt(frame.code);
  return frames.join('\n');
}

}  // namespace hookscope::ui
