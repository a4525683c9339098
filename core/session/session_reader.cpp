#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/session/bundle_file.h"
#include "core/session/input_table.h"
#include "core/session/session_file.h"
#include "core/session/session_source.h"
#include "core/session/spelling.h"
#include "core/session/table_reader.h"

namespace hookscope {
namespace {

const std::vector<DType> kFloatTypes{DType::Float16, DType::BFloat16, DType::Float32, DType::Float64};

template <class Enum>
Enum readEnum(const TableReader& table, const std::string& key, Enum last, Enum fallback) {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(last); ++i) names.emplace_back(nameOf(static_cast<Enum>(i)));
  return static_cast<Enum>(table.choice(key, names, static_cast<size_t>(fallback)));
}

void checkFormat(const TableReader& root) {
  const int64_t format = root.integer("format", kSessionFormat);
  if (format > kSessionFormat) {
    throw root.problem("format", fmt::format("format {} is newer than this Hookscope reads", format))
        .withHint(fmt::format("This version reads format {}. Update Hookscope to open the file.", kSessionFormat));
  }
  if (format < 1)
    throw root.problem("format", fmt::format("there is no format {}", format)).withHint("The first is 1.");
}

void checkName(const TableReader& table, const std::string& name, const std::vector<HookSpec>& earlier) {
  const std::string why = "A hook's name is the first part of its captures' keys.";
  if (trimmed(name).empty()) throw table.problem("name", "the name is empty").withHint(why);
  if (name.find('/') != std::string::npos) {
    throw table.problem("name", "a name cannot hold a slash").withHint(why + " Use \"-\" instead.");
  }
  const auto twin = std::ranges::find(earlier, name, &HookSpec::name);
  if (twin != earlier.end()) {
    throw table
        .problem("name", fmt::format("the hook on line {} has this name too", twin->places.byKey.at("name").line))
        .withHint(why + " Give each its own.");
  }
}

HookSpec readHook(TableReader table, const std::vector<HookSpec>& earlier) {
  HookSpec hook;
  hook.name = table.text("name");
  if (!hook.name.empty()) table.setContext(fmt::format("hook \"{}\"", hook.name));
  table.allowOnly({"name", "kind", "at", "with_kwargs", "edit", "capture", "prepend", "always_call", "enabled", "when",
                   "pause_if", "note"});
  table.require("name", "Add a line such as name = \"watch\".");
  checkName(table, hook.name, earlier);
  table.require("kind", R"(Add kind = "pre", "forward", "gradient" or "state_dict".)");
  table.require("at", "Say where it goes, such as at = \"encoder.layer.*\".");
  hook.kind = readEnum(table, "kind", HookKind::StateDict, hook.kind);
  hook.at = table.text("at");
  hook.withKwargs = table.flag("with_kwargs", hook.withKwargs);
  hook.prepend = table.flag("prepend", hook.prepend);
  hook.alwaysCall = table.flag("always_call", hook.alwaysCall);
  hook.enabled = table.flag("enabled", hook.enabled);
  hook.when = table.text("when");
  hook.edit = table.text("edit");
  hook.pauseIf = table.text("pause_if");
  hook.capture = readEnum(table, "capture", CaptureMode::Tensor, hook.capture);
  hook.note = table.text("note");
  hook.places = table.places();
  return hook;
}

BackwardSpec readBackward(const TableReader& table) {
  table.allowOnly({"loss", "keep", "loss_scale"});
  table.require("loss", "Add a line such as loss = \"sum(outputs[0] ** 2)\".");
  BackwardSpec backward{table.text("loss"), table.texts("keep"), table.number("loss_scale", 1), table.places()};
  if (!std::isfinite(backward.lossScale) || backward.lossScale <= 0) {
    throw table.problem("loss_scale", "\"loss_scale\" must be a finite number above 0");
  }
  return backward;
}

int64_t readCount(const TableReader& table, const std::string& key, int64_t fallback) {
  constexpr int64_t kMost = 100'000'000;
  const int64_t value = table.integer(key, fallback);
  if (table.has(key) && (value < 1 || value > kMost)) {
    throw table.problem(key, fmt::format("\"{}\" must be from 1 to {}", key, kMost));
  }
  return value;
}

TrainSpec readTrain(const TableReader& table) {
  table.allowOnly({"steps", "batch_size", "optimizer", "lr", "weight_decay", "momentum", "scaler"});
  const auto rate = [&](const std::string& key, double fallback) {
    const double value = table.number(key, fallback);
    if (!std::isfinite(value) || value < 0)
      throw table.problem(key, fmt::format("\"{}\" must be a finite number, 0 or more", key));
    return value;
  };
  TrainSpec train;
  train.steps = readCount(table, "steps", train.steps);
  train.batchSize = readCount(table, "batch_size", train.batchSize);
  train.optimizer = readEnum(table, "optimizer", OptimizerKind::AdamW, train.optimizer);
  train.learningRate = rate("lr", train.learningRate);
  if (table.has("weight_decay")) train.weightDecay = rate("weight_decay", 0);
  train.momentum = rate("momentum", train.momentum);
  if (train.momentum != 0 && train.optimizer != OptimizerKind::Sgd)
    throw table.problem("momentum", "only sgd takes a momentum");
  train.scaler = table.flag("scaler", train.scaler);
  return train;
}

PrecisionOverride readOverride(const TableReader& table) {
  table.allowOnly({"at", "dtype"});
  table.require("at", "Say where it applies, such as at = \"encoder.layer.3.output\".");
  table.require("dtype", "Add a line such as dtype = \"float32\".");
  return {table.text("at"), *table.dtype("dtype", kFloatTypes), table.places()};
}

PrecisionSpec readPrecision(const TableReader& table) {
  table.allowOnly({"policy", "dtype", "override", "level", "custom_white_list", "custom_black_list", "use_promote",
                   "master_weight", "save_dtype"});
  PrecisionSpec spec;
  spec.policy = readEnum(table, "policy", Policy::CastAll, spec.policy);
  spec.dtype = table.dtype("dtype", {DType::Float16, DType::BFloat16}).value_or(defaultDTypeOf(spec.policy));
  spec.level = readEnum(table, "level", PrecisionSpec::Level::O2, spec.level);
  spec.customWhiteList = table.texts("custom_white_list");
  spec.customBlackList = table.texts("custom_black_list");
  spec.usePromote = table.flag("use_promote", spec.usePromote);
  spec.masterWeights = table.flag("master_weight", spec.masterWeights);
  spec.saveDtype = table.dtype("save_dtype", kFloatTypes);
  for (const TableReader& entry : table.tables("override", "[[precision.override]]")) {
    spec.overrides.push_back(readOverride(entry));
  }
  spec.places = table.places();
  return spec;
}

Expectation readExpectation(const TableReader& table) {
  table.allowOnly({"that"});
  table.require("that", "Add a line such as that = \"all(isfinite(outputs[0]))\".");
  return {table.text("that"), table.places()};
}

DiagnoseSpec readDiagnose(const TableReader& table) {
  table.allowOnly({"tolerance", "batch_size"});
  DiagnoseSpec spec{.batchSize = readCount(table, "batch_size", 0)};
  if (table.has("tolerance")) spec.tolerance = table.number("tolerance", 0);
  if (spec.tolerance && (!std::isfinite(*spec.tolerance) || *spec.tolerance <= 0)) {
    throw table.problem("tolerance", "\"tolerance\" must be a finite number above 0");
  }
  return spec;
}

GenerateSpec readGenerate(const TableReader& table) {
  table.allowOnly({"tokens", "stop_at_end"});
  const GenerateSpec usual;
  return {readCount(table, "tokens", usual.tokens), table.flag("stop_at_end", usual.stopsAtEnd)};
}

ViewSpec readView(const TableReader& table) {
  table.allowOnly({"selection", "call", "panels"});
  const auto call = static_cast<int>(std::clamp<int64_t>(table.integer("call", 0), 0, INT32_MAX));
  return {table.text("selection"), call, table.texts("panels")};
}

}  // namespace

Session parseSession(std::string_view text, const Path& file, const Path& shownName) {
  const SourceText source(text, (shownName.empty() ? file : shownName).string());
  const toml::table document = parseToml(source);
  const TableReader root(document, source, folderOf(file));
  // A newer file is likely to hold unknown keys too, and its format is the better explanation.
  checkFormat(root);
  root.allowOnly({"format", "model", "inputs", "hook", "backward", "precision", "expect", "weights", "train",
                  "diagnose", "generate", "compare", "fingerprint", "view"});

  Session session{.file = file.empty() ? file : folderOf(file) / file.filename(), .model = root.path("model")};
  if (const auto table = root.table("inputs", "[inputs]")) session.inputs = readInputTable(*table);
  for (const TableReader& table : root.tables("hook", "[[hook]]"))
    session.hooks.push_back(readHook(table, session.hooks));
  if (const auto table = root.table("backward", "[backward]")) session.backward = readBackward(*table);
  if (const auto table = root.table("weights", "[weights]")) {
    table->allowOnly({"load"});
    session.checkpoint = table->path("load");
  }
  if (const auto table = root.table("train", "[train]")) {
    session.train = readTrain(*table);
    if (!session.backward) {
      throw root.problem(root.placeOfKey("train"), "[train] needs a loss")
          .withHint("Add a [backward] table with a `loss`.");
    }
  }
  if (const auto table = root.table("precision", "[precision]")) session.precision = readPrecision(*table);
  for (const TableReader& table : root.tables("expect", "[[expect]]")) {
    session.expectations.push_back(readExpectation(table));
  }
  if (const auto table = root.table("diagnose", "[diagnose]")) session.diagnose = readDiagnose(*table);
  if (const auto table = root.table("generate", "[generate]")) session.generate = readGenerate(*table);
  if (const auto table = root.table("compare", "[compare]")) {
    table->allowOnly({"with"});
    session.other = table->path("with");
  }
  session.fingerprint = root.text("fingerprint");
  if (const auto table = root.table("view", "[view]")) session.view = readView(*table);

  SessionSource origin{.bytes = std::string(text)};
  std::ranges::transform(session.hooks, std::back_inserter(origin.hooks), &HookSpec::id);
  session.source = std::make_shared<const SessionSource>(std::move(origin));
  return session;
}

Session openSession(const Path& path) {
  if (extensionOf(path) == ".toml") return parseSession(readFile(path), path);
  if (extensionOf(path) == kBundleExtension) return openBundle(path);
  return {.model = folderOf(path) / path.filename()};
}

}  // namespace hookscope
