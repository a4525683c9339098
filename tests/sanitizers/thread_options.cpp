// Linked into every program of the preset `threads`, so that it behaves the same however it is started.

#include <sched.h>

#include <cstdarg>
#include <cstdlib>

namespace {

/// Without TZ, glibc frees and copies the zone's name at each use, under a lock that the sanitizer cannot see.
[[gnu::constructor]] void nameTimeZone() { ::setenv("TZ", ":/etc/localtime", 0); }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

const char* __tsan_default_options() { return "allocator_may_return_null=1:second_deadlock_stack=1"; }

/// These leave out what Qt and OpenMP themselves ask of the C library, in an order that the sanitizer cannot see. Our
/// code is still checked when they call it, which a `race:` rule would not allow.
const char* __tsan_default_suppressions() {
  return "called_from_lib:libQt6Core.so\n"
         "called_from_lib:libQt6Gui.so\n"
         "called_from_lib:libQt6Widgets.so\n"
         "called_from_lib:libomp.so\n";
}

int __interceptor_clone(int (*)(void*), void*, int, void*, pid_t*, void*, pid_t*);

/// QProcess starts a child that shares our memory until it calls exec, which spoils the sanitizer's own state.
int clone(int (*start)(void*), void* stack, int flags, void* argument, ...) noexcept {
  va_list rest;
  va_start(rest, argument);
  auto* const parentId = va_arg(rest, pid_t*);
  auto* const storage = va_arg(rest, void*);
  auto* const childId = va_arg(rest, pid_t*);
  va_end(rest);
  if ((flags & CLONE_VFORK) != 0) flags &= ~CLONE_VM;
  return __interceptor_clone(start, stack, flags, argument, parentId, storage, childId);
}
}
// NOLINTEND(bugprone-reserved-identifier)
