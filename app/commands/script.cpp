#include "core/handover/script/script.h"

#include "app/commands/commands.h"
#include "app/commands/model_loading.h"
#include "app/commands/terminal.h"
#include "core/base/text.h"

namespace hookscope::commands {

int script(const Path& sessionFile, const std::string& framework) {
  using script::Framework;
  const Session session = openSession(sessionFile);
  const Script written = writeScript(loadAndCheckModel(session), session,
                                     lowerCase(framework) == "paddle" ? Framework::Paddle : Framework::Torch);
  say("{}", written.text);
  for (const std::string& note : written.notes) sayAside("note: {}", note);
  if (!written.verdict.empty()) sayAside("{}", written.verdict);
  return kDone;
}

}  // namespace hookscope::commands
