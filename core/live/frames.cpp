#include "core/live/frames.h"

#include <array>
#include <cstring>

namespace hookscope::live {

using Header = std::array<uint32_t, 2>;

Frame Frame::of(std::string body, size_t jsonBytes, uint64_t offset) {
  const Bytes all = Bytes::from(std::move(body));
  return {all.slice(0, jsonBytes), all.slice(jsonBytes, all.size - jsonBytes), offset};
}

void FrameReader::feed(std::string_view bytes) {
  buffer_.erase(0, taken_);
  bufferOffset_ += taken_;
  if (taken_ > kMostJsonBytes) buffer_.shrink_to_fit();
  taken_ = 0;
  buffer_ += bytes;
}

std::optional<Frame> FrameReader::next() {
  if (bufferOffset_ + taken_ == 0) {
    if (!kMagic.starts_with(std::string_view(buffer_).substr(0, kMagic.size()))) {
      fail("this is neither a Hookscope job nor a recording of one");
    }
    if (buffer_.size() < kMagic.size()) return std::nullopt;
    taken_ = kMagic.size();
  }
  if (buffer_.size() - taken_ < kFrameHeaderBytes) return std::nullopt;
  Header header{};
  std::memcpy(header.data(), buffer_.data() + taken_, kFrameHeaderBytes);
  const size_t jsonBytes = header[0];
  const size_t payloadBytes = header[1];
  if (jsonBytes > kMostJsonBytes || payloadBytes > kMostPayloadBytes) {
    fail("a message of {} + {} bytes is too large: the limits are {} + {}", jsonBytes, payloadBytes, kMostJsonBytes,
         kMostPayloadBytes);
  }
  const size_t start = taken_ + kFrameHeaderBytes;
  if (buffer_.size() - start < jsonBytes + payloadBytes) return std::nullopt;
  taken_ = start + jsonBytes + payloadBytes;
  return Frame::of(buffer_.substr(start, jsonBytes + payloadBytes), jsonBytes, bufferOffset_ + start);
}

std::string encodeFrame(std::string_view json, std::string_view payload) {
  const Header header{static_cast<uint32_t>(json.size()), static_cast<uint32_t>(payload.size())};
  std::string frame(kFrameHeaderBytes, '\0');
  std::memcpy(frame.data(), header.data(), kFrameHeaderBytes);
  return frame.append(json).append(payload);
}

}  // namespace hookscope::live
