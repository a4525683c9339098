#pragma once

namespace hookscope {

/// A test that cannot work in such a build skips itself, and says why.
#ifdef HOOKSCOPE_SANITIZED
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif

}  // namespace hookscope
