#pragma once

#include <QIcon>
#include <cstdint>

namespace hookscope::ui {

enum class Symbol : uint8_t {
  Open,
  Save,
  Undo,
  Redo,
  Run,
  Pause,
  Cancel,
  StepOver,
  StepInto,
  StepOut,
  Backward,
  Add,
  Remove,
  Up,
  Down,
  Note,
  Passed,
  Diagnose,
  Logo,
};
/// Drawn in the colours of the theme of the moment.
QIcon iconOf(Symbol symbol);

}  // namespace hookscope::ui
