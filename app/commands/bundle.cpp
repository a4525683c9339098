#include "app/commands/commands.h"
#include "core/base/error.h"

namespace hookscope::commands {

int bundle(const Path&, const Path&, bool) { fail("this command is not built yet"); }

}  // namespace hookscope::commands
