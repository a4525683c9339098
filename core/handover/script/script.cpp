#include "core/handover/script/script.h"

#include <algorithm>

#include "core/analysis/diagnose/diagnose.h"
#include "core/analysis/session_variants.h"
#include "core/base/text.h"
#include "core/engine/engine.h"
#include "core/handover/script/hook_code.h"
#include "core/handover/script/regions.h"

namespace hookscope {
namespace {

using namespace script;
using Level = PrecisionSpec::Level;

/// Each framework has only its own autocast.
PrecisionSpec precisionIn(Framework framework, PrecisionSpec spec) {
  const bool isTorch = spec.policy == Policy::TorchCuda || spec.policy == Policy::TorchCpu;
  if (framework == Framework::Paddle && isTorch) spec.policy = Policy::Paddle;
  if (framework == Framework::Torch && spec.policy == Policy::Paddle) spec.policy = Policy::TorchCuda;
  return spec;
}

std::string pythonList(const std::vector<std::string>& names) {
  std::vector<std::string> items;
  std::ranges::transform(names, std::back_inserter(items), pythonString);
  return "[" + join(items, ", ") + "]";
}

class ScriptWriter {
 public:
  ScriptWriter(const std::shared_ptr<const Model>& model, const Session& session, Framework framework,
               std::stop_token stop)
      : model_(model),
        session_(session),
        framework_(framework),
        stop_(std::move(stop)),
        precision_(precisionIn(framework, session.precision)),
        hooks_(translateHooks(*model, session, framework)),
        regions_(*model, precision_) {}

  Script write() {
    if (setsPrecision()) verify();
    noteWhatStays();
    script_.notes.insert(script_.notes.begin(), regions_.notes().begin(), regions_.notes().end());
    script_.notes.insert(script_.notes.begin(), hooks_.notes.begin(), hooks_.notes.end());
    const std::string code = constants() + hooks_.functions + applyFunction() + backwardFunction();
    const Prelude prelude = preludeFor(code, framework_);
    script_.text = fmt::format("{}\n{}{}\n\n# The rest is the same for every session.\n{}", header(), prelude.imports,
                               code, prelude.helpers);
    return std::move(script_);
  }

 private:
  bool setsPrecision() const { return precision_.policy != Policy::None || !precision_.overrides.empty(); }
  bool autocasts() const { return precision_.policy != Policy::None && precision_.policy != Policy::CastAll; }
  bool hasLowOverride() const {
    return std::ranges::any_of(precision_.overrides, isLowPrecision, &PrecisionOverride::dtype);
  }
  double lossScale() const { return session_.backward ? session_.backward->lossScale : 1; }
  std::string literal(const Constant& value) const { return pythonLiteral(value, framework_); }

  Verdict checkScript() const {
    Session eager = withHooks(session_, hooks_.carried);
    eager.precision = precision_;
    eager.precision.overrides = regions_.overrides();
    return checkAgainstFloat32(model_, eager, stop_);
  }

  /// The script must pass if the session does.
  Verdict mend(Verdict verdict) {
    if (!hooks_.uneditedOps.empty()) {
      std::set<std::string> covered;
      for (const SiteId op : hooks_.uneditedOps) covered.insert(regions_.widenTo(op, DType::Float32));
      script_.notes.push_back(fmt::format("Without those edits {}, so float32 takes their place in {}.",
                                          verdict.symptom, join({covered.begin(), covered.end()}, "; ")));
      verdict = checkScript();
    }
    if (verdict.passed) return verdict;
    script_.notes.push_back(
        fmt::format("With those modules alone {}, so float32 is widened further.", verdict.symptom));
    while (!verdict.passed && !stop_.stop_requested() && regions_.widenFurther()) verdict = checkScript();
    return verdict;
  }

  void verify() {
    Verdict verdict = checkScript();
    const Verdict own = verdict.passed ? verdict : checkAgainstFloat32(model_, session_, stop_);
    if (!verdict.passed && own.passed) verdict = mend(verdict);
    script_.isVerified = verdict.passed;
    const std::string run = fmt::format("run in Hookscope under {} with {} of {} ops overridden",
                                        nameOf(precision_.policy), regions_.overriddenOps(), regions_.allOps());
    script_.verdict =
        verdict.passed
            ? fmt::format("Verified: {}, it is within {:.2g} of float32.", run, verdict.error)
            : fmt::format("Not verified: {}, {}.{}", run, verdict.symptom,
                          own.passed
                              ? ""
                              : " The session itself fails too: " +
                                    (own.symptom == verdict.symptom ? "diagnose it for a fix" : own.symptom) + ".");
  }

  void noteWhatStays() {
    std::vector<std::string>& notes = script_.notes;
    if (precision_.policy != session_.precision.policy) {
      notes.push_back(fmt::format("{} has no {} policy, so the script uses its own autocast, which casts other ops.",
                                  nameOf(framework_), nameOf(session_.precision.policy)));
    }
    if (!model_->format.starts_with(framework_ == Framework::Torch ? "PyTorch" : "Paddle"))
      notes.push_back(fmt::format("The names come from a file of another kind ({}). Check them.", model_->format));
    if (!session_.checkpoint.empty())
      notes.push_back(
          fmt::format("The session loads {}. Load it before apply().", session_.checkpoint.filename().string()));
    if (session_.train) {
      notes.push_back(fmt::format("The training loop stays yours{}.",
                                  session_.train->scaler ? ", with the dynamic loss scale: use a GradScaler" : ""));
    }
    if (!session_.expectations.empty()) notes.emplace_back("The script does not check the session's expectations.");
  }

  std::string header() const {
    const Path& source = session_.file.empty() ? session_.model : session_.file;
    std::string text = "# A Hookscope session, for your own model.\n#\n" +
                       pythonComment("From " + source.filename().string() + ". Use it on the model in float32:") +
                       "#\n#     applied = apply(model)\n#     output = model(...)\n";
    if (lossScale() != 1) text += "#     backward(model, loss)  # In place of loss.backward().\n";
    if (!hooks_.functions.empty()) text += "#     print(applied.captures)\n";
    text += "#     applied.undo()\n";
    if (!script_.verdict.empty()) text += "#\n" + pythonComment(script_.verdict);
    for (const std::string& note : script_.notes) text += "#\n" + pythonComment(note);
    return text;
  }

  std::string constants() const {
    std::string text = lossScale() != 1 ? fmt::format("\nLOSS_SCALE = {}\n", literal(lossScale())) : "";
    if (!setsPrecision()) return text;
    std::optional<DType> elsewhere;
    if (precision_.policy == Policy::CastAll) elsewhere = precision_.dtype;
    if (precision_.policy == Policy::None && hasLowOverride()) elsewhere = DType::Float32;
    text += fmt::format("\n# The dtype of each module, and of those inside it. \".\" is the model{}.\nREGIONS = {{\n",
                        autocasts() ? ", and None is autocast" : "");
    for (const auto& [module, own] : regions_.entries()) {
      const std::optional<DType> dtype = own ? own : elsewhere;
      text += fmt::format("    {}: {},\n", pythonString(module), dtype ? literal(*dtype) : "None");
    }
    return text + "}\n";
  }

  std::string paddleOptions() const {
    std::string options = fmt::format(", level=\"{}\"", precision_.level == Level::OD   ? "OD"
                                                        : precision_.level == Level::O1 ? "O1"
                                                                                        : "O2");
    if (!precision_.customWhiteList.empty()) options += ", custom_white_list=" + pythonList(precision_.customWhiteList);
    if (!precision_.customBlackList.empty()) options += ", custom_black_list=" + pythonList(precision_.customBlackList);
    return precision_.usePromote ? options : options + ", use_promote=False";
  }

  std::vector<std::string> precisionLines() const {
    std::vector<std::string> lines;
    const bool isPaddle = precision_.policy == Policy::Paddle;
    if (isPaddle && precision_.level == Level::O2) {
      lines.push_back(
          fmt::format(R"(cast_weights(applied, REGIONS, lambda: paddle.amp.decorate(model, level="O2", dtype="{}")))",
                      nameOf(precision_.dtype)));
    } else if (precision_.policy == Policy::CastAll || hasLowOverride()) {
      lines.emplace_back("cast_weights(applied, REGIONS)");
    }
    if (autocasts()) {
      lines.push_back(fmt::format("run_regions(applied, REGIONS, lambda: autocast(model, {}{}))",
                                  literal(precision_.dtype), isPaddle ? paddleOptions() : ""));
    } else if (setsPrecision()) {
      lines.emplace_back("run_regions(applied, REGIONS)");
    }
    return lines;
  }

  std::string applyFunction() const {
    std::vector<std::string> lines = hooks_.attachments;
    std::ranges::move(precisionLines(), std::back_inserter(lines));
    std::ranges::copy(hooks_.lastAttachments, std::back_inserter(lines));
    if (lines.empty()) lines.emplace_back("pass  # There is nothing to put on the model.");
    return fmt::format("\n\ndef apply(model):\n    with applying(model) as applied:\n        {}\n    return applied\n",
                       join(lines, "\n        "));
  }

  std::string backwardFunction() const {
    if (lossScale() == 1) return "";
    return "\n\ndef backward(model, loss):\n"
           "    \"\"\"Hooks see scaled gradients. Those of the parameters end unscaled, and are returned in "
           "float32.\"\"\"\n"
           "    return scaled_backward(model, loss, LOSS_SCALE)\n";
  }

  std::shared_ptr<const Model> model_;
  const Session& session_;
  Framework framework_;
  std::stop_token stop_;
  PrecisionSpec precision_;
  HookCode hooks_;
  Regions regions_;
  Script script_;
};

}  // namespace

Script writeScript(const std::shared_ptr<const Model>& model, const Session& session, Framework framework,
                   const std::stop_token& stop) {
  checkSession(*model, session);
  return ScriptWriter(model, session, framework, stop).write();
}

}  // namespace hookscope
