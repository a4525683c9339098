#include "core/inputs/companions.h"

#include <charconv>

#include "core/formats/model_folder.h"
#include "core/inputs/settings.h"

namespace hookscope {

std::optional<Path> findCompanion(const Path& model, const std::vector<std::string>& names) {
  if (model.empty()) return std::nullopt;
  // Links stay as they are: in Hugging Face's cache, each file is a link into a folder of nameless blobs.
  const Path beside = std::filesystem::absolute(model).lexically_normal().parent_path();
  // Each place is a folder that links must not leave, given by something in it, and a folder below that.
  const Path inFolder = beside / model.filename();
  for (const auto& [anchor, below] :
       {std::pair(inFolder, model.stem()), std::pair(inFolder, Path()), std::pair(beside, Path())}) {
    for (const std::string& name : names) {
      std::error_code ignored;
      if (std::filesystem::is_regular_file(anchor.parent_path() / below / name, ignored))
        return fileBeside(anchor, below / name);
    }
  }
  return std::nullopt;
}

std::vector<std::string> classLabels(const Path& model) {
  constexpr size_t kMostClasses = 1 << 22;
  const std::optional<Path> file = findCompanion(model, {"config.json"});
  if (!file) return {};
  const Settings config = Settings::read(*file);
  std::vector<std::string> labels;
  try {
    for (const Settings& label : config["id2label"].members()) {
      size_t index = kMostClasses;
      std::from_chars(label.key().data(), label.key().data() + label.key().size(), index);
      if (index >= kMostClasses) continue;
      while (labels.size() <= index) labels.push_back(std::to_string(labels.size()));
      labels[index] = label.isNumber() ? fmt::format("{}", label.number()) : label.text();
    }
  } catch (Error& problem) {
    throw problem.within(file->string());
  }
  return labels;
}

}  // namespace hookscope
