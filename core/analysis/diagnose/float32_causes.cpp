#include <algorithm>
#include <cmath>
#include <span>

#include "core/analysis/diagnose/causes.h"
#include "core/analysis/diagnose/wording.h"
#include "core/base/text.h"

namespace hookscope::diagnosis {
namespace {

template <class Test>
CallIndex producerThat(const Profile& profile, CallIndex call, const Test& test) {
  for (const Read& read : profile.calls[call].reads) {
    if (read.producer != kNoCall && test(profile.calls[read.producer].statistics)) return read.producer;
  }
  return kNoCall;
}

template <class Test>
CallIndex followBack(const Profile& profile, CallIndex call, const Test& test) {
  for (CallIndex earlier = call; earlier != kNoCall; earlier = producerThat(profile, call, test)) call = earlier;
  return call;
}

bool hasNan(const Statistics& statistics) { return statistics.nan > 0; }
bool isAllZero(const Statistics& statistics) { return statistics.count > 0 && statistics.zeros == statistics.count; }
bool hasInfinity(const Statistics& statistics) { return statistics.inf > 0; }

/// Of the lanes along the last axis, how many are -inf from end to end.
int64_t fullyMaskedRows(const Tensor& tensor) {
  if (tensor.rank() == 0 || tensor.count() == 0 || elementOf(tensor.dtype()) != Element::Float) return 0;
  const Tensor values = tensor.contiguous();
  int64_t rows = 0;
  for (int64_t start = 0; start < values.count(); start += values.size(-1)) {
    const float* row = values.data<float>() + start;
    rows += std::all_of(row, row + values.size(-1), [](float x) { return std::isinf(x) && x < 0; }) ? 1 : 0;
  }
  return rows;
}

/// What the op reads at its first bad element; for an op that is not element-wise, its inputs' ranges.
std::string tellInputs(const CloseUp& closeUp, const Ints& elements, const Shape& shape) {
  std::vector<std::string> there;
  std::vector<std::string> ranges;
  for (const Tensor& input : closeUp.given) {
    if (!isFloat(input.dtype()) || input.count() == 0) continue;
    const Statistics statistics = statisticsOf(input);
    const bool isAligned = !elements.empty() && (input.shape() == shape || input.count() == 1);
    if (isAligned) there.push_back(number(input.at(input.count() == 1 ? 0 : elements[0])));
    ranges.push_back(fmt::format("{} to {}{}", number(statistics.min), number(statistics.max),
                                 statistics.zeros > 0 ? " with " + counted(statistics.zeros, "zero") : ""));
  }
  if (ranges.empty()) return {};
  if (there.size() == ranges.size()) return fmt::format(" At the first of them it reads {}.", join(there, " and "));
  return fmt::format(" It reads values from {}.", join(ranges, ", and from "));
}

std::string tellInvalidValue(const Study& study, CallIndex blamed, const CloseUp& closeUp, const Finding& finding) {
  const Profile& profile = study.shadow->profile;
  const Call& call = profile.calls[blamed];
  const std::string name = nameOf(study, call);
  const std::string gives = fmt::format("{} gives {}, in float32 too.", name, nonFinite(call.statistics));
  for (size_t i = 0; i < closeUp.given.size(); ++i) {
    const Read& read = call.reads[i];
    const Statistics statistics = statisticsOf(closeUp.given[i]);
    if (statistics.finite() == statistics.count) continue;
    if (const int64_t rows = fullyMaskedRows(closeUp.given[i]); rows > 0 && read.producer != kNoCall) {
      return fmt::format(
          "{} {} of what it reads {} -inf from end to end: the mask that {} puts in leaves nothing to look at.", gives,
          counted(rows, "row"), rows == 1 ? "is" : "are",
          nameOf(study, profile.calls[followBack(profile, read.producer, hasInfinity)]));
    }
    const bool isEdited = read.producer != kNoCall && profile.calls[read.producer].isFinite();
    return fmt::format("{} It reads {}, which {} {}.", gives, nameOf(study, profile, read),
                       isEdited ? "a hook has left with" : "has", nonFinite(statistics));
  }
  if (!std::isfinite(call.largestGiven))
    return fmt::format("{} The model itself spells out {} there.", gives, number(call.largestGiven));
  return gives + tellInputs(closeUp, finding.elements, finding.values.defined() ? finding.values.shape() : Shape());
}

Cause causeAtTheEnd(const Study& study, const Symptom& symptom, const char* kind, const std::string& reason) {
  Finding finding = findingAt(study, study.shadow->profile, kNoCall, Phase::Forward, &symptom);
  finding.kind = kind;
  finding.message = reason + inTheEnd(symptom);
  return {finding};
}

Cause causeOfInvalidValue(const Study& study, const Symptom& symptom) {
  const Profile& profile = study.shadow->profile;
  if (symptom.output < 0)
    return causeAtTheEnd(study, symptom, "invalid-value",
                         "The outputs are finite, but the loss expression makes an invalid value of them.");
  const CallIndex end = symptom.output < profile.outputs.size() ? profile.outputs[symptom.output] : kNoCall;
  if (end == kNoCall)
    return causeAtTheEnd(study, symptom, "invalid-value",
                         "The model hands on an input or a weight that is not finite.");
  const CallIndex blamed = originOfNonFinite(study.graph(), profile, end);
  const Call& call = profile.calls[blamed];
  const CloseUp closeUp = study.lab->closeUp(float32Shadow(study.session), {call.key, call.place.step});
  Finding finding = findingAt(study, profile, blamed, Phase::Forward, &symptom);
  finding.kind = "invalid-value";
  if (!closeUp.results.empty()) attachValues(finding, closeUp.results[0], {});
  finding.message = tellInvalidValue(study, blamed, closeUp, finding) + inTheEnd(symptom);
  return {finding, blamed};
}

/// Without the tensor that an op such as `type_as` only takes a dtype or a shape from.
std::span<const Read> operandsOf(const Study& study, const Call& call) {
  const bool hasPattern = call.reads.size() == 2 && canonicalOf(study, call).ends_with("_as");
  return std::span(call.reads).first(hasPattern ? 1 : call.reads.size());
}

/// How surely an op whose result has no gradient is what cuts it off. A comparison may only serve a mask, and most
/// such ops that give floats, like `zeros_like`, never look at the values.
int surenessOfDeadEnd(const Study& study, const Call& call) {
  if (!isFloat(call.dtype)) return call.dtype == DType::Bool ? 2 : 3;
  const bool isDetached =
      call.isEdit() || study.graph().nodes[call.key.node].noGradient || canonicalOf(study, call).starts_with("detach");
  return isDetached ? 4 : 1;
}

/// The op at which the gradient stops, on its way back to the leaf.
CallIndex findCut(const Study& study, SiteId leaf) {
  const Profile& profile = study.shadow->profile;
  const std::vector<Call>& calls = profile.calls;
  const std::vector<bool> isUsed = profile.feedsOutputs();
  std::vector<bool> carries(calls.size());
  const auto comesFromLeaf = [&](const Read& read) {
    return read.producer != kNoCall ? carries[read.producer]
                                    : read.value != kNone && study.graph().values[read.value].site == leaf;
  };
  constexpr int kCertain = 5;
  CallIndex cut = kNoCall;
  int surest = 0;
  for (CallIndex i = 0; i < calls.size(); ++i) {
    const Call& call = calls[i];
    const std::span<const Read> operands = operandsOf(study, call);
    if (std::ranges::none_of(operands, comesFromLeaf)) continue;
    carries[i] = !call.slots.empty();
    if (!isUsed[i] || call.givesNumber) continue;
    const bool handsNothing =
        call.isEdit()
            ? calls[i - 1].flow.arrived.absMax() == 0
            : std::ranges::none_of(operands, [&](const Read& r) { return comesFromLeaf(r) && r.handedMax > 0; });
    int sureness = call.slots.empty() ? surenessOfDeadEnd(study, call) : 0;
    if (call.flow.arrived.absMax() > 0 && handsNothing) sureness = kCertain;
    if (sureness > 0 && sureness >= surest) {
      cut = i;
      surest = sureness;
    }
  }
  if (surest != kCertain) return cut;
  // A dead unit before a product also takes the gradient from the product's other factor.
  const CallIndex firstZero = followBack(profile, cut, isAllZero);
  const Flow& flow = calls[firstZero].flow;
  return flow.arrived.absMax() > 0 && flow.peak == 0 ? firstZero : cut;
}

std::string tellCut(const Study& study, const Call& call, const CloseUp& closeUp) {
  const std::string name = nameOf(study, call);
  if (call.slots.empty() && !isFloat(call.dtype))
    return fmt::format("{} answers in {}, and no gradient goes back through that.", name, nameOf(call.dtype));
  if (call.slots.empty())
    return fmt::format("{} detaches its result, or runs without gradients, so none goes back through it.", name);
  const std::string gets = fmt::format("{} gets a gradient of up to {}", name, number(call.flow.arrived.absMax()));
  if (call.flow.wasEdited) return gets + ", and a gradient hook leaves nothing of it.";
  for (size_t i = 0; i < closeUp.given.size(); ++i) {
    // A lone zero is a bound or a fill, unless it is a factor.
    const bool mayErase = closeUp.given[i].count() > 1 || canonicalOf(study, call) == "mul";
    if (closeUp.given.size() > 1 && mayErase && isAllZero(statisticsOf(closeUp.given[i]))) {
      return fmt::format("{} and hands back zero, since {} is all zero.", gets,
                         nameOf(study, study.shadow->profile, call.reads[i]));
    }
  }
  return fmt::format("{} and hands back zero: its slope is 0 at every value that it reads.{}", gets,
                     tellInputs(closeUp, {}, {}));
}

}  // namespace

CallIndex originOfNonFinite(const Graph& graph, const Profile& profile, CallIndex call) {
  if (profile.calls[call].statistics.nan == 0) return followBack(profile, call, hasInfinity);
  const CallIndex firstNan = followBack(profile, call, hasNan);
  if (std::isnan(profile.calls[firstNan].largestGiven)) return firstNan;
  const CallIndex firstInfinity = followBack(profile, firstNan, hasInfinity);
  // An infinity that the model spells out is a mask. The fault lies with the op that cannot take it.
  const Call& origin = profile.calls[firstInfinity];
  const bool readsBadInput = std::ranges::any_of(origin.reads, [&](const Read& read) {
    return read.value != kNone && graph.values[read.value].role == ValueRole::Input && isFloat(read.dtype);
  });
  return std::isinf(origin.largestGiven) && !readsBadInput ? firstNan : firstInfinity;
}

Cause causeOfBadGradient(const Study& study, const Symptom& symptom) {
  const Profile& profile = study.shadow->profile;
  const auto isSpoiltLeaf = [&](const Read& read) {
    return read.wasHandedNonFinite && read.producer == kNoCall && read.value != kNone &&
           (symptom.leaf == kNoSite || study.graph().values[read.value].site == symptom.leaf);
  };
  auto blamed = static_cast<CallIndex>(profile.calls.size()) - 1;
  while (blamed >= 0 && std::ranges::none_of(profile.calls[blamed].reads, isSpoiltLeaf)) --blamed;
  while (blamed >= 0 && profile.calls[blamed].flow.spoiltBy != kNoCall) blamed = profile.calls[blamed].flow.spoiltBy;
  if (blamed < 0) {
    return causeAtTheEnd(study, symptom, "gradient-nan",
                         blamed == kLoss ? "The loss expression hands back a gradient that is not finite."
                                         : "A hook makes the gradient NaN or infinite.");
  }
  const Call& call = profile.calls[blamed];
  const CloseUp closeUp =
      study.lab->closeUp(float32Shadow(study.session), {call.key, call.place.step, Phase::Backward});
  Finding finding = findingAt(study, profile, blamed, Phase::Backward, &symptom);
  finding.kind = "gradient-nan";
  attachValues(finding, closeUp.gradient, {});
  const bool isKnown = finding.values.defined() && !finding.elements.empty();
  finding.message = fmt::format("{} gets a finite gradient and {} {}, in float32 too.", nameOf(study, call),
                                call.flow.wasEdited ? "after a gradient hook hands back" : "hands back",
                                isKnown ? nonFinite(statisticsOf(finding.values)) : "one that is not");
  finding.message += tellInputs(closeUp, finding.elements, isKnown ? finding.values.shape() : Shape());
  const auto isBad = [](const Statistics& statistics) { return statistics.finite() < statistics.count; };
  if (const CallIndex bad = call.isFinite() ? producerThat(profile, blamed, isBad) : blamed; bad != kNoCall) {
    finding.message += fmt::format(
        " The forward pass drops what {} makes of such values, but a gradient of 0 times that is still NaN.",
        nameOf(study, profile.calls[originOfNonFinite(study.graph(), profile, bad)]));
  }
  finding.message += inTheEnd(symptom);
  return {finding, blamed};
}

Cause causeOfZeroGradient(const Study& study, const Symptom& symptom) {
  const Profile& profile = study.shadow->profile;
  const CallIndex cut = findCut(study, symptom.leaf);
  if (cut == kNoCall) {
    const std::vector<CallIndex> readers = readersOf(study.graph(), profile, symptom.leaf);
    const std::string& leaf = study.sites()[symptom.leaf].name;
    if (readers.empty()) return causeAtTheEnd(study, symptom, "gradient-missing", fmt::format("No op reads {}.", leaf));
    Finding finding = findingAt(study, profile, readers.back(), Phase::Backward, &symptom);
    const Call& reader = profile.calls[readers.back()];
    finding.kind = "gradient-missing";
    finding.message =
        fmt::format("{} reads {}, but {}.", nameOf(study, reader), leaf,
                    reader.flow.arrived.absMax() > 0 ? "what it hands back adds up to zero, or a hook erases it"
                                                     : "the loss does not change with its result") +
        inTheEnd(symptom);
    return {finding, readers.back()};
  }
  const Call& call = profile.calls[cut];
  const CloseUp closeUp = study.lab->closeUp(float32Shadow(study.session), {call.key, call.place.step});
  Finding finding = findingAt(study, profile, cut, Phase::Backward, &symptom);
  const double arrived = call.flow.arrived.absMax();
  const bool hasFaded = arrived > 0 && arrived < limitsOf(DType::Float32).smallestNormal;
  finding.kind = hasFaded ? "gradient-underflow" : "gradient-missing";
  finding.message =
      hasFaded ? fmt::format("The gradient has faded to {} when it reaches {}, and even float32 loses the rest.",
                             number(arrived), nameOf(study, call))
               : tellCut(study, call, closeUp);
  finding.message += inTheEnd(symptom);
  if (!closeUp.results.empty()) attachValues(finding, closeUp.results[0], {});
  return {finding, cut};
}

Cause causeInFloat32(const Study& study, const Symptom& symptom) {
  if (symptom.kind == Symptom::Kind::Zero) return causeOfZeroGradient(study, symptom);
  if (symptom.kind == Symptom::Kind::Expectation)
    return causeAtTheEnd(study, symptom, "expectation",
                         "Float32 gives the same answer, so precision is not the cause.");
  return symptom.isGradient ? causeOfBadGradient(study, symptom) : causeOfInvalidValue(study, symptom);
}

}  // namespace hookscope::diagnosis
