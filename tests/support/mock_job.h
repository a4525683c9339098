#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "core/base/open_file.h"
#include "core/live/frames.h"

/// What a job with the modules `first` and `second` would send, written from docs/live-protocol.md.
namespace hookscope::mock {

constexpr int kFirst = 1;
constexpr int kSecond = 2;

inline std::string message(const std::string& type, const std::string& fields, int rank = 0,
                           std::string_view payload = {}) {
  return live::encodeFrame(fmt::format(R"({{"type":"{}","rank":{},{}}})", type, rank, fields), payload);
}

inline std::string hooks(const std::string& list = {}, int rank = 0) {
  return message("hooks", R"("step":0,"hooks":[)" + list + "]", rank);
}

inline std::string hello(int rank = 0, int ranks = 1) {
  return message("hello", fmt::format(R"("version":1,"ranks":{},)", ranks) + R"(
      "id":"mock","name":"<b>train.py","model":"Net","framework":"torch","pid":7,"host":"node","step":0,
      "sites":[{"kind":"module","name":".","type":"Net","parent":-1},
               {"kind":"module","name":"first","type":"Linear","parent":0},
               {"kind":"module","name":"second","type":"Linear","parent":0},
               {"kind":"value","name":"first.weight","role":"parameter","parent":1,"dtype":"float32","shape":[2,2]}])",
                 rank);
}

/// The stream up to the first step.
inline std::string greeting(const std::string& hookList = {}) {
  return std::string(live::kMagic) + hello() + hooks(hookList);
}

template <class Number, size_t kCount>
std::string bytesOf(const std::array<Number, kCount>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), sizeof(numbers)};
}

/// The statistics of the tensor [0, value].
inline std::string row(double value) {
  if (std::isnan(value)) return bytesOf(std::array<double, 10>{2, 1, 0, 1});
  return bytesOf(std::array<double, 10>{2, 0, 0, 1, 0, value, value / 2, value / 2, value, value});
}

/// `first` gives [0, 1], and `second` and the model give [0, peak]. `more` adds keys, and `events` events.
inline std::string step(int number, double loss, double peak = 2, int rank = 0, const std::string& more = {},
                        const std::string& events = {}) {
  const std::string lossText = std::isnan(loss) ? R"("nan")" : fmt::format("{}", loss);
  return message("step",
                 fmt::format(R"("step":{},"loss":{},{})", number, lossText, more) + R"(
      "tensors":[{"dtype":"float16","shape":[2]},{"dtype":"float32","shape":[2]}],
      "events":[{"event":"call","site":1,"output":{"tensor":0}},{"event":"call","site":2,"output":{"tensor":1}},
                {"event":"call","site":0,"output":{"tensor":1}},{"event":"gradient","site":1,"tensor":0})" +
                     events + "]",
                 rank, row(1) + row(peak));
}

/// Before `second`, which is handed [0, 3] and `scale`.
inline std::string paused(const std::string& scale, const std::string& more = {}, int rank = 0) {
  return message("paused",
                 more + R"("step":4,"site":2,"call":0,"phase":"forward","before":true,"hook":"breakpoint",
      "tensors":[{"dtype":"float32","shape":[2],"values":[80,8]}],"args":[{"tensor":0}],"output":null,
      "kwargs":{"dict":[["scale",)" +
                     scale + "]]}",
                 rank, row(3) + bytesOf(std::array<float, 2>{0, 3}));
}

/// A job's socket, for one window. Only send() may wait.
class Job {
 public:
  explicit Job(const Path& socket) : listener_(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), socket) {
    sockaddr_un address{.sun_family = AF_UNIX};
    socket.native().copy(address.sun_path, sizeof(address.sun_path) - 1);
    if (::bind(listener_.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0 ||
        ::listen(listener_.descriptor(), 4) != 0) {
      throw systemError(socket, "listen");
    }
    writeFileAtomically(Path(socket).replace_extension(".json"),
                        R"({"version":1,"name":"train.py","model":"Net","framework":"torch","pid":7,"ranks":1})");
  }

  /// True once a window has connected.
  bool accept() {
    const int descriptor = window_ ? -1 : ::accept(listener_.descriptor(), nullptr, nullptr);
    if (descriptor >= 0) window_.emplace(descriptor, "window");
    return window_.has_value();
  }
  void send(std::string_view bytes) const {
    if (::send(window_->descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes))
      fail("cannot send");
  }
  void die() { window_.reset(); }

  /// True if a command that holds this text has come. It and all before it are then forgotten.
  bool heard(std::string_view text) {
    std::array<char, 4096> chunk{};
    const ssize_t size = ::recv(window_->descriptor(), chunk.data(), chunk.size(), MSG_DONTWAIT);
    hasLostWindow = size == 0;
    if (size > 0) commands_.feed({chunk.data(), static_cast<size_t>(size)});
    while (const auto frame = commands_.next()) {
      if (frame->json.view().find(text) != std::string_view::npos) return true;
    }
    return false;
  }

  bool hasLostWindow = false;

 private:
  OpenFile listener_;
  std::optional<OpenFile> window_;
  live::FrameReader commands_;
};

}  // namespace hookscope::mock
