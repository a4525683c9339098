// Linked into every program of the preset `threads`, so that it behaves the same however it is started.

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

const char* __tsan_default_options() { return "allocator_may_return_null=1:second_deadlock_stack=1"; }

/// These leave out the malloc, free and memcpy that Qt itself calls, under locks that the sanitizer cannot see. Our
/// code is still checked when Qt calls it, which a `race:` rule would not allow.
const char* __tsan_default_suppressions() {
  return "called_from_lib:libQt6Core.so\n"
         "called_from_lib:libQt6Gui.so\n";
}
}
// NOLINTEND(bugprone-reserved-identifier)
