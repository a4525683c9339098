#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/bytes.h"

/// Running jobs and their recordings. docs/live-protocol.md describes what they send.
namespace hookscope::live {

constexpr int kProtocolVersion = 1;
constexpr std::string_view kMagic = "HOOKREC\n";
constexpr size_t kFrameHeaderBytes = 8;
constexpr size_t kMostJsonBytes = size_t{16} << 20;
constexpr size_t kMostPayloadBytes = size_t{256} << 20;
constexpr size_t kMostCommandBytes = size_t{1} << 20;

struct Frame {
  Bytes json;
  Bytes payload;
  uint64_t offset = 0;  ///< Of the JSON, from the start of the stream.

  size_t size() const { return json.size + payload.size; }
  /// `body` is the JSON and then the payload.
  static Frame of(std::string body, size_t jsonBytes, uint64_t offset);
};

/// Cuts a stream into frames, however its bytes arrive. Memory grows with the bytes, not with what a header claims.
class FrameReader {
 public:
  void feed(std::string_view bytes);
  /// Empty until a frame is whole. Fails on a wrong start, or on a frame that is too large.
  std::optional<Frame> next();

 private:
  std::string buffer_;
  size_t taken_ = 0;
  uint64_t bufferOffset_ = 0;
};

std::string encodeFrame(std::string_view json, std::string_view payload = {});

}  // namespace hookscope::live
