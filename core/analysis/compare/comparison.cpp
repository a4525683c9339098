#include "core/analysis/compare/comparison.h"

#include <algorithm>
#include <map>

#include "core/analysis/compare/divergence.h"
#include "core/engine/shared_inputs.h"
#include "core/hooks/site_pattern.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"

namespace hookscope::compare {
namespace {

double defaultTolerance(const RecordedRun& run) {
  double tolerance = 1e-4;
  for (const SeenTensor& tensor : run.tensors) {
    if (tensor.value.dtype == DType::BFloat16) return 5e-2;
    if (tensor.value.dtype == DType::Float16) tolerance = 2e-2;
  }
  return tolerance;
}

/// Computed from kept values each time that it is loaded.
class DerivedTensor final : public KeptTensor {
 public:
  explicit DerivedTensor(std::function<Tensor()> make) : make_(std::move(make)) {}
  Tensor load() const override { return make_(); }

 private:
  std::function<Tensor()> make_;
};

TensorRecord derived(const TensorRecord& record, const std::function<Tensor(const Tensor&)>& change) {
  const auto values =
      std::make_shared<const DerivedTensor>([kept = record.values, change] { return change(kept->load()); });
  const Tensor tensor = values->load();
  return {record.dtype, tensor.shape(), statisticsOf(tensor), nullptr, values};
}

std::optional<TensorRecord> unscaledGradient(const RecordedRun& run, const SeenTensor& tensor) {
  if (!tensor.gradient || run.lossScale == 1) return tensor.gradient;
  return derived(*tensor.gradient, [scale = run.lossScale](const Tensor& scaled) {
    return ops::div(isLowPrecision(scaled.dtype()) ? scaled.labelled(DType::Float32) : scaled, Tensor::number(scale));
  });
}

/// A gradient that reaches a tensor in only one run, as behind a detach, is zero in the other.
void fillMissing(Quantity& gradient) {
  auto& [a, b] = gradient.records;
  if (a && !b) b = derived(*a, ops::zerosLike);
  if (b && !a) a = derived(*b, ops::zerosLike);
}

ComparedTensor named(const SiteTree& sites, SiteId id) {
  const Site& site = sites[id];
  return {.label = site.label(), .module = sites[moduleOf(sites, id)].name, .type = site.type, .kind = site.kind};
}

size_t moduleResultsIn(const RecordedRun& run) {
  return std::ranges::count(run.tensors, SiteKind::Module,
                            [&](const SeenTensor& tensor) { return run.model->sites()[tensor.site].kind; });
}

class Comparer {
 public:
  Comparer(const RecordedRun& a, const RecordedRun& b, double tolerance)
      : runs_{&a, &b},
        isSameModel_(haveSameSites(*a.model, *b.model)),
        guide_(!isSameModel_ && moduleResultsIn(b) > moduleResultsIn(a) ? 1 : 0),
        result_{.models = {a.model, b.model}, .tolerance = tolerance, .hasGradients = a.hasLoss && b.hasLoss} {}

  Comparison compare() {
    const RecordedRun& guide = *runs_[guide_];
    const std::vector<Counterpart> counterparts = align(guide, *runs_[1 - guide_], result_.tolerance);
    result_.tensors.reserve(counterparts.size());
    for (int i = 0; i < std::ssize(counterparts); ++i) addTensor(i, counterparts);
    if (result_.hasGradients) addParameters();
    findDivergence(guide, result_);
    if (result_.first) result_.first->message = describeDivergence(result_, {runs_[0], runs_[1]});
    dropIdleRows();
    addNotes();
    return std::move(result_);
  }

 private:
  void judge(Quantity& quantity, double leastScale = 0) const {
    const auto& [a, b] = quantity.records;
    if (!a || !b) return;
    quantity.difference = differenceBetween(a->values->load(), b->values->load(), leastScale);
    quantity.verdict = quantity.difference.error <= result_.tolerance ? Verdict::Agrees : Verdict::Heals;
  }

  void addTensor(int position, const std::vector<Counterpart>& counterparts) {
    const SeenTensor& own = runs_[guide_]->tensors[position];
    const Counterpart& counterpart = counterparts[position];
    ComparedTensor row = named(runs_[guide_]->model->sites(), own.site);
    row.call = own.call;
    row.index = own.index;
    row.match = counterpart.match;
    for (const int side : {0, 1}) {
      const int at = side == guide_ ? position : counterpart.tensor;
      if (at == kNone) continue;
      const SeenTensor& tensor = runs_[side]->tensors[at];
      row.spots[side] = {tensor.site, tensor.call};
      row.value.records[side] = tensor.value;
      if (result_.hasGradients) row.gradient.records[side] = unscaledGradient(*runs_[side], tensor);
    }
    if (isSameModel_ && counterpart.tensor != kNone) fillMissing(row.gradient);
    judge(row.value);
    judge(row.gradient);
    result_.tensors.push_back(std::move(row));
  }

  void addParameters() {
    std::vector<ComparedTensor> rows;
    // A bias before a softmax or a norm has a gradient of zero but for rounding, so its layer sets the scale.
    std::map<std::string, double> scales;
    for (const NamedRecord& first : runs_[0]->keptGradients) {
      const std::vector<NamedRecord>& others = runs_[1]->keptGradients;
      const auto second = std::ranges::find(others, first.name, &NamedRecord::name);
      const SiteId site = matchKept(runs_[0]->model->sites(), first.name).front().site;
      if (second == others.end() || runs_[0]->model->sites()[site].role == ValueRole::Input) continue;
      ComparedTensor row = named(runs_[0]->model->sites(), site);
      row.match = Match::Name;
      row.spots = {Spot{site}, Spot{matchKept(runs_[1]->model->sites(), first.name).front().site}};
      row.gradient.records = {first.record, laidOutLike(first.record, second->record)};
      scales[row.module] = std::max(scales[row.module], first.record.statistics.absMax());
      if (!isFolded(row.module)) rows.push_back(std::move(row));
    }
    for (ComparedTensor& row : rows) {
      judge(row.gradient, row.label.ends_with("bias") ? scales[row.module] : 0);
      result_.tensors.push_back(std::move(row));
    }
  }

  bool isFolded(const std::string& module) const {
    return !isSameModel_ && std::ranges::any_of(result_.tensors, [&](const ComparedTensor& row) {
      return row.match == Match::Folded && row.label == module;
    });
  }

  /// Paddle and ONNX hold a linear layer's weight transposed.
  TensorRecord laidOutLike(const TensorRecord& model, const TensorRecord& record) const {
    if (isSameModel_ || record.shape.size() != 2) return record;
    const TensorRecord transposed = derived(record, [](const Tensor& matrix) { return ops::transpose(matrix, 0, 1); });
    const auto distance = [&](const TensorRecord& to) {
      return differenceBetween(model.values->load(), to.values->load()).norm;
    };
    return distance(transposed) < distance(record) ? transposed : record;
  }

  /// Two files spell a model with different ops, so an op without a counterpart says nothing.
  void dropIdleRows() {
    std::vector<ComparedTensor> kept;
    std::optional<size_t> first;
    for (size_t i = 0; i < result_.tensors.size(); ++i) {
      ComparedTensor& row = result_.tensors[i];
      if (row.match == Match::Position && row.value.verdict == Verdict::Heals) {
        // A guess that the tensors after it do not bear out.
        row.match = Match::None;
        row.spots[1 - guide_] = {};
        for (Quantity* quantity : {&row.value, &row.gradient}) {
          quantity->records[1 - guide_].reset();
          quantity->verdict = Verdict::Unmatched;
        }
      }
      if (result_.first && result_.first->tensor == i) first = kept.size();
      if (isSameModel_ || row.kind != SiteKind::Op || row.match != Match::None || first == kept.size())
        kept.push_back(std::move(row));
    }
    result_.tensors = std::move(kept);
    if (result_.first && first) result_.first->tensor = *first;
  }

  void addNotes() {
    std::vector<std::string>& notes = result_.notes;
    const auto outputsOf = [](const RecordedRun* run) {
      return std::ranges::count(run->tensors, kRootSite, &SeenTensor::site);
    };
    if (outputsOf(runs_[0]) != outputsOf(runs_[1])) {
      notes.push_back(fmt::format("The runs have {} and {} outputs; only those in both are compared.",
                                  outputsOf(runs_[0]), outputsOf(runs_[1])));
    }
    if (runs_[0]->hasLoss != runs_[1]->hasLoss)
      notes.emplace_back("Only one run has a loss, so gradients are not compared.");
    if (runs_[0]->isTraining || runs_[1]->isTraining)
      notes.emplace_back("Of a training run, the last step is compared.");
    if (!isSameModel_ && (runs_[0]->model->isTraining || runs_[1]->model->isTraining))
      notes.emplace_back("A model is in training mode, and dropout draws other numbers in another file.");
  }

  std::array<const RecordedRun*, 2> runs_;
  bool isSameModel_;
  int guide_;  ///< The run whose tensors are the rows.
  Comparison result_;
};

}  // namespace

std::string ComparedTensor::title() const {
  std::string text = isOutput() ? fmt::format("output {}", index) : label;
  if (call > 0) text += fmt::format(", call {}", call);
  if (index > 0 && !isOutput()) text += fmt::format(", output {}", index);
  return text;
}

std::string Comparison::summary() const {
  if (first) return first->message;
  double largest = 0;
  int64_t healed = 0;
  for (const ComparedTensor& row : tensors) {
    if (row.isOutput()) largest = std::max(largest, row.value.difference.error);
    healed += row.kind == SiteKind::Module && row.value.verdict == Verdict::Heals ? 1 : 0;
  }
  std::string text = largest == 0 ? "No divergence: the outputs are identical"
                                  : fmt::format("No divergence: the outputs agree to {:.2g}", largest);
  text += hasGradients ? ", and the gradients agree." : ".";
  if (healed > 0)
    text += fmt::format(" {} a difference that heals.",
                        healed == 1 ? "1 module has" : fmt::format("{} modules have", healed));
  return text;
}

Comparison compareRuns(const RecordedRun& a, const RecordedRun& b, std::optional<double> tolerance) {
  return Comparer(a, b, tolerance.value_or(std::max(defaultTolerance(a), defaultTolerance(b)))).compare();
}

std::optional<std::string> shareInputs(const Model& modelA, Session& a, const Model& modelB, Session& b) {
  const auto lend = [](const Model& from, const Session& lender, const Model& to, Session& borrower) {
    borrower.inputs = borrowedInputs(from, lender, to);
    std::string note = fmt::format("Both runs take the inputs of {}.",
                                   (lender.file.empty() ? lender.model : lender.file).filename().string());
    if (borrower.inputs.size() < to.graph.main.inputs.size())
      note += fmt::format(" {} has further inputs, which keep their defaults.", to.path.filename().string());
    return note;
  };
  const bool mayBorrowA = borrowsInputs(a, b);
  if (!borrowsInputs(b, a)) return mayBorrowA ? std::optional(lend(modelB, b, modelA, a)) : std::nullopt;
  if (!mayBorrowA) return lend(modelA, a, modelB, b);
  // Neither names inputs. An example says more than defaults do, and one file may take fewer shapes than the other.
  const bool isLedByB = modelA.exampleInputs.empty() && !modelB.exampleInputs.empty();
  try {
    return isLedByB ? lend(modelB, b, modelA, a) : lend(modelA, a, modelB, b);
  } catch (const Error&) {
    return isLedByB ? lend(modelA, a, modelB, b) : lend(modelB, b, modelA, a);
  }
}

}  // namespace hookscope::compare
