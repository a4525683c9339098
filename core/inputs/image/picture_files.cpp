// libpng and libjpeg report errors by longjmp, so each decoder keeps what needs destroying in members.

#include <png.h>
#include <webp/decode.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <optional>

// It needs <cstdio> first.
#include <jpeglib.h>
// And this needs jpeglib.h.
#include <jerror.h>

#include "core/inputs/image/picture.h"

namespace hookscope {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kRgba = 4;
constexpr std::string_view kExifMark = "Exif\0\0"sv;

struct Decoded {
  std::optional<Picture> rgba;
  std::string exif;
};

const uint8_t* unsignedBytes(std::string_view bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

/// 0 beyond the end.
uint32_t numberAt(std::string_view bytes, size_t offset, size_t size, bool isBigEndian) {
  uint32_t number = 0;
  for (size_t index = 0; index < size && offset + size <= bytes.size(); ++index) {
    number = number << 8 | unsignedBytes(bytes)[offset + (isBigEndian ? index : size - 1 - index)];
  }
  return number;
}

class PngDecoder {
 public:
  explicit PngDecoder(std::string_view bytes) : rest_(bytes) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Decoded decode() && {
    if (setjmp(png_jmpbuf(png_)) != 0) fail("the PNG file is damaged: {}", problem_);
    png_set_read_fn(png_, this, onRead);
    png_read_info(png_, info_);
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_gray_to_rgb(png_);
    png_set_add_alpha(png_, UINT8_MAX, PNG_FILLER_AFTER);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    Picture& picture =
        decoded_.rgba.emplace(PictureSize{png_get_image_height(png_, info_), png_get_image_width(png_, info_)}, kRgba);
    for (int64_t row = 0; row < passes * picture.size.height; ++row) {
      png_read_row(png_, picture.pixel(row % picture.size.height, 0), nullptr);
    }
    png_read_end(png_, info_);
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(png_, info_, &size, &exif) != 0) decoded_.exif.assign(exif, exif + size);
    return std::move(decoded_);
  }

 private:
  static void onRead(png_structp png, png_bytep into, size_t count) {
    std::string_view& rest = static_cast<PngDecoder*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "it is cut short");
    std::memcpy(into, rest.data(), count);
    rest.remove_prefix(count);
  }
  static void onError(png_structp png, const char* message) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->problem_ = message;
    png_longjmp(png, 1);
  }

  std::string_view rest_;
  std::string problem_;
  Decoded decoded_;
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, onError, [](png_structp, const char*) {});
  png_infop info_ = png_create_info_struct(png_);
};

class JpegDecoder {
 public:
  explicit JpegDecoder(std::string_view bytes) : bytes_(bytes) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = onError;
    // The library only warns where it fills missing pixels with grey.
    errors_.emit_message = [](j_common_ptr jpeg, int /*level*/) {
      if (jpeg->err->msg_code == JWRN_JPEG_EOF || jpeg->err->msg_code == JWRN_HIT_MARKER) onError(jpeg);
    };
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  Decoded decode() && {
    if (setjmp(escape_) != 0) fail("the JPEG file cannot be read: {}", problem_.data());
    jpeg_create_decompress(&jpeg_);
    jpeg_mem_src(&jpeg_, unsignedBytes(bytes_), bytes_.size());
    jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(&jpeg_, TRUE);
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(kExifMark)) decoded_.exif = data;
    }
    Picture& picture = decoded_.rgba.emplace(PictureSize{jpeg_.image_height, jpeg_.image_width}, kRgba);
    if (jpeg_.out_color_space != JCS_CMYK) jpeg_.out_color_space = JCS_EXT_RGBA;
    jpeg_start_decompress(&jpeg_);
    while (jpeg_.output_scanline < jpeg_.output_height) {
      JSAMPROW row = picture.pixel(jpeg_.output_scanline, 0);
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
    if (jpeg_.out_color_space == JCS_CMYK) inksToColours(picture);
    return std::move(decoded_);
  }

 private:
  /// The inks are stored inverted, as Adobe writes them.
  static void inksToColours(Picture& picture) {
    for (size_t at = 0; at < picture.bytes.size(); at += kRgba) {
      uint8_t* const pixel = &picture.bytes[at];
      for (int ink = 0; ink < 3; ++ink) pixel[ink] = (pixel[ink] * pixel[3] + UINT8_MAX / 2) / UINT8_MAX;
      pixel[3] = UINT8_MAX;
    }
  }
  static void onError(j_common_ptr jpeg) {
    auto& self = *static_cast<JpegDecoder*>(jpeg->client_data);
    jpeg->err->format_message(jpeg, self.problem_.data());
    std::longjmp(self.escape_, 1);
  }

  std::string_view bytes_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
  std::array<char, JMSG_LENGTH_MAX> problem_{};
  Decoded decoded_;
};

Decoded decodeWebp(std::string_view bytes) {
  constexpr size_t kFirstChunk = 12;
  constexpr size_t kChunkHeader = 8;
  int width = 0;
  int height = 0;
  if (WebPGetInfo(unsignedBytes(bytes), bytes.size(), &width, &height) == 0) fail("the WebP file is damaged");
  Decoded decoded{Picture({height, width}, kRgba)};
  const std::span<uint8_t> pixels = decoded.rgba->bytes;
  if (WebPDecodeRGBAInto(unsignedBytes(bytes), bytes.size(), pixels.data(), pixels.size(), width * kRgba) == nullptr) {
    fail("the WebP file is damaged or animated");
  }
  for (size_t at = kFirstChunk; at + kChunkHeader <= bytes.size();) {
    const size_t size = numberAt(bytes, at + 4, 4, false);
    if (bytes.substr(at, 4) == "EXIF") decoded.exif = bytes.substr(at + kChunkHeader, size);
    at += kChunkHeader + size + size % 2;
  }
  return decoded;
}

Decoded decode(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) return PngDecoder(bytes).decode();
  if (bytes.starts_with("\xFF\xD8")) return JpegDecoder(bytes).decode();
  if (bytes.starts_with("RIFF") && bytes.find("WEBP") == 8) return decodeWebp(bytes);
  throw error("it is not a PNG, JPEG or WebP image").withHint("Save it in one of these formats.");
}

/// From 1, for upright, to 8.
uint32_t orientationIn(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr size_t kEntryBytes = 12;
  if (exif.starts_with(kExifMark)) exif.remove_prefix(kExifMark.size());
  const auto number = [&](size_t offset, size_t size) { return numberAt(exif, offset, size, exif.starts_with("MM")); };
  const size_t directory = number(4, 4);
  for (size_t index = 0; index < number(directory, 2); ++index) {
    const size_t entry = directory + 2 + index * kEntryBytes;
    const uint32_t value = number(entry + 8, 2);
    if (number(entry, 2) == kOrientationTag && value >= 1 && value <= 8) return value;
  }
  return 1;
}

Picture uprightOnWhite(const Picture& rgba, uint32_t orientation) {
  const bool isTransposed = orientation >= 5;
  const bool flipsColumns = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool flipsRows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const auto [height, width] = rgba.size;
  Picture upright(isTransposed ? PictureSize{width, height} : rgba.size, 3);
  for (int64_t row = 0; row < height; ++row) {
    for (int64_t column = 0; column < width; ++column) {
      const uint8_t* const from =
          rgba.pixel(flipsRows ? height - 1 - row : row, flipsColumns ? width - 1 - column : column);
      uint8_t* const to = isTransposed ? upright.pixel(column, row) : upright.pixel(row, column);
      for (int colour = 0; colour < 3; ++colour) {
        to[colour] = UINT8_MAX - ((UINT8_MAX - from[colour]) * from[3] + UINT8_MAX / 2) / UINT8_MAX;
      }
    }
  }
  return upright;
}

}  // namespace

Picture readPicture(const Path& file) {
  const auto mapped = MappedFile::open(file);
  try {
    const Decoded decoded = decode(mapped->bytes().view());
    return uprightOnWhite(*decoded.rgba, orientationIn(decoded.exif));
  } catch (Error& problem) {
    throw problem.within(file.filename().string());
  }
}

}  // namespace hookscope
