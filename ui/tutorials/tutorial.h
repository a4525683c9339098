#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/base/files.h"

namespace hookscope::ui {

constexpr int kTutorialFormat = 1;

/// One thing that a user does to the window.
struct Move {
  enum class Verb : uint8_t {
    Select,
    Panel,
    Command,
    Attach,
    Click,
    Type,
    Choose,
    Pick,
    Toggle,
    Open,
    LoadWeights,
    SaveWeights,
  };

  Verb verb = Verb::Select;
  /// A site, a control's name or a file. A file's path is absolute, unless the tutorial itself saves it.
  std::string target;
  /// What the verb needs besides: a call, a pattern, a text, an option or a row.
  std::string detail;
  FilePlace place;
};

/// What must hold after a step for its caption to be true.
struct Claim {
  enum class Kind : uint8_t { Shows, Lacks, Findings };

  Kind kind = Kind::Shows;
  std::string control;  ///< Empty for the whole window.
  std::string text;
  int64_t count = 0;
  FilePlace place;
};

struct TutorialStep {
  std::string caption;
  std::vector<Move> moves;
  /// If empty, the control of the last move.
  std::vector<std::string> highlights;
  std::vector<Claim> claims;
  bool hasPicture = true;
  FilePlace highlightPlace;
};

struct Tutorial {
  Path file;
  std::string title;
  std::string about;
  /// Opens the model, session or recording that it starts from.
  Move start{.verb = Move::Verb::Open};
  std::vector<TutorialStep> steps;
};

/// Paths in the text are relative to `file`, which errors name.
Tutorial parseTutorial(std::string_view text, const Path& file);
Tutorial readTutorial(const Path& file);
/// The text for `tutorial.file`, with paths relative to it.
std::string formatTutorial(const Tutorial& tutorial);

/// In the order in which to take them.
std::vector<Path> bundledTutorials();

}  // namespace hookscope::ui
