#include "app/commands/commands.h"
#include "core/base/error.h"

namespace hookscope::commands {

int jobs() { fail("this command is not built yet"); }

}  // namespace hookscope::commands
