#include "core/handover/script/hook_code.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/engine/setup.h"
#include "core/handover/script/translation.h"
#include "core/hooks/other_run.h"

namespace hookscope::script {
namespace {

bool isGiven(const std::string& expression) { return !trimmed(expression).empty(); }

bool holdsDict(const Operand& operand) {
  return operand.kind == TreeKind::Dict || std::ranges::any_of(operand.items, holdsDict);
}

std::vector<NameUse> usesIn(const HookSpec& hook, const std::string& name) {
  std::vector<NameUse> uses;
  for (const std::string* text : {&hook.when, &hook.edit, &hook.pauseIf}) {
    if (isGiven(*text)) std::ranges::move(Expression::parseStatements(*text).uses({name}), std::back_inserter(uses));
  }
  std::erase_if(uses, [&](const NameUse& use) { return use.name != name; });
  return uses;
}

/// What a hook's Python function takes after `here`, and what it gives back.
struct Signature {
  std::vector<std::string> parameters;
  std::string result;
  std::string captured;
};

Signature signatureOf(HookKind kind) {
  if (kind == HookKind::Pre) return {{"args", "kwargs"}, "args, kwargs", "args"};
  if (kind == HookKind::Forward) return {{"args", "kwargs", "output"}, "output", "output"};
  if (kind == HookKind::Gradient) return {{"grad"}, "grad", "grad"};
  return {{"key", "value"}, "key, value", ""};
}

std::vector<std::string> bodyOf(const HookSpec& hook, const Signature& signature, Translator& translator) {
  std::vector<std::string> lines;
  const auto addCapture = [&](const std::string& slot, const std::string& indent) {
    if (hook.capture == CaptureMode::None || slot.empty()) return;
    const char* keep = hook.capture == CaptureMode::Tensor ? "copy_of" : "statistics_of";
    lines.push_back(fmt::format("{0}capture(here, {1}, \"{2}\", {2})", indent, keep, slot));
    if (slot == "args" && hook.withKwargs)
      lines.push_back(fmt::format("{}capture_kwargs(here, {}, kwargs)", indent, keep));
  };
  if (isGiven(hook.when)) {
    lines.push_back(fmt::format("if not ({}):", translator.condition(hook.when)));
    lines.push_back("    return " + signature.result);
  }
  if (hook.alwaysCall && hook.kind == HookKind::Forward) {
    lines.emplace_back("if output is None:  # The call failed.");
    addCapture("args", "    ");
    lines.emplace_back("    return None");
  }
  addCapture(signature.captured, "");
  if (isGiven(hook.pauseIf) && hook.kind != HookKind::StateDict) {
    lines.push_back(fmt::format("if {}:", translator.condition(hook.pauseIf)));
    lines.emplace_back("    pause(here)");
  }
  if (isGiven(hook.edit)) std::ranges::move(translator.statements(hook.edit), std::back_inserter(lines));
  lines.push_back("return " + signature.result);
  return lines;
}

class HookTranslator {
 public:
  HookTranslator(const Model& model, const Session& session, Framework framework)
      : graph_(model.graph), sites_(model.sites()), session_(session), framework_(framework) {}

  HookCode translate() {
    addSaveDtype();
    for (const HookSpec& hook : session_.hooks) add(hook);
    std::ranges::move(gradientLines_, std::back_inserter(code_.attachments));
    if (!stateDictEntries_.empty()) {
      code_.attachments.emplace_back("on_state_dict(applied, [");
      for (const std::string& entry : stateDictEntries_) code_.attachments.push_back("    " + entry);
      code_.attachments.emplace_back("])");
    }
    if (readsInputs_) code_.lastAttachments.emplace_back("read_inputs(applied)");
    if (!code_.functions.empty())
      code_.lastAttachments.push_back(
          fmt::format("count_steps(applied, restart_calls={})", session_.train ? "False" : "True"));
    return std::move(code_);
  }

 private:
  /// Where an eager model takes a hook.
  struct Target {
    enum class Kind : uint8_t { Modules, Input, Weight };
    Kind kind = Kind::Modules;
    std::string at;
  };

  void addSaveDtype() {
    if (!session_.precision.saveDtype) return;
    code_.functions += fmt::format(
        "\n\ndef save_dtype(here, key, value):\n    return key, value.to({}) if kind_of(value.dtype) == 2 else value\n",
        pythonLiteral(*session_.precision.saveDtype, framework_));
    stateDictEntries_ = {R"(("save_dtype", "**", save_dtype),)", R"(("save_dtype", ".", save_dtype),)"};
  }

  void note(const HookSpec& hook, const std::string& what) {
    code_.notes.push_back(fmt::format("Hook \"{}\" {}", hook.name, what));
  }

  void add(const HookSpec& hook) {
    const std::vector<SiteMatch> matches = matchSites(sites_, hook.at, hook.kind == HookKind::StateDict);
    const std::string function = *functionNames_.insert(pythonName(hook.name, functionNames_)).first;
    if (readsOtherRun(hook)) {
      note(hook, "is not carried over: it reads the other run, which a script does not have.");
      return;
    }
    std::string definition;
    try {
      definition = define(hook, function, matches);
    } catch (const Error& problem) {
      note(hook, fmt::format("is not carried over: {}.", problem.message()));
      return;
    }
    const std::vector<Target> targets = place(hook, matches);
    if (targets.empty()) return;
    code_.functions += definition;
    noteInputs(hook);
    for (const Target& target : targets) attach(hook, function, target);
  }

  std::string define(const HookSpec& hook, const std::string& function, const std::vector<SiteMatch>& matches) const {
    const bool meetsDicts = std::ranges::any_of(graph_.calls, [&](const ModuleCall& call) {
      return (holdsDict(call.args) || holdsDict(call.result) || std::ranges::any_of(call.kwargs.items, holdsDict)) &&
             std::ranges::count(matches, call.site, &SiteMatch::site) > 0;
    });
    const Signature signature = signatureOf(hook.kind);
    std::vector<std::string> visible = signature.parameters;
    if (!hook.withKwargs) std::erase(visible, "kwargs");
    Translator translator(framework_, visible, meetsDicts);
    return fmt::format("\n\n{}def {}(here, {}):\n    {}\n", isGiven(hook.note) ? pythonComment(trimmed(hook.note)) : "",
                       function, join(signature.parameters, ", "), join(bodyOf(hook, signature, translator), "\n    "));
  }

  std::vector<Target> place(const HookSpec& hook, const std::vector<SiteMatch>& matches) {
    if (sites_[matches[0].site].kind == SiteKind::Module) {
      code_.carried.push_back(hook);
      noteGuessedArguments(hook, matches);
      const std::string_view at = trimmed(hook.at);
      const bool isClass = lowerCase(at).starts_with("class:");
      return {{.at = isClass ? fmt::format("class:{}", trimmed(at.substr(at.find(':') + 1))) : std::string(at)}};
    }
    std::vector<Target> targets;
    std::vector<SiteId> missed;
    for (const SiteMatch& match : matches) {
      const std::optional<Target> target = targetFor(hook, match);
      if (!target) {
        missed.push_back(match.site);
        continue;
      }
      targets.push_back(*target);
      HookSpec& carried = code_.carried.emplace_back(hook);
      carried.id = newHookId();
      carried.at = match.label;
      carried.name += " at " + match.label;
    }
    if (!missed.empty()) noteMissed(hook, missed);
    return targets;
  }

  std::optional<Target> targetFor(const HookSpec& hook, const SiteMatch& match) const {
    const Site& site = sites_[match.site];
    const std::string name = match.label.substr(match.label.find(':') + 1);
    if (site.role == ValueRole::Input) return Target{Target::Kind::Input, name};
    if (site.role == ValueRole::Parameter || site.role == ValueRole::Buffer) return Target{Target::Kind::Weight, name};
    if (site.role == ValueRole::Constant || !standsForModule(hook, match.site)) return std::nullopt;
    return Target{.at = sites_[moduleOf(sites_, match.site)].name};
  }

  /// Whether the hook sees the same at the module: the op takes its one argument first, or gives its one result.
  bool standsForModule(const HookSpec& hook, SiteId site) const {
    const SiteId op = sites_[site].kind == SiteKind::Op ? site : sites_[site].parent;
    const SiteId module = moduleOf(sites_, site);
    const auto node = std::ranges::find(graph_.nodes, op, &Node::site);
    if (node == graph_.nodes.end() || std::ranges::count(graph_.calls, module, &ModuleCall::site) != 1) return false;
    const ModuleCall& call = *std::ranges::find(graph_.calls, module, &ModuleCall::site);
    const std::vector<NameUse> args = usesIn(hook, "args");
    if (!usesIn(hook, "kwargs").empty()) return false;
    if (hook.kind != HookKind::Pre)
      return args.empty() && node->outputs.size() == 1 && call.result.leaves() == node->outputs && call.result.isLeaf();
    const auto isOnFirst = [](const NameUse& use) { return !use.path.empty() && use.path[0] == Constant(int64_t{0}); };
    const auto isInside = [&](SiteId child) { return child != op && sites_[child].kind != SiteKind::Value; };
    return std::ranges::all_of(args, isOnFirst) && std::ranges::none_of(sites_[module].children, isInside) &&
           call.args.leaves().size() == 1 && !node->args.items.empty() && node->args.items[0].isLeaf() &&
           node->args.items[0].leaf == call.bindings[0];
  }

  void noteMissed(const HookSpec& hook, const std::vector<SiteId>& missed) {
    const Site& first = sites_[missed[0]];
    std::string text =
        fmt::format("is not carried over at {}{}: an eager model takes hooks only on modules, inputs and weights.",
                    first.label(), missed.size() > 1 ? fmt::format(" and {} more", missed.size() - 1) : "");
    if (isGiven(hook.edit) && hook.enabled) {
      const SiteId module = moduleOf(sites_, missed[0]);
      text += fmt::format(" Its edit, `{}`, belongs in the code of {}", trimmed(hook.edit),
                          module == kRootSite ? "the model" : sites_[module].name);
      if (!first.source.empty()) text += fmt::format(", at {}:{}", first.source.back().file, first.source.back().line);
      text += ".";
      for (const SiteId site : missed) {
        if (sites_[site].role == ValueRole::Computed) code_.uneditedOps.push_back(site);
        if (sites_[site].role == ValueRole::Constant) addReadersOf(site);
      }
    }
    note(hook, text);
  }

  void addReadersOf(SiteId constant) {
    for (const Node& node : graph_.nodes) {
      node.args.forEachLeaf([&](ValueId read) {
        if (node.site != kNoSite && graph_.values[graph_.origin(read)].site == constant)
          code_.uneditedOps.push_back(node.site);
      });
    }
  }

  void noteGuessedArguments(const HookSpec& hook, const std::vector<SiteMatch>& matches) {
    const bool readsArgs = !usesIn(hook, "args").empty();
    const bool isGuessed = std::ranges::any_of(graph_.calls, [&](const ModuleCall& call) {
      return !call.hasSignature && std::ranges::count(matches, call.site, &SiteMatch::site) > 0 &&
             ((readsArgs && call.args.items.size() > 1) || (hook.kind == HookKind::Forward && !call.result.isLeaf()));
    });
    if (isGuessed) {
      note(hook,
           "counts arguments and outputs as they cross the module's boundary, since the file keeps no signatures. "
           "In the script they are the module's real ones: check their positions, or use hookscope.export.");
    }
  }

  void noteInputs(const HookSpec& hook) {
    readsInputs_ = readsInputs_ || !usesIn(hook, "inputs").empty();
    for (const std::string& name : engine::inputsMentionedBy(hook)) {
      if (std::ranges::none_of(graph_.main.inputs, [&](ValueId input) { return graph_.values[input].name == name; }))
        note(hook, fmt::format("reads \"{}\", which the model does not take. Put it in applied.inputs.", name));
    }
  }

  void attach(const HookSpec& hook, const std::string& function, const Target& target) {
    const bool isOnModules = target.kind == Target::Kind::Modules;
    const std::string off = hook.enabled ? "" : "# Disabled: ";
    const std::string name = pythonString(hook.name);
    const auto addTo = [&](std::vector<std::string>& lines, const std::string& line) {
      lines.insert(hook.prepend ? lines.begin() : lines.end(), off + line);
    };
    if (hook.kind == HookKind::StateDict) {
      addTo(stateDictEntries_,
            fmt::format("({}, {}, {}),", name, pythonString((isOnModules ? "" : "value:") + target.at), function));
      return;
    }
    const char* on = target.kind == Target::Kind::Input    ? "input"
                     : target.kind == Target::Kind::Weight ? "weight"
                     : hook.kind == HookKind::Pre          ? "pre"
                                                           : "forward";
    const std::string start = fmt::format("on_{}(applied, {}, {}, ", on, name, pythonString(target.at));
    if (hook.kind == HookKind::Gradient) {
      addTo(gradientLines_, start + "watching(" + function + "))");
    } else if (!isOnModules) {
      addTo(code_.attachments, start + function + ")");
    } else {
      const bool isAlways = hook.alwaysCall && hook.kind == HookKind::Forward;
      code_.attachments.push_back(off + start + function + (hook.prepend ? ", prepend=True" : "") +
                                  (isAlways ? ", always_call=True)" : ")"));
    }
  }

  const Graph& graph_;
  const SiteTree& sites_;
  const Session& session_;
  Framework framework_;
  HookCode code_;
  std::set<std::string> functionNames_;
  /// A gradient hook is on the output as all forward hooks leave it, so these come after those.
  std::vector<std::string> gradientLines_;
  std::vector<std::string> stateDictEntries_;
  bool readsInputs_ = false;
};

}  // namespace

HookCode translateHooks(const Model& model, const Session& session, Framework framework) {
  return HookTranslator(model, session, framework).translate();
}

}  // namespace hookscope::script
