#include "app/commands/terminal.h"

#include "core/base/error.h"

namespace hookscope::commands {
namespace {

std::string withoutControls(std::string_view text, std::string_view spared) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    if (rest.starts_with("\r\n")) continue;
    const auto byte = static_cast<unsigned char>(rest[0]);
    // U+0080 to U+009F, which a terminal may take for escapes.
    const bool isWideControl = byte == 0xC2 && rest.size() > 1 && (static_cast<unsigned char>(rest[1]) & 0xE0) == 0x80;
    const bool isControl = (byte < ' ' || byte == 0x7F) && spared.find(rest[0]) == std::string_view::npos;
    shown += isControl || isWideControl ? '?' : rest[0];
    if (isWideControl) ++i;
  }
  return shown;
}

}  // namespace

std::string oneLine(std::string_view text) { return withoutControls(text, ""); }

void show(std::FILE* stream, std::string_view text) {
  const std::string shown = withoutControls(text, "\n\t");
  std::fwrite(shown.data(), 1, shown.size(), stream);
}

void finishOutput() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail("not all of the output could be written");
}

}  // namespace hookscope::commands
