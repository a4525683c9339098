#pragma once

#include <zip.h>

namespace hookscope {

/// Owns one of libzip's error records.
struct ZipError : zip_error_t {
  ZipError() : zip_error_t{} { zip_error_init(this); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(this); }
};

}  // namespace hookscope
