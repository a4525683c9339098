// Linked into every program of the preset `sanitize`, so that it behaves the same however it is started.

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

/// A size that cannot be had must reach our own error message. The usual exit code, 1, is one of the program's own.
/// SIGBUS is left to our handler for files that shrink, and to its test.
const char* __asan_default_options() {
  return "allocator_may_return_null=1:exitcode=66:handle_abort=1:handle_sigbus=0";
}

const char* __ubsan_default_options() { return "print_stacktrace=1:exitcode=66"; }

const char* __lsan_default_options() { return "print_suppressions=0"; }

/// Graphviz loses a few hundred bytes in some layouts, despite gvFreeLayout and agclose.
const char* __lsan_default_suppressions() { return "leak:^gmalloc$\n"; }
}
// NOLINTEND(bugprone-reserved-identifier)
