#include "core/formats/load_model.h"

#include "core/base/text.h"
#include "core/formats/onnx/reader.h"
#include "core/formats/paddle/reader.h"
#include "core/formats/pt2/reader.h"

namespace hookscope {
namespace {

struct Format {
  std::string_view extension;
  Model (*read)(const std::shared_ptr<const MappedFile>&);
};

constexpr Format kFormats[] = {
    {".pt2", pt2::read}, {".onnx", onnx::read}, {".json", paddle::read}, {".pdmodel", paddle::read}};

}  // namespace

std::vector<std::string> modelExtensions() {
  std::vector<std::string> extensions;
  for (const Format& format : kFormats) extensions.emplace_back(format.extension);
  extensions.emplace_back(".pdiparams");
  return extensions;
}

std::shared_ptr<const Model> loadModel(const Path& named) {
  const Path path = paddle::programNamedBy(named).value_or(named);
  const std::shared_ptr<const MappedFile> file = MappedFile::open(path);
  try {
    const std::string extension = path.filename() == paddle::kOldProgramName ? ".pdmodel" : extensionOf(path);
    for (const Format& format : kFormats) {
      if (format.extension != extension) continue;
      auto model = std::make_shared<Model>(format.read(file));
      model->path = path;
      model->files.push_back(file);
      return model;
    }
    throw error("this is not a kind of model that Hookscope reads ({})", join(modelExtensions(), ", "))
        .withHint("A PyTorch model is saved for it with hookscope.export(model, \"model.pt2\", args).");
  } catch (Error& problem) {
    throw problem.inFile(path.string());
  }
}

}  // namespace hookscope
