#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/files.h"
#include "core/live/frames.h"

namespace hookscope::live {

constexpr std::string_view kRecordingExtension = ".hookrec";

/// A frame, and how to have it again: from memory, or from its place in a recording.
struct KeptFrame {
  std::function<Frame()> load;
  size_t bytes = 0;  ///< Of memory that keeping it takes.
};

/// Where a job's frames come from. No call waits.
class Source {
 public:
  using Receiver = std::function<void(const Frame&, KeptFrame)>;
  enum class Reading : uint8_t { More, CaughtUp, Closed };

  virtual ~Source() = default;
  /// Reads a little, and hands over the frames that this completes.
  virtual Reading read(const Receiver& receive) = 0;
  /// Only a running job hears it.
  virtual void send(const std::string& /*frame*/) {}
  /// To wait on for more; -1 if the source must be asked again after a while.
  virtual int descriptor() const { return -1; }
  virtual double fractionRead() const { return 1; }
};

/// Fails unless a process of this user is listening there.
std::unique_ptr<Source> connectTo(const Path& socket);
/// The listener does not notice this.
bool isListening(const Path& socket);
/// Follows the files of all ranks as they grow, given any one of them.
std::unique_ptr<Source> openRecording(const Path& file);

}  // namespace hookscope::live
