#include <CLI/CLI.hpp>
#include <cstdlib>
#include <filesystem>

#include "app/commands/arguments.h"
#include "app/commands/commands.h"
#include "app/commands/terminal.h"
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
  std::string tolerance;
  std::string memory;
  bool asJson = false;
  bool withModel = false;
  bool emulates = false;
  bool skipsHooks = false;
  bool withHistograms = false;
  int threads = 0;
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
  if (extensionOf(options.out) != ".png") throw Error("a screenshot's name must end in .png").inFile(options.out);
  int argc = 1;
  const std::string summary = ui::saveScreenshot(argc, argv, options.file, options.out, options.width, options.height);
  commands::say("{}\nScreenshot: {}\n", summary, options.out);
  return commands::kDone;
}

int playTutorial(const Options& options, char** argv) {
  int argc = 1;
  commands::say("Tutorial: {}\n", ui::saveTutorial(argc, argv, options.file, options.out).string());
  return commands::kDone;
}

int openWindow(Options options, char** argv) {
  if (isSet("DISPLAY") || isSet("WAYLAND_DISPLAY") || isSet("QT_QPA_PLATFORM")) {
    int argc = 1;
    return ui::runWindow(argc, argv, options.file);
  }
  if (options.file.empty()) options.file = ui::bundledExample().string();
  commands::sayAside("There is no display, so {} runs off screen.", Path(options.file).filename().string());
  options.out = (newTemporaryFolder() / "window.png").string();
  return screenshot(options, argv);
}

int dispatch(int argc, char** argv) {
  Options options;
  CLI::App app("A debugger for neural networks. With no command it opens the window.", "hookscope");
  app.set_version_flag("--version", "hookscope " HOOKSCOPE_VERSION);
  app.require_subcommand(0, 1);
  CLI::Option* fileToOpen =
      app.add_option("FILE", options.file,
                     "A model, a session, a bundle, a recording or a job's socket; by default the bundled example");
  // An unset variable in a script gives an empty argument.
  const CLI::Validator isGiven([](const std::string& text) { return text.empty() ? "it is empty" : ""; }, "");
  const auto addPath = [&](CLI::App* command, const char* name, std::string& path, const char* about) {
    command->add_option(name, path, about)->required()->check(isGiven)->type_name(name[0] == '-' ? "PATH" : "");
  };
  const auto addCount = [](CLI::App* command, const char* name, int& count, const char* about, int least, int most) {
    command->add_option(name, count, about)->check(CLI::Range(least, most).description(""))->type_name("N");
  };
  const auto addLimits = [&](CLI::App* command) {
    addCount(command, "--threads", options.threads, "How many threads kernels use; by default one for each core", 1,
             1024);
    command->add_option("--memory", options.memory, "The memory to stay within, such as 2GB; by default all of it")
        ->check(isGiven)
        ->type_name("SIZE");
  };
  const auto addSessionCommand = [&](const char* name, const char* about, const char* aboutOut) {
    CLI::App* command = app.add_subcommand(name, about);
    addPath(command, "SESSION", options.file, "A .hooks.toml file, a bundle or a bare model");
    addPath(command, "--out", options.out, aboutOut);
    addLimits(command);
    return command;
  };
  addLimits(&app);

  CLI::App* inspect = app.add_subcommand("inspect", "List a model's inputs, outputs, modules and unsupported ops");
  addPath(inspect, "MODEL", options.file, "The model");
  inspect->add_flag("--json", options.asJson, "Print JSON");

  CLI::App* run = addSessionCommand("run", "Run a session", "The folder for report.json and tensors.npz");
  addCount(run, "--repeat", options.repeats, "Do the whole run this many times, for timing", 1, 1000000);
  run->add_flag("--histograms", options.withHistograms, "Count each capture's values by power of two");

  CLI::App* diagnose = addSessionCommand("diagnose", "Find where a numeric fault starts, and try a fix",
                                         "The folder for the report and fixed.hooks.toml");

  CLI::App* compare = app.add_subcommand("compare", "Run two sessions, and find where they first differ");
  addPath(compare, "A", options.file, "A session or a bare model");
  addPath(compare, "B", options.second, "The one to hold against it");
  addPath(compare, "--out", options.out, "The folder for the report");
  compare->add_option("--tolerance", options.tolerance, "The largest error that is no divergence")
      ->check(isGiven)
      ->type_name("X");
  addLimits(compare);

  CLI::App* sweep = addSessionCommand("sweep", "Try a hook's edit at each of its sites", "The folder for the report");
  sweep->add_option("--hook", options.hook, "The hook's name")->required();
  sweep->add_option("--value", options.value, "What to measure, such as outputs[0][0, 3]; by default the loss");

  CLI::App* script = app.add_subcommand("script", "Print Python that applies a session to your own model");
  addPath(script, "SESSION", options.file, "A .hooks.toml file");
  script->add_option("--for", options.framework, "The framework")
      ->required()
      ->transform(CLI::IsMember({"torch", "paddle"}, CLI::ignore_case));
  addLimits(script);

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
  addCount(picture, "--width", options.width, "In pixels", 640, 8192);
  addCount(picture, "--height", options.height, "In pixels", 480, 8192);

  CLI::App* tutorial = app.add_subcommand("tutorial", "Play a tutorial off screen, and write it as a page");
  addPath(tutorial, "FILE", options.file, "A tutorial's .toml file");
  addPath(tutorial, "--out", options.out, "The folder for the Markdown and its screenshots");
  addLimits(tutorial);

  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands(nullptr)) names.push_back(command->get_name());
  if (argc > 1) commands::checkFirstArgument(argv[1], names);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& problem) {
    return app.exit(problem) == 0 ? commands::kDone : commands::kBadInput;
  }
  if (!fileToOpen->empty() && !app.get_subcommands().empty())
    fail("the command comes first: hookscope {} …", app.get_subcommands().front()->get_name());
  setThreadCount(options.threads);
  setMemoryBudget(options.memory.empty() ? 0 : commands::parseMemorySize(options.memory));
  if (inspect->parsed()) return commands::inspect(options.file, options.asJson);
  if (run->parsed()) return commands::run(options.file, options.out, options.repeats, options.withHistograms);
  if (diagnose->parsed()) return commands::diagnose(options.file, options.out);
  if (compare->parsed()) {
    const auto tolerance =
        options.tolerance.empty() ? std::nullopt : std::optional(commands::parseTolerance(options.tolerance));
    return commands::compare(options.file, options.second, options.out, tolerance);
  }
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
    const int status = hookscope::dispatch(argc, argv);
    hookscope::commands::finishOutput();
    return status;
  } catch (const std::exception& problem) {
    hookscope::commands::sayAside("{}", problem.what());
    return hookscope::commands::kBadInput;
  }
}
