#include "core/formats/load_model.h"
#include "core/session/session_file.h"

namespace hookscope {

std::shared_ptr<const Model> loadModelOf(const Session& session) {
  if (session.model.empty()) {
    throw Error("the session names no model")
        .inFile(session.file.string())
        .withHint("Add a line such as model = \"bert.pt2\".");
  }
  try {
    return loadModel(session.model);
  } catch (Error& problem) {
    if (session.file.empty() || !problem.hint().empty()) throw;
    throw problem.withHint("It is the model of " + session.file.string() + ".");
  }
}

}  // namespace hookscope
