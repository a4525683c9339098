#include <CLI/CLI.hpp>
#include <cstdlib>
#include <filesystem>

#include "app/commands/commands.h"
#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/threads.h"
#include "ui/shell/launch.h"

namespace hookscope {
namespace {

struct Options {
  std::string file;
  std::string second;
  std::string out;
  std::string framework;
  std::string hook;
  std::string value;
  std::optional<double> tolerance;
  bool asJson = false;
  bool withModel = false;
  bool emulates = false;
  bool skipsHooks = false;
  bool withHistograms = false;
  int threads = 0;
  size_t memoryBudget = 0;
  int repeats = 1;
  int width = 1600;
  int height = 1000;
};

bool isSet(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0';
}

Path newTemporaryFolder() {
  std::string folder = (std::filesystem::temp_directory_path() / "hookscope-XXXXXX").string();
  if (mkdtemp(folder.data()) == nullptr) fail("cannot make a folder at {}", folder);
  return folder;
}

int screenshot(const Options& options, char** argv) {
  int argc = 1;
  const std::string summary = ui::saveScreenshot(argc, argv, options.file, options.out, options.width, options.height);
  fmt::print("{}\nScreenshot: {}\n", summary, options.out);
  return commands::kDone;
}

int playTutorial(const Options& options, char** argv) {
  int argc = 1;
  fmt::print("Tutorial: {}\n", ui::saveTutorial(argc, argv, options.file, options.out).string());
  return commands::kDone;
}

int openWindow(Options options, char** argv) {
  if (isSet("DISPLAY") || isSet("WAYLAND_DISPLAY") || isSet("QT_QPA_PLATFORM")) {
    int argc = 1;
    return ui::runWindow(argc, argv, options.file);
  }
  if (options.file.empty()) options.file = ui::bundledExample().string();
  fmt::print(stderr, "There is no display, so {} runs off screen.\n", Path(options.file).filename().string());
  options.out = (newTemporaryFolder() / "window.png").string();
  return screenshot(options, argv);
}

int dispatch(int argc, char** argv) {
  Options options;
  CLI::App app("A debugger for neural networks. With no command it opens the window.", "hookscope");
  app.set_version_flag("--version", "hookscope " HOOKSCOPE_VERSION);
  app.require_subcommand(0, 1);
  app.add_option("FILE", options.file,
                 "A model, a session, a bundle, a recording or a job's socket; by default the bundled example");
  const auto addLimits = [&](CLI::App& command) {
    command.add_option("--threads", options.threads, "How many threads kernels use; by default one for each core")
        ->check(CLI::Range(1, 1024));
    command
        .add_option("--memory", options.memoryBudget, "The memory to stay within, such as 2GB; by default all of it")
        ->transform(CLI::AsSizeValue(true))
        ->check(CLI::Range(size_t{100'000'000}, SIZE_MAX).description("at least 100MB"));
  };
  const auto addSessionCommand = [&](const char* name, const char* about, const char* aboutOut) {
    CLI::App* command = app.add_subcommand(name, about);
    command->add_option("SESSION", options.file, "A .hooks.toml file, or a bare model")->required();
    command->add_option("--out", options.out, aboutOut)->required();
    addLimits(*command);
    return command;
  };
  addLimits(app);

  CLI::App* inspect = app.add_subcommand("inspect", "List a model's inputs, outputs, modules and unsupported ops");
  inspect->add_option("MODEL", options.file, "The model")->required();
  inspect->add_flag("--json", options.asJson, "Print JSON");

  CLI::App* run = addSessionCommand("run", "Run a session", "The folder for report.json and tensors.npz");
  run->add_option("--repeat", options.repeats, "Do the whole run this many times, for timing")
      ->check(CLI::Range(1, 1000000));
  run->add_flag("--histograms", options.withHistograms, "Count each capture's values by power of two");

  CLI::App* diagnose = addSessionCommand("diagnose", "Find where a numeric fault starts, and try a fix",
                                         "The folder for the report and fixed.hooks.toml");

  CLI::App* compare = app.add_subcommand("compare", "Run two sessions, and find where they first differ");
  compare->add_option("A", options.file, "A session or a bare model")->required();
  compare->add_option("B", options.second, "The one to hold against it")->required();
  compare->add_option("--out", options.out, "The folder for the report")->required();
  compare->add_option("--tolerance", options.tolerance, "The largest error that is no divergence")
      ->check(CLI::PositiveNumber);
  addLimits(*compare);

  CLI::App* sweep = addSessionCommand("sweep", "Try a hook's edit at each of its sites", "The folder for the report");
  sweep->add_option("--hook", options.hook, "The hook's name")->required();
  sweep->add_option("--value", options.value, "What to measure, such as outputs[0][0, 3]; by default the loss");

  CLI::App* script = app.add_subcommand("script", "Print Python that applies a session to your own model");
  script->add_option("SESSION", options.file, "A .hooks.toml file")->required();
  script->add_option("--for", options.framework, "The framework")
      ->required()
      ->transform(CLI::IsMember({"torch", "paddle"}, CLI::ignore_case));
  addLimits(*script);

  CLI::App* saveOnnx =
      addSessionCommand("save-onnx", "Save an ONNX model with the session's casts in it", "The .onnx file to write");
  saveOnnx->add_flag("--emulate", options.emulates,
                     "Compute each op in float32 between casts, for runtimes without 16-bit kernels");

  CLI::App* bundle = addSessionCommand("bundle", "Pack a session, its inputs and its run into one file",
                                       "The .hookscope file to write");
  bundle->add_flag("--with-model", options.withModel, "Put the model and its companion files in too");

  CLI::App* jobs = app.add_subcommand("jobs", "List the running jobs that the window can connect to");

  CLI::App* stateDict =
      addSessionCommand("state-dict", "Save a session's weights", "A .pdparams, .safetensors or .npz file");
  stateDict->add_flag("--no-hooks", options.skipsHooks,
                      "Save the real parameters, without state-dict hooks or save_dtype");

  CLI::App* picture =
      addSessionCommand("screenshot", "Run a session in the window, off screen", "The PNG file to write");
  picture->add_option("--width", options.width, "In pixels")->check(CLI::Range(640, 8192));
  picture->add_option("--height", options.height, "In pixels")->check(CLI::Range(480, 8192));

  CLI::App* tutorial = app.add_subcommand("tutorial", "Play a tutorial off screen, and write it as a page");
  tutorial->add_option("FILE", options.file, "A tutorial's .toml file")->required();
  tutorial->add_option("--out", options.out, "The folder for the Markdown and its screenshots")->required();
  addLimits(*tutorial);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& problem) {
    return app.exit(problem) == 0 ? commands::kDone : commands::kBadInput;
  }
  setThreadCount(options.threads);
  setMemoryBudget(options.memoryBudget);
  if (inspect->parsed()) return commands::inspect(options.file, options.asJson);
  if (run->parsed()) return commands::run(options.file, options.out, options.repeats, options.withHistograms);
  if (diagnose->parsed()) return commands::diagnose(options.file, options.out);
  if (compare->parsed()) return commands::compare(options.file, options.second, options.out, options.tolerance);
  if (sweep->parsed()) return commands::sweep(options.file, options.hook, options.value, options.out);
  if (script->parsed()) return commands::script(options.file, options.framework);
  if (saveOnnx->parsed()) return commands::saveOnnx(options.file, options.out, options.emulates);
  if (bundle->parsed()) return commands::bundle(options.file, options.out, options.withModel);
  if (jobs->parsed()) return commands::jobs();
  if (stateDict->parsed()) return commands::stateDict(options.file, options.out, !options.skipsHooks);
  if (picture->parsed()) return screenshot(options, argv);
  if (tutorial->parsed()) return playTutorial(options, argv);
  return openWindow(options, argv);
}

}  // namespace
}  // namespace hookscope

int main(int argc, char** argv) {
  try {
    return hookscope::dispatch(argc, argv);
  } catch (const std::exception& problem) {
    fmt::print(stderr, "{}\n", problem.what());
    return hookscope::commands::kBadInput;
  }
}
