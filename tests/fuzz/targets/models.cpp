#include <sys/resource.h>

#include <fstream>

#include "core/engine/engine.h"
#include "core/formats/load_model.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/target.h"

namespace hookscope::fuzz {
namespace {

/// Lays an input out as a model's files, and gives the one to open.
using Layout = Path (*)(const InputFolder&, const Parts&);

Path layOutOnnx(const InputFolder& folder, const Parts& parts) { return folder.writeParts(parts, "model.onnx"); }
Path layOutPt2(const InputFolder& folder, const Parts& parts) { return folder.writeArchive("model.pt2", parts); }
Path layOutLegacy(const InputFolder& folder, const Parts& parts) { return folder.writeParts(parts, "model.pdmodel"); }

Path layOutPir(const InputFolder& folder, const Parts& parts) {
  Parts sideFile = parts;
  std::erase_if(sideFile, [](const Part& part) { return !part.name.starts_with("hookscope/"); });
  if (!sideFile.empty()) folder.writeArchive("model.hookscope.zip", sideFile);
  return folder.writeParts(parts, "model.json");
}

Seeds onnxSeeds() { return contentsOf(fixturesEnding({".onnx"})); }

Seeds pt2Seeds() {
  Seeds seeds;
  for (const std::string& file : contentsOf(fixturesEnding({".pt2"}, 48 << 10))) {
    seeds.push_back(joinParts(partsOfZip(Bytes::from(file))));
  }
  return seeds;
}

Seeds paddleSeeds(const std::vector<std::string>& endings) {
  Seeds seeds;
  for (const Path& program : fixturesEnding(endings, 20 << 10)) {
    Parts parts = {{"", readFile(program)}};
    for (const std::string extension : {".pdiparams", ".pdiparams.info"}) {
      const Path file = Path(program).replace_extension(extension);
      if (exists(file)) parts.push_back({"model" + extension, readFile(file)});
    }
    if (const Path file = Path(program).replace_extension(".hookscope.zip"); exists(file)) {
      for (Part& part : partsOfZip(Bytes::from(readFile(file)))) parts.push_back(std::move(part));
    }
    seeds.push_back(joinParts(parts));
  }
  return seeds;
}

/// While this lasts, the engine finds the machine to have little memory left.
class LittleMemory {
 public:
  LittleMemory() {
    constexpr size_t kRoom = size_t{256} << 20;
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit little{std::min(before_.rlim_cur, pages * sysconf(_SC_PAGE_SIZE) + kRoom), before_.rlim_max};
    setrlimit(RLIMIT_AS, &little);
  }
  LittleMemory(const LittleMemory&) = delete;
  LittleMemory& operator=(const LittleMemory&) = delete;
  ~LittleMemory() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

/// A valid model may take any time, so this ends the run of one that is no longer small.
class SmallRun : public RunObserver {
 public:
  void computed(const OpComputed& op) override {
    for (const Tensor& result : op.results) elements_ += result.defined() ? result.count() : 0;
    if (++ops_ > 2000 || elements_ > 1 << 20) fail("the model is too large to fuzz");
  }

 private:
  int ops_ = 0;
  int64_t elements_ = 0;
};

void runBothPasses(const std::shared_ptr<const Model>& model) {
  const LittleMemory littleMemory;
  SmallRun bounds;
  Session session{.model = model->path};
  if (opsWithoutGradient(model->graph).empty()) session.backward = BackwardSpec{.loss = "sum(outputs[0])"};
  const Trace trace = Engine(model).run(session, {.watch = true, .observer = &bounds});
  if (trace.failure() == nullptr) return;
  const Error& problem = trace.failure()->error;
  // This is how the engine reports an exception that is no Error.
  if (problem.message().starts_with("the run failed")) throw std::logic_error(problem.message());
  throw problem;
}

/// Adds `NAME`, which opens a model, and `NAME-run`, which also runs it on its default inputs.
struct AddFormat {
  AddFormat(const std::string& name, Layout layOut, const std::function<Seeds()>& seeds) {
    for (const bool runs : {false, true}) {
      const auto read = [=](std::string_view input) {
        const InputFolder folder;
        const std::shared_ptr<const Model> model = loadModel(layOut(folder, splitParts(input)));
        if (runs) runBothPasses(model);
      };
      const AddTarget added(runs ? name + "-run" : name, {read, seeds});
    }
  }
};

const AddFormat kFormats[] = {
    {"onnx", layOutOnnx, onnxSeeds},
    {"pt2", layOutPt2, pt2Seeds},
    {"paddle-pir", layOutPir, [] { return paddleSeeds({"model.json", "mlp.json", "sum.json"}); }},
    {"paddle-legacy", layOutLegacy, [] { return paddleSeeds({".pdmodel"}); }},
};

}  // namespace
}  // namespace hookscope::fuzz
