#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/session/session_file.h"
#include "core/session/spelling.h"

namespace hookscope {
namespace {

constexpr size_t kWidestLine = 100;

bool isControl(char c) { return (c >= 0 && c < ' ') || c == 0x7F; }

std::string escaped(char c) {
  constexpr std::string_view kPlain = "\"\\\n\t\r";
  constexpr std::string_view kLetters = "\"\\ntr";
  if (const size_t known = kPlain.find(c); known != std::string_view::npos) return {'\\', kLetters[known]};
  return isControl(c) ? fmt::format("\\u{:04X}", static_cast<int>(c)) : std::string(1, c);
}

std::string oneLine(std::string_view text) {
  const bool needsEscapes = text.find_first_of("\"\\") != std::string_view::npos;
  if (needsEscapes && text.find('\'') == std::string_view::npos && std::ranges::none_of(text, isControl)) {
    return fmt::format("'{}'", text);
  }
  std::string result = "\"";
  for (const char c : text) result += escaped(c);
  return result + '"';
}

std::string anyLines(std::string_view text) {
  if (text.find('\n') == std::string_view::npos) return oneLine(text);
  std::string result = "\"\"\"\n";
  for (size_t i = 0; i < text.size(); ++i) {
    const bool isLoneQuote = text[i] == '"' && i + 1 < text.size() && text[i + 1] != '"';
    result += text[i] == '\n' || isLoneQuote ? std::string(1, text[i]) : escaped(text[i]);
  }
  return result + R"(""")";
}

std::string keyText(const std::string& key) {
  const bool isBare = lowerCase(key).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string::npos;
  return isBare && !key.empty() ? key : oneLine(key);
}

/// The shortest text that reads back as the same double.
std::string realText(double value) { return std::isnan(value) ? "nan" : toString(Constant(value)); }

/// On one line if it fits. Else rows get a line each, and other items fill their lines.
std::string listText(const std::vector<std::string>& items, size_t depth = 0) {
  std::string result = "[" + join(items, ", ") + "]";
  if (result.size() + 2 * depth <= kWidestLine) return result;
  const std::string indent(2 * depth, ' ');
  result = "[";
  size_t width = kWidestLine;
  for (const std::string& item : items) {
    if (item.starts_with('[') || width + item.size() > kWidestLine) {
      result += "\n " + indent;
      width = indent.size() + 1;
    }
    result += " " + item + ",";
    width += item.size() + 2;
  }
  return result + "\n" + indent + "]";
}

std::string valuesText(const Tensor& values, int axis, int64_t& position) {
  if (axis == values.rank()) {
    if (isFloat(values.dtype())) return realText(values.at(position++));
    const int64_t integer = values.integerAt(position++);
    return values.dtype() == DType::Bool ? fmt::format("{}", integer != 0) : std::to_string(integer);
  }
  std::vector<std::string> items(values.size(axis));
  for (std::string& item : items) item = valuesText(values, axis + 1, position);
  return listText(items, axis);
}

template <class Number>
std::string numbersIfAny(std::string_view key, const std::vector<Number>& numbers) {
  std::vector<std::string> items(numbers.size());
  std::ranges::transform(numbers, items.begin(), [](Number number) { return toString(Constant(number)); });
  if (items.empty()) return {};
  return fmt::format(", {} = {}", key, items.size() == 1 ? items[0] : listText(items));
}

class Writer {
 public:
  explicit Writer(const Path& file) : folder_(folderOf(file)) {}

  std::string write(const Session& session) {
    put("format", std::to_string(kSessionFormat));
    if (!session.model.empty()) put("model", pathText(session.model));
    putIfAny("fingerprint", session.fingerprint);
    if (!session.inputs.empty()) start("[inputs]");
    for (const InputSpec& input : session.inputs) put(keyText(input.name), "{ " + sourceText(input) + " }");
    if (!session.checkpoint.empty()) {
      start("[weights]");
      put("load", pathText(session.checkpoint));
    }
    for (const HookSpec& hook : session.hooks) writeHook(hook);
    if (session.backward) writeBackward(*session.backward);
    if (session.train) writeTrain(*session.train);
    writePrecision(session.precision);
    for (const Expectation& expectation : session.expectations) {
      start("[[expect]]");
      put("that", anyLines(expectation.that));
    }
    writeDiagnose(session.diagnose);
    if (session.generate) writeGenerate(*session.generate);
    if (!session.other.empty()) {
      start("[compare]");
      put("with", pathText(session.other));
    }
    writeView(session.view);
    return std::move(text_);
  }

 private:
  void start(std::string_view header) { text_ += fmt::format("\n{}\n", header); }
  void put(std::string_view key, std::string_view value) { text_ += fmt::format("{} = {}\n", key, value); }
  void putIfAny(std::string_view key, const std::string& text) {
    if (!text.empty()) put(key, anyLines(text));
  }
  void putIfAny(std::string_view key, std::vector<std::string> texts) {
    for (std::string& text : texts) text = oneLine(text);
    if (!texts.empty()) put(key, listText(texts));
  }

  std::string pathText(const Path& path) const {
    Path relative = path.lexically_relative(folder_);
    // It may lie nearby, and only have been reached through a link.
    if (relative.empty() || *relative.begin() == "..") {
      relative = (folderOf(path) / path.filename()).lexically_proximate(folder_);
    }
    // The reader trims the name of a file that is missing.
    return oneLine((relative.native().starts_with(' ') ? "./" : "") + relative.generic_string());
  }

  std::string sourceText(const InputSpec& input) const {
    switch (input.source) {
      case InputSpec::Source::File:
        return "file = " + pathText(input.path) + (input.key.empty() ? "" : ", key = " + oneLine(input.key));
      case InputSpec::Source::Text:
        return "text = " + oneLine(input.text);
      case InputSpec::Source::Image:
        return "image = " + pathText(input.path) + numbersIfAny("resize", input.image.resize) +
               numbersIfAny("crop", input.image.crop) + numbersIfAny("mean", input.image.mean) +
               numbersIfAny("std", input.image.deviation);
      case InputSpec::Source::Default:
        return "shape = " + toString(input.shape.value_or(Shape{}));
      case InputSpec::Source::Audio:
        return "audio = " + pathText(input.path);
      case InputSpec::Source::Random:
        // TOML's integers are signed, and the reader wraps them back.
        return "random = " + oneLine(input.text.empty() ? "normal" : input.text) +
               (input.seed == 0 ? "" : fmt::format(", seed = {}", static_cast<int64_t>(input.seed))) +
               (input.shape ? ", shape = " + toString(*input.shape) : "");
      default:
        int64_t position = 0;
        return "values = " + (input.values.defined() ? valuesText(input.values, 0, position) : "[]");
    }
  }

  void writeHook(const HookSpec& hook) {
    start("[[hook]]");
    put("name", oneLine(hook.name));
    put("kind", oneLine(nameOf(hook.kind)));
    put("at", oneLine(hook.at));
    if (hook.withKwargs) put("with_kwargs", "true");
    putIfAny("edit", hook.edit);
    if (hook.capture != CaptureMode::Stats) put("capture", oneLine(nameOf(hook.capture)));
    if (hook.prepend) put("prepend", "true");
    if (hook.alwaysCall) put("always_call", "true");
    if (!hook.enabled) put("enabled", "false");
    putIfAny("when", hook.when);
    putIfAny("pause_if", hook.pauseIf);
    putIfAny("note", hook.note);
  }

  void writeBackward(const BackwardSpec& backward) {
    start("[backward]");
    put("loss", anyLines(backward.loss));
    putIfAny("keep", backward.keep);
    if (backward.lossScale != 1) put("loss_scale", realText(backward.lossScale));
  }

  void writeTrain(const TrainSpec& train) {
    start("[train]");
    put("steps", std::to_string(train.steps));
    if (train.batchSize > 0) put("batch_size", std::to_string(train.batchSize));
    put("optimizer", oneLine(nameOf(train.optimizer)));
    put("lr", realText(train.learningRate));
    if (train.weightDecay) put("weight_decay", realText(*train.weightDecay));
    if (train.momentum != 0) put("momentum", realText(train.momentum));
    if (train.scaler) put("scaler", "true");
  }

  void writePrecision(const PrecisionSpec& precision) {
    PrecisionSpec untouched;
    untouched.overrides = precision.overrides;
    if (precision != untouched) start("[precision]");
    if (precision.policy != Policy::None) put("policy", oneLine(nameOf(precision.policy)));
    // The default differs by policy, so a reviewer is told the dtype whenever it matters.
    if (precision.policy != Policy::None || precision.dtype != defaultDTypeOf(precision.policy)) {
      put("dtype", oneLine(nameOf(precision.dtype)));
    }
    if (precision.level != untouched.level) put("level", oneLine(nameOf(precision.level)));
    putIfAny("custom_white_list", precision.customWhiteList);
    putIfAny("custom_black_list", precision.customBlackList);
    if (!precision.usePromote) put("use_promote", "false");
    if (!precision.masterWeights) put("master_weight", "false");
    if (precision.saveDtype) put("save_dtype", oneLine(nameOf(*precision.saveDtype)));
    for (const PrecisionOverride& entry : precision.overrides) {
      start("[[precision.override]]");
      put("at", oneLine(entry.at));
      put("dtype", oneLine(nameOf(entry.dtype)));
    }
  }

  void writeDiagnose(const DiagnoseSpec& diagnose) {
    if (diagnose == DiagnoseSpec{}) return;
    start("[diagnose]");
    if (diagnose.tolerance) put("tolerance", realText(*diagnose.tolerance));
    if (diagnose.batchSize > 0) put("batch_size", std::to_string(diagnose.batchSize));
  }

  void writeGenerate(const GenerateSpec& generate) {
    start("[generate]");
    put("tokens", std::to_string(generate.tokens));
    if (!generate.stopsAtEnd) put("stop_at_end", "false");
  }

  void writeView(const ViewSpec& view) {
    if (view == ViewSpec{}) return;
    start("[view]");
    putIfAny("selection", view.selection);
    if (view.call > 0) put("call", std::to_string(view.call));
    putIfAny("panels", view.panels);
  }

  Path folder_;
  std::string text_;
};

}  // namespace

std::string formatSession(const Session& session, const Path& file) { return Writer(file).write(session); }

}  // namespace hookscope
