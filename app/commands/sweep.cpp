#include "app/commands/commands.h"
#include "core/base/error.h"

namespace hookscope::commands {

int sweep(const Path&, const std::string&, const std::string&, const Path&) { fail("this command is not built yet"); }

}  // namespace hookscope::commands
