#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "core/base/open_file.h"
#include "core/live/messages.h"
#include "core/live/sources.h"

namespace hookscope::live {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 18;
constexpr size_t kMostUnsentBytes = 16 * kMostCommandBytes;
/// What holding a frame takes besides its bytes.
constexpr size_t kKeepingBytes = 320;

OpenFile newSocket(int type, const Path& name) {
  const int descriptor = ::socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (descriptor < 0) throw systemError(name, "make a socket");
  return {descriptor, name};
}

/// Sets errno if it fails.
bool tryToConnect(const OpenFile& socket, const Path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof(address.sun_path)) {
    errno = ENAMETOOLONG;
    return false;
  }
  path.native().copy(address.sun_path, sizeof(address.sun_path));
  return ::connect(socket.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
}

class Connection : public Source {
 public:
  explicit Connection(const Path& path) : socket_(newSocket(SOCK_STREAM, path)) {
    if (!tryToConnect(socket_, path)) {
      throw systemError(path, "connect").withHint("The job may have ended. `hookscope jobs` lists those that run.");
    }
    ucred peer{};
    socklen_t size = sizeof(peer);
    if (::getsockopt(socket_.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != ::getuid()) {
      throw Error("this socket is another user's").inFile(path.string());
    }
  }

  Reading read(const Receiver& receive) override {
    flush();
    const ssize_t size = ::recv(socket_.descriptor(), chunk_.data(), chunk_.size(), 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return Reading::CaughtUp;
    if (size <= 0) return Reading::Closed;
    frames_.feed({chunk_.data(), static_cast<size_t>(size)});
    while (const std::optional<Frame> frame = frames_.next()) {
      receive(*frame, {[kept = *frame] { return kept; }, frame->size() + kKeepingBytes});
    }
    return Reading::More;
  }

  void send(const std::string& frame) override {
    if (unsent_.size() > kMostUnsentBytes) fail("the job takes no commands");
    unsent_ += frame;
  }

  int descriptor() const override { return socket_.descriptor(); }

 private:
  /// If the job has gone, reading finds that out, after all that it sent.
  void flush() {
    if (unsent_.empty()) return;
    const ssize_t sent = ::send(socket_.descriptor(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (sent > 0) unsent_.erase(0, sent);
  }

  OpenFile socket_;
  FrameReader frames_;
  std::string chunk_ = std::string(kChunkBytes, '\0');
  std::string unsent_ = std::string(kMagic) + helloCommand();
};

}  // namespace

std::unique_ptr<Source> connectTo(const Path& socket) { return std::make_unique<Connection>(socket); }

bool isListening(const Path& socket) {
  // A live stream socket turns a datagram socket away for its type, and a dead one refuses.
  const OpenFile knock = newSocket(SOCK_DGRAM, socket);
  return !tryToConnect(knock, socket) && errno == EPROTOTYPE;
}

}  // namespace hookscope::live
