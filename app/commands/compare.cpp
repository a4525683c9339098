#include <algorithm>

#include "app/commands/commands.h"
#include "app/commands/model_loading.h"
#include "app/commands/terminal.h"
#include "core/analysis/compare/reports.h"
#include "core/engine/shared_inputs.h"

namespace hookscope::commands {
namespace {

using namespace hookscope::compare;

/// A screenful of modules: those around the first divergence, or else the ones with the largest errors.
std::vector<const ComparedTensor*> rowsToPrint(const Comparison& comparison, Phase phase) {
  constexpr size_t kMostRows = 16;
  constexpr size_t kRowsBefore = 5;
  std::vector<const ComparedTensor*> rows;
  const ComparedTensor* const first = comparison.first ? &comparison.tensors[comparison.first->tensor] : nullptr;
  for (const ComparedTensor& row : comparison.tensors) {
    const bool isCompared = row.in(phase).verdict != Verdict::Unmatched;
    if (!row.isOutput() && (&row == first || (row.kind == SiteKind::Module && isCompared))) rows.push_back(&row);
  }
  if (phase == Phase::Backward) std::ranges::reverse(rows);
  if (const auto found = std::ranges::find(rows, first); found != rows.end()) {
    rows.erase(rows.begin(), found - std::min<ptrdiff_t>(found - rows.begin(), kRowsBefore));
    rows.resize(std::min(rows.size(), kMostRows));
  } else {
    std::ranges::stable_sort(rows, std::greater(),
                             [](const ComparedTensor* row) { return row->value.difference.error; });
    rows.resize(std::min(rows.size(), kRowsBefore));
    std::erase_if(rows, [](const ComparedTensor* row) { return row->value.difference.error == 0; });
  }
  for (const ComparedTensor& row : comparison.tensors) {
    if (row.isOutput() && (row.index < static_cast<int>(kRowsBefore) || &row == first)) rows.push_back(&row);
  }
  return rows;
}

void printSummary(const Comparison& comparison) {
  const Phase phase = comparison.first ? comparison.first->phase : Phase::Forward;
  const std::vector<const ComparedTensor*> rows = rowsToPrint(comparison, phase);
  size_t width = 0;
  for (const ComparedTensor* row : rows) width = std::max(width, row->title().size());
  say("{:{}}  {}\n", "", width, phase == Phase::Forward ? "error" : "error of the gradient");
  for (const ComparedTensor* row : rows) {
    const Quantity& quantity = row->in(phase);
    const bool isFirst = comparison.first && row == &comparison.tensors[comparison.first->tensor];
    say("{:{}}  {:8}  {}{}\n", row->title(), width,
        quantity.verdict == Verdict::Unmatched ? "" : fmt::format("{:.2g}", quantity.difference.error),
        nameOf(quantity.verdict), isFirst ? "  <- first" : "");
  }
  std::vector<ComparedTensor> modules;
  std::ranges::copy_if(comparison.tensors, std::back_inserter(modules),
                       [](const ComparedTensor& row) { return row.kind == SiteKind::Module && !row.isOutput(); });
  const auto folded = std::ranges::count(modules, Match::Folded, &ComparedTensor::match);
  const auto unmatched = std::ranges::count(modules, Match::None, &ComparedTensor::match);
  say("\n{} of {} module outputs compared", std::ssize(modules) - folded - unmatched, modules.size());
  if (folded > 0) say("; {} folded into a batch norm", folded);
  say(".\n");
  for (const std::string& note : comparison.notes) say("{}\n", note);
  say("{}\n", comparison.summary());
}

}  // namespace

int compare(const Path& first, const Path& second, const Path& out, std::optional<double> tolerance) {
  Session a = openSession(first);
  Session b = openSession(second);
  const std::shared_ptr<const Model> modelA = loadAndCheckModel(a);
  const std::shared_ptr<const Model> modelB = isSameFile(a.model, b.model) ? modelA : loadAndCheckModel(b);
  const std::optional<std::string> note = shareInputs(*modelA, a, *modelB, b);
  createFolder(out);
  const RecordedRun runA = recordRun(modelA, a);
  Comparison comparison = compareRuns(runA, recordRun(modelB, b), tolerance);
  if (note) comparison.notes.insert(comparison.notes.begin(), *note);

  writeComparison(comparison, {first, second}, out);
  printSummary(comparison);
  say("wrote {} and {}\n", (out / "report.json").string(), (out / "tensors.npz").string());
  return comparison.first ? kCheckFailed : kDone;
}

}  // namespace hookscope::commands
