#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/hooks/hook.h"

namespace hookscope {

/// A session file's text as UTF-8 with plain line ends, and the places in it. Columns count characters.
class SourceText {
 public:
  /// Takes UTF-8 or UTF-16, with or without a byte order mark, and any system's line ends. A Markdown fence around
  /// the whole is dropped.
  SourceText(std::string_view bytes, std::string file);

  /// Makes plain spaces of a run of no-break ones, which come with text pasted from a web page. False if none is there.
  bool mendSpacesAt(int line, int column);

  const std::string& text() const { return text_; }
  const std::string& file() const { return file_; }
  /// Empty beyond the last line.
  std::string_view line(int number) const;
  /// The rest of that line.
  std::string_view from(int line, int column) const;
  FilePlace place(int line, int column, int length) const;
  /// Where the parts of the TOML string whose opening quote is at this place stand.
  std::vector<KeyPlaces::Run> runsOfString(int line, int column) const;

 private:
  void findLines();

  std::string text_;
  std::string file_;
  std::vector<size_t> lineStarts_;
};

}  // namespace hookscope
