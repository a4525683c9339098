#include "app/commands/commands.h"
#include "core/base/error.h"

namespace hookscope::commands {

int script(const Path&, const std::string&) { fail("this command is not built yet"); }

}  // namespace hookscope::commands
