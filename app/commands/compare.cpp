#include "app/commands/commands.h"
#include "core/base/error.h"

namespace hookscope::commands {

int compare(const Path&, const Path&, const Path&, std::optional<double>) { fail("this command is not built yet"); }

}  // namespace hookscope::commands
