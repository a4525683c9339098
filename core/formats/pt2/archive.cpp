#include "core/formats/pt2/archive.h"
#include "core/formats/json_text.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hookscope::pt2 {

Archive::Archive(Bytes bytes) : zip_(std::move(bytes)) {
  constexpr std::string_view kModels = "/models/";
  constexpr std::string_view kJson = ".json";
  for (const std::string& name : zip_.names()) {
    const size_t folder = name.rfind(kModels);
    if (folder == std::string::npos || !name.ends_with(kJson)) continue;
    top_ = name.substr(0, folder + 1);
    programName_ = name.substr(folder + kModels.size(), name.size() - folder - kModels.size() - kJson.size());
    break;
  }
  const auto has = [&](std::string_view ending) {
    return std::ranges::any_of(zip_.names(), [&](const std::string& name) { return name.ends_with(ending); });
  };
  if (programName_.empty()) {
    const char* what = "it holds no exported program";
    if (has("data.pkl")) what = "this is a checkpoint or a TorchScript file, not an exported program";
    if (has("serialized_exported_program.json")) what = "it was saved by a PyTorch older than 2.9";
    throw Error(what).withHint(
        "Save the model with hookscope.export or torch.export.save, under PyTorch 2.9 or later.");
  }
  if (contains("byteorder") && read("byteorder").view() != "little") fail("it was saved on a big-endian machine");
}

Json Archive::readJson(const std::string& name) const {
  const Bytes text = read(name);
  try {
    return parseJsonText(text.view());
  } catch (Error& problem) {
    throw problem.within(name + " is damaged").withHint("Download or export the model again.");
  }
}

}  // namespace hookscope::pt2
