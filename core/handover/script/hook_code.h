#pragma once

#include <string>
#include <vector>

#include "core/graph/model.h"
#include "core/handover/script/python_text.h"
#include "core/session/session.h"

namespace hookscope::script {

/// A session's hooks as Python.
struct HookCode {
  /// A function for each hook.
  std::string functions;
  /// The calls in apply() that put them on the model, and those that must follow the precision's.
  std::vector<std::string> attachments;
  std::vector<std::string> lastAttachments;
  /// The hooks, at only those sites that the script reaches.
  std::vector<HookSpec> carried;
  /// The ops whose edits the script cannot make.
  std::vector<SiteId> uneditedOps;
  std::vector<std::string> notes;
};

HookCode translateHooks(const Model& model, const Session& session, Framework framework);

}  // namespace hookscope::script
