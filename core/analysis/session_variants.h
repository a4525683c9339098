#pragma once

#include <string>
#include <vector>

#include "core/session/session.h"

/// Sessions with a part left out. An input that the model does not take, such as labels, is an error unless some
/// expression names it, so each of these keeps the inputs of that part in reach.
namespace hookscope {

/// Lets the session have the inputs that this expression names.
void allowInputsOf(const std::string& expression, Session& session);

Session withHooks(Session session, std::vector<HookSpec> hooks);
/// The same run, but it captures nothing and stops at no breakpoint.
Session withoutWatching(Session session);
/// For a session that does not train.
Session withoutLoss(Session session);
Session withoutExpectations(Session session);

}  // namespace hookscope
