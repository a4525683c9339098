#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "core/graph/model.h"
#include "core/handover/script/python_text.h"
#include "core/session/session.h"

namespace hookscope {

struct Script {
  std::string text;
  /// What was widened or left out. They are in its header too, as is the verdict.
  std::vector<std::string> notes;
  /// How its precision fared in the engine, as a sentence. Empty if it sets none.
  std::string verdict;
  bool isVerified = false;
};

/// Python that puts the session's hooks and precision on an eager model. It may run the model a few times.
Script writeScript(const std::shared_ptr<const Model>& model, const Session& session, script::Framework framework,
                   const std::stop_token& stop = {});

}  // namespace hookscope
