#include "core/analysis/diagnose/remedies.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/analysis/diagnose/wording.h"

namespace hookscope::diagnosis {
namespace {

/// It masks as surely as -inf, and two of them still fit float16.
constexpr double kFiniteMask = 1e4;

Fix hookAt(const Study& study, const Call& call, HookKind kind, const std::string& edit, const std::string& summary) {
  const Site& site = study.sites()[call.place.site];
  HookSpec hook{.kind = kind,
                .at = site.label(),
                .withKwargs = edit.starts_with("kwargs"),
                .edit = edit,
                .capture = CaptureMode::None,
                .note = summary};
  // A hook's name is part of its captures' keys, where `/` parts the fields.
  std::string stem = "mend-" + site.name.substr(site.name.starts_with('/') ? 1 : 0);
  std::ranges::replace(stem, '/', '-');
  hook.name = stem;
  for (int i = 2; std::ranges::count(study.session.hooks, hook.name, &HookSpec::name) > 0; ++i)
    hook.name = fmt::format("{}-{}", stem, i);
  return {.summary = summary, .hooks = {hook}};
}

bool takesHooks(const Call& call) { return !call.isEdit() && call.place.site != kNoSite; }

/// The largest magnitude in a number or a stored constant; 0 for anything else.
double constantIn(const Study& study, const Operand& operand) {
  if (const auto* literal = std::get_if<double>(&operand.constant)) return *literal;
  if (const auto* literal = std::get_if<int64_t>(&operand.constant)) return static_cast<double>(*literal);
  if (!operand.isLeaf()) return 0;
  const ValueId value = study.graph().origin(operand.leaf);
  const ValueRole role = study.graph().values[value].role;
  if (role != ValueRole::Constant && role != ValueRole::Buffer) return 0;
  const Statistics statistics = statisticsOf(study.lab->model().weights.get(value));
  return statistics.max > -statistics.min ? statistics.max : statistics.min;
}

/// `args[i]` for each float tensor that the op reads.
std::vector<std::string> floatArgumentsOf(const Study& study, const Call& call) {
  const Operand& args = study.graph().nodes[call.key.node].args;
  std::vector<std::string> slots;
  for (size_t i = 0; i < args.items.size(); ++i) {
    const auto isThis = [&](const Read& read) {
      return isFloat(read.dtype) && read.value == study.graph().origin(args.items[i].leaf);
    };
    if (args.items[i].isLeaf() && std::ranges::any_of(call.reads, isThis)) slots.push_back(fmt::format("args[{}]", i));
  }
  return slots;
}

bool readsInfinity(const Profile& profile, const Call& call) {
  return std::isinf(call.largestGiven) || std::ranges::any_of(call.reads, [&](const Read& read) {
           return read.producer != kNoCall && profile.calls[read.producer].statistics.inf > 0;
         });
}

/// A bound on what an op reads. In `value`, {0} stands for that tensor.
struct Guard {
  std::string value;
  std::string how;
  /// It is what such an op needs, so it also holds for other inputs than those at hand.
  bool suits = false;
};

std::vector<Guard> domainGuardsOf(const Study& study, const Call& call) {
  const Call* own = study.actual->profile.find(call.key);
  const bool isLow = own != nullptr && own->touchesLowPrecision;
  const char* tiny = isLow ? "1e-4" : "1e-12";
  const char* nearlyOne = isLow ? "0.996" : "0.9999999";
  const int largestExponent = isLow ? 10 : 80;
  const std::string_view op = canonicalOf(study, call);
  const bool isMasked = readsInfinity(study.shadow->profile, call);
  std::vector<Guard> guards;
  // A finite mask would swallow such a row's digits in 16 bits.
  if (isMasked && op.ends_with("softmax"))
    guards.push_back({"where(all(isinf({0}), axis=-1)[..., None], 0, {0})", "at 0 in rows that are all -inf", true});
  guards.insert(guards.end(),
                {{fmt::format("maximum({{0}}, -{})", kFiniteMask),
                  fmt::format("finite, with -{} for -inf", kFiniteMask), isMasked},
                 {fmt::format("maximum({{0}}, {})", tiny), fmt::format("at or above {}", tiny),
                  op.starts_with("log") || op.ends_with("sqrt") || op == "pow"},
                 {fmt::format("where({{0}} == 0, {}, {{0}})", tiny),
                  fmt::format("away from 0, with {} in its place", tiny), op == "div" || op == "reciprocal"},
                 {fmt::format("clip({{0}}, -{0}, {0})", nearlyOne), fmt::format("within ±{}", nearlyOne),
                  op == "acos" || op == "asin" || op == "atanh"},
                 {fmt::format("minimum({{0}}, {})", largestExponent), fmt::format("at or below {}", largestExponent),
                  op.starts_with("exp")}});
  // This one changes no power that float32 holds.
  if (op.starts_with("exp")) guards.push_back({"minimum({0}, 88.72)", "at or below 88.72, where float32 ends", true});
  std::ranges::stable_partition(guards, &Guard::suits);
  // Any other bound would hide an infinity in the data.
  if (isMasked) std::erase_if(guards, std::not_fn(&Guard::suits));
  return guards;
}

void addDomainGuards(const Study& study, const Call& call, std::vector<Fix>& fixes) {
  const std::string& name = study.sites()[call.place.site].name;
  std::vector<std::string> slots = floatArgumentsOf(study, call);
  // A divisor comes last.
  std::ranges::reverse(slots);
  for (const Guard& guard : domainGuardsOf(study, call)) {
    for (const std::string& x : slots) {
      fixes.push_back(hookAt(study, call, HookKind::Pre, x + " = " + fmt::format(fmt::runtime(guard.value), x),
                             fmt::format("Keep what {} reads {}.", name, guard.how)));
    }
  }
}

bool isStepFunction(std::string_view op) {
  return op == "round" || op == "floor" || op == "ceil" || op == "trunc" || op == "sign";
}

}  // namespace

std::optional<Fix> clampOfConstant(const Study& study, CallIndex index) {
  if (index < 0 || !takesHooks(study.actual->profile.calls[index])) return std::nullopt;
  const Call& call = study.actual->profile.calls[index];
  const Node& node = study.graph().nodes[call.key.node];
  if (!isLowPrecision(call.dtype)) return std::nullopt;
  for (const Operand* group : {&node.args, &node.kwargs}) {
    for (size_t i = 0; i < group->items.size(); ++i) {
      const double constant = constantIn(study, group->items[i]);
      if (!std::isfinite(constant) || std::abs(constant) < limitsOf(call.dtype).largest / 2) continue;
      const std::string slot =
          group == &node.args ? fmt::format("args[{}]", i) : fmt::format("kwargs['{}']", group->keys[i]);
      const double smaller = std::copysign(kFiniteMask, constant);
      const std::string value = group->items[i].isLeaf() ? fmt::format("clip({0}, -{1}, {1})", slot, kFiniteMask)
                                                         : fmt::format("{:.1f}", smaller);
      return hookAt(study, call, HookKind::Pre, fmt::format("{} = {}", slot, value),
                    fmt::format("Give {} the constant {} in place of {}.", study.sites()[call.place.site].name,
                                number(smaller), number(constant)));
    }
  }
  return std::nullopt;
}

std::vector<Fix> lossScalesFor(const Study& study) {
  constexpr double kUsualScale = 65536;
  constexpr double kHeadroom = 8;
  double peak = 0;
  for (const Call& call : study.shadow->profile.calls) peak = std::max(peak, call.flow.peak);
  if (!study.session.backward || peak == 0) return {};
  const double present = study.session.backward->lossScale;
  const double most = std::exp2(std::floor(std::log2(present * limitsOf(DType::Float16).largest / kHeadroom / peak)));
  std::vector<Fix> fixes;
  for (const double scale : {std::min(most, kUsualScale), most, most / 16}) {
    if (scale == present || std::ranges::count(fixes, std::optional(scale), &Fix::lossScale) > 0) continue;
    const std::string summary = scale >= 1 ? fmt::format("Set the loss scale to {:.0f}.", scale)
                                           : fmt::format("Set the loss scale to 1/{:.0f}.", 1 / scale);
    fixes.push_back({.summary = summary, .lossScale = scale});
  }
  return fixes;
}

std::optional<Fix> switchToBFloat16(const Study& study) {
  const PrecisionSpec& precision = study.session.precision;
  if (precision.policy == Policy::None || precision.dtype != DType::Float16) return std::nullopt;
  return Fix{.summary = "Use bfloat16, which has float32's range and fewer digits than float16.",
             .dtype = DType::BFloat16};
}

std::vector<Fix> guardsFor(const Study& study, const Cause& cause) {
  const Profile& profile = study.shadow->profile;
  if (cause.call < 0 || !takesHooks(profile.calls[cause.call])) return {};
  const Call& call = profile.calls[cause.call];
  if (cause.finding.kind == "gradient-missing") {
    if (!isStepFunction(canonicalOf(study, call))) return {};
    return {hookAt(study, call, HookKind::Forward, "output = detach(output) + (args[0] - detach(args[0]))",
                   fmt::format("Pass the gradient straight through {}.", study.sites()[call.place.site].name))};
  }
  std::vector<Fix> fixes;
  for (const Read& read : call.reads) {
    if (read.producer == kNoCall || profile.calls[read.producer].isFinite() || cause.finding.kind != "gradient-nan")
      continue;
    const Call& origin = profile.calls[originOfNonFinite(study.graph(), profile, read.producer)];
    if (takesHooks(origin)) addDomainGuards(study, origin, fixes);
  }
  // NaN in the data is for the user to mend: a guard would only hide it.
  if (!std::isnan(call.largestGiven)) addDomainGuards(study, call, fixes);
  return fixes;
}

void merge(Fix& fix, const Fix& more) {
  fix.opsChanged += more.opsChanged;
  fix.overrides.insert(fix.overrides.end(), more.overrides.begin(), more.overrides.end());
  fix.hooks.insert(fix.hooks.end(), more.hooks.begin(), more.hooks.end());
  if (more.lossScale) fix.lossScale = more.lossScale;
  if (more.dtype) fix.dtype = more.dtype;
}

}  // namespace hookscope::diagnosis
