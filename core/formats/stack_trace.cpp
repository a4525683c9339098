#include "core/formats/stack_trace.h"

#include <charconv>

#include "core/base/text.h"

namespace hookscope {

std::vector<SourceLine> parseStackTrace(std::string_view text) {
  constexpr std::string_view kFile = "File \"";
  constexpr std::string_view kLine = "\", line ";
  std::vector<SourceLine> frames;
  for (const std::string_view raw : split(text, '\n')) {
    const std::string_view line = trimmed(raw);
    if (const size_t end = line.find(kLine, kFile.size()); line.starts_with(kFile) && end != std::string_view::npos) {
      SourceLine& frame = frames.emplace_back(SourceLine{std::string(line.substr(kFile.size(), end - kFile.size()))});
      std::from_chars(line.data() + end + kLine.size(), line.data() + line.size(), frame.line);
    } else if (!frames.empty() && frames.back().code.empty()) {
      frames.back().code = line;
    }
  }
  return frames;
}

}  // namespace hookscope
