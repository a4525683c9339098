#pragma once

#include <string_view>
#include <vector>

#include "core/graph/graph.h"
#include "core/trace/events.h"

/// The keys of a stored run, for its writer and its reader alike: `field(key, member)` does the one or the other.
/// They are a stored format, so keys and names may be added, but never changed.
namespace hookscope::stored {

constexpr const char* kRunEntry = "run/trace.json";
constexpr const char* kTensorFolder = "run/tensors/";

/// A run as it is written. Tensor records stand in a table, and are named by their place in it.
struct Run {
  std::string format;
  bool isTraining = false;
  SiteTree sites;
  std::vector<Value> values;
  std::vector<HookSummary> hooks;
  std::vector<CallEvent> calls;
  std::vector<GradientEvent> gradients;
  std::vector<CastEvent> casts;
  std::vector<HookEvent> captures;
  std::vector<StepEvent> steps;
  std::optional<ResultEvent> result;
  std::optional<Place> failedAt;
  std::string failure;
};

using Names = std::vector<std::string_view>;
inline Names namesOf(Phase /*any*/) { return {"forward", "backward"}; }
inline Names namesOf(SiteKind /*any*/) { return {"module", "op", "value"}; }
inline Names namesOf(ValueRole /*any*/) { return {"computed", "input", "parameter", "buffer", "constant"}; }
inline Names namesOf(TreeKind /*any*/) { return {"constant", "tensor", "list", "dict"}; }
inline Names namesOf(HookKind /*any*/) { return {"pre", "forward", "gradient", "state_dict"}; }
inline Names namesOf(CaptureMode /*any*/) { return {"none", "stats", "tensor"}; }

void fieldsOf(SourceLine& line, const auto& field) {
  field("file", line.file);
  field("line", line.line);
  field("code", line.code);
}

void fieldsOf(Site& site, const auto& field) {
  field("kind", site.kind);
  field("name", site.name);
  field("type", site.type);
  field("plain_type", site.plainType);
  field("aliases", site.aliases);
  field("role", site.role);
  field("called", site.isCalled);
  field("source", site.source);
  field("parent", site.parent);
  field("children", site.children);
}

void fieldsOf(Dimension& size, const auto& field) {
  field("size", size.size);
  field("symbol", size.symbol);
}

void fieldsOf(Value& value, const auto& field) {
  field("name", value.name);
  field("role", value.role);
  field("dtype", value.dtype);
  field("shape", value.shape);
  field("number", value.isNumber);
  field("site", value.site);
}

void fieldsOf(Place& place, const auto& field) {
  field("step", place.step);
  field("phase", place.phase);
  field("site", place.site);
  field("call", place.call);
}

void fieldsOf(Statistics& of, const auto& field) {
  field("count", of.count);
  field("nan", of.nan);
  field("inf", of.inf);
  field("zeros", of.zeros);
  field("min", of.min);
  field("max", of.max);
  field("mean", of.mean);
  field("std", of.std);
  field("norm", of.norm);
  field("smallest", of.smallestMagnitude);
}

void fieldsOf(Histogram& histogram, const auto& field) {
  field("low", histogram.low);
  field("high", histogram.high);
  field("linear", histogram.linear);
  field("by_exponent", histogram.byExponent);
}

/// A row of the table of tensor records.
struct Row {
  DType dtype = DType::Float32;
  Shape shape;
  Statistics statistics;
  std::optional<Histogram> histogram;
  std::string entry;  ///< That holds its elements, if they were kept.
};

void fieldsOf(Row& row, const auto& field) {
  field("dtype", row.dtype);
  field("shape", row.shape);
  field("statistics", row.statistics);
  field("histogram", row.histogram);
  field("entry", row.entry);
}

void fieldsOf(Record& record, const auto& field) {
  field("kind", record.kind);
  if (record.isLeaf()) field("tensor", record.leaf);
  if (record.isConstant()) field("value", record.constant);
  if (record.isLeaf() || record.isConstant()) return;
  field("items", record.items);
  field("keys", record.keys);
}

void fieldsOf(CastLoss& loss, const auto& field) {
  field("overflowed", loss.overflowed);
  field("flushed", loss.flushed);
}

void fieldsOf(CallEvent& call, const auto& field) {
  field("place", call.place);
  field("seconds", call.seconds);
  field("output", call.output);
  field("args", call.args);
  field("kwargs", call.kwargs);
  field("rounding", call.rounding);
}

void fieldsOf(GradientEvent& event, const auto& field) {
  field("place", event.place);
  field("index", event.index);
  field("gradient", event.gradient);
}

void fieldsOf(Capture& capture, const auto& field) {
  field("slot", capture.slot);
  field("handed", capture.handed);
  field("edited", capture.edited);
}

void fieldsOf(HookEvent& event, const auto& field) {
  field("place", event.place);
  field("hook", event.name);
  field("kind", event.kind);
  field("capture", event.mode);
  field("site", event.siteLabel);
  field("captures", event.captures);
}

void fieldsOf(CastEvent& cast, const auto& field) {
  field("place", cast.place);
  field("value", cast.value);
  field("from", cast.from);
  field("to", cast.to);
  field("reason", cast.reason);
  field("count", cast.count);
  field("loss", cast.loss);
}

void fieldsOf(StepEvent& step, const auto& field) {
  field("step", step.step);
  field("steps", step.steps);
  field("loss", step.loss);
  field("scale", step.scale);
  field("skipped", step.skipped);
  field("gradient_norm", step.gradientNorm);
  field("has_loss", step.hasLoss);
  field("has_gradient_norm", step.hasGradientNorm);
  field("token", step.token);
  field("token_text", step.tokenText);
}

void fieldsOf(NamedRecord& named, const auto& field) {
  field("name", named.name);
  field("tensor", named.record);
}

void fieldsOf(ExpectationResult& expectation, const auto& field) {
  field("that", expectation.that);
  field("passed", expectation.passed);
}

void fieldsOf(ResultEvent& result, const auto& field) {
  field("outputs", result.outputs);
  field("loss", result.loss);
  field("gradients", result.gradients);
  field("expectations", result.expectations);
  field("forward_seconds", result.forwardSeconds);
  field("backward_seconds", result.backwardSeconds);
  field("ops_run", result.opsRun);
  field("ops_reused", result.opsReused);
  field("kept_bytes", result.keptBytes);
  field("warnings", result.warnings);
}

void fieldsOf(HookSummary& hook, const auto& field) {
  field("name", hook.name);
  field("sites", hook.sites);
}

void fieldsOf(Run& run, const auto& field) {
  field("model_format", run.format);
  field("training", run.isTraining);
  field("sites", run.sites);
  field("values", run.values);
  field("hooks", run.hooks);
  field("calls", run.calls);
  field("gradients", run.gradients);
  field("casts", run.casts);
  field("captures", run.captures);
  field("steps", run.steps);
  field("result", run.result);
  field("failed_at", run.failedAt);
  field("failure", run.failure);
}

}  // namespace hookscope::stored
