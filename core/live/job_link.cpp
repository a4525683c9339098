#include "core/live/job_link.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <chrono>
#include <utility>

namespace hookscope::live {
namespace {

using Clock = std::chrono::steady_clock;
using Link = JobSnapshot::Link;
using Reading = Source::Reading;

constexpr std::chrono::milliseconds kSnapshotInterval(100);
constexpr std::chrono::seconds kPatienceForHello(30);

}  // namespace

/// The thread's side.
class JobLink::Reader {
 public:
  Reader(JobLink& owner, const Path& path, HistoryBudget budget)
      : owner_(owner), path_(path), isRecording_(extensionOf(path) == kRecordingExtension), history_(path, budget) {}

  void run(const std::stop_token& stop) {
    guarded([this] { source_ = isRecording_ ? openRecording(path_) : connectTo(path_); });
    while (!stop.stop_requested()) {
      bool isUrgent = false;
      bool hasMore = false;
      guarded([&] {
        isUrgent = takeRequests();
        hasMore = source_ && read();
      });
      const bool hasSomething = history_.isIntroduced() || !source_ || (isRecording_ && isLoaded_);
      if (hasSomething && (isUrgent || (isStale_ && Clock::now() >= nextSnapshot_))) publish();
      if (!hasMore) wait();
    }
  }

 private:
  template <class Action>
  void guarded(const Action& action) {
    try {
      action();
    } catch (Error& problem) {
      failure_ = problem.inFile(path_.string());
      close(Link::Closed);
    } catch (const std::bad_alloc&) {
      failure_ = Error("there is not enough memory to read on").inFile(path_.string());
      close(Link::Closed);
    } catch (const std::filesystem::filesystem_error& problem) {
      failure_ = error("its folder cannot be read: {}", problem.code().message()).inFile(path_.string());
      close(Link::Closed);
    }
  }

  void close(Link link) {
    source_.reset();
    link_ = link;
    history_.forgetPauses();
    isStale_ = true;
  }

  /// True if the query is new.
  bool takeRequests() {
    Requests requests;
    {
      const std::lock_guard lock(owner_.mutex_);
      requests = std::exchange(owner_.requests_, {.query = owner_.requests_.query});
    }
    if (requests.disconnects && source_) close(Link::Disconnected);
    for (const std::string& command : requests.commands) {
      if (source_) source_->send(command);
    }
    return std::exchange(query_, requests.query) != requests.query;
  }

  /// True if more may be waiting.
  bool read() {
    const Reading reading = source_->read([this](const Frame& frame, KeptFrame kept) {
      history_.add(frame, std::move(kept));
      isStale_ = true;
    });
    if (reading == Reading::More) return true;
    isStale_ |= !std::exchange(isLoaded_, true);
    if (isRecording_) history_.forgetPauses();
    if (!history_.hasHello()) failWithoutHello(reading);
    if (reading == Reading::Closed) close(Link::Closed);
    return false;
  }

  void failWithoutHello(Reading reading) const {
    if (isRecording_) throw Error("nothing was recorded").withHint("If the job has just started, try again soon.");
    if (reading == Reading::Closed || Clock::now() - started_ > kPatienceForHello) {
      throw Error("no job answered").withHint("If this is an ssh forward, check the socket at its other end.");
    }
  }

  void publish() {
    const Clock::time_point start = Clock::now();
    if (isRecording_) history_.forgetPauses();
    JobSnapshot snapshot = history_.snapshot(query_);
    snapshot.link = link_;
    if (failure_) snapshot.failure = failure_;
    if (source_ && !isLoaded_) snapshot.fractionRead = source_->fractionRead();
    auto shared = std::make_shared<const JobSnapshot>(std::move(snapshot));
    isStale_ = false;
    // Reading comes first: snapshots take a fifth of the time at most.
    nextSnapshot_ = Clock::now() + std::max<Clock::duration>(kSnapshotInterval, 4 * (Clock::now() - start));
    const std::lock_guard lock(owner_.mutex_);
    owner_.newest_.swap(shared);
  }

  void wait() const {
    std::array<pollfd, 2> events{
        {{owner_.wakeUp_.descriptor(), POLLIN}, {source_ ? source_->descriptor() : -1, POLLIN}}};
    ::poll(events.data(), events.size(), source_ || isStale_ ? static_cast<int>(kSnapshotInterval.count()) : -1);
    eventfd_t ignored = 0;
    ::eventfd_read(owner_.wakeUp_.descriptor(), &ignored);
  }

  JobLink& owner_;
  Path path_;
  bool isRecording_;
  JobHistory history_;
  std::unique_ptr<Source> source_;
  Link link_ = isRecording_ ? Link::Recording : Link::Connected;
  std::optional<Error> failure_;
  Query query_;
  bool isLoaded_ = false;
  bool isStale_ = true;
  Clock::time_point started_ = Clock::now();
  Clock::time_point nextSnapshot_;
};

JobLink::JobLink(const Path& path, HistoryBudget budget) : wakeUp_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), path) {
  if (wakeUp_.descriptor() < 0) throw systemError(path, "follow");
  thread_ = std::jthread([this, path, budget](const std::stop_token& stop) { Reader(*this, path, budget).run(stop); });
}

JobLink::~JobLink() {
  thread_.request_stop();
  wake();
}

void JobLink::wake() const { ::eventfd_write(wakeUp_.descriptor(), 1); }

std::shared_ptr<const JobSnapshot> JobLink::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(newest_, nullptr);
}

void JobLink::ask(const Query& query) {
  const std::lock_guard lock(mutex_);
  requests_.query = query;
  wake();
}

void JobLink::send(std::string command) {
  const std::lock_guard lock(mutex_);
  requests_.commands.push_back(std::move(command));
  wake();
}

void JobLink::disconnect() {
  const std::lock_guard lock(mutex_);
  requests_.disconnects = true;
  wake();
}

}  // namespace hookscope::live
