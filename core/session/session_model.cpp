#include "core/formats/load_model.h"
#include "core/session/bundle_file.h"
#include "core/session/session_file.h"
#include "core/session/session_source.h"

namespace hookscope {

std::shared_ptr<const Model> loadModelOf(const Session& session) {
  if (session.model.empty()) {
    throw Error("the session names no model")
        .inFile(session.file.string())
        .withHint("Add a line such as model = \"bert.pt2\".");
  }
  if (const UnpackedBundle* bundle = bundleOf(session); bundle != nullptr && bundle->lacks(session.model)) {
    throw error("the bundle was saved without its model, {}", session.model.filename().string())
        .inFile(bundle->file().string())
        .withHint(
            "Put that very file beside the bundle, or ask for one made with --with-model. The window shows the "
            "stored run without it.");
  }
  try {
    return loadModel(session.model);
  } catch (Error& problem) {
    if (session.file.empty() || !problem.hint().empty()) throw;
    throw problem.withHint("It is the model of " + session.file.string() + ".");
  }
}

}  // namespace hookscope
