#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/base/files.h"

namespace hookscope {

struct PictureSize {
  int64_t height = 0;
  int64_t width = 0;
  bool operator==(const PictureSize&) const = default;
};

/// Rows of pixels with a byte for each channel. Copies share them.
struct Picture {
  /// Its pixels are not set. A size that is empty, absurd or more than the machine can hold is an Error.
  Picture(PictureSize extent, int64_t channelCount);

  uint8_t* pixel(int64_t row, int64_t column) { return &bytes[(row * size.width + column) * channels]; }
  const uint8_t* pixel(int64_t row, int64_t column) const { return &bytes[(row * size.width + column) * channels]; }

  PictureSize size;
  int64_t channels;
  std::span<uint8_t> bytes;

 private:
  std::shared_ptr<void> block_;
};

/// A PNG, JPEG or WebP file as red, green and blue, turned upright. What is transparent shows white.
Picture readPicture(const Path& file);

/// Numbered as in Pillow and preprocessor_config.json.
enum class Resampling { Nearest, Lanczos, Bilinear, Bicubic, Box, Hamming };

/// Byte for byte as Pillow resizes, which is what most models were trained on.
Picture resized(const Picture& picture, PictureSize size, Resampling resampling);
/// Black where it reaches outside.
Picture cropped(const Picture& picture, int64_t top, int64_t left, PictureSize size);
Picture greyed(const Picture& picture);

}  // namespace hookscope
