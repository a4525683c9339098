#include "core/base/machine_memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

namespace hookscope {
namespace {

/// For all that is no tensor: threads, plots, and the message that says memory ran out.
constexpr size_t kReserve = size_t{192} << 20;

size_t less(size_t amount, size_t taken) { return amount - std::min(amount, taken); }

/// The lines `Name: 123 kB`, in bytes.
std::map<std::string, size_t> sizesIn(const char* file) {
  std::map<std::string, size_t> sizes;
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    const size_t colon = line.find(':');
    if (line.ends_with(" kB")) sizes[line.substr(0, colon)] = std::strtoull(&line[colon + 1], nullptr, 10) << 10;
  }
  return sizes;
}

/// The least limit on the way from the process's group to the top, in either version of control groups.
size_t limitOfControlGroup() {
  size_t least = SIZE_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool isUnified = line.starts_with("0::");
    if ((!isUnified && line.find(":memory:") == std::string::npos) || line.find('/') == std::string::npos) continue;
    const std::filesystem::path top = isUnified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (std::filesystem::path group = line.substr(line.find('/') + 1);; group = group.parent_path()) {
      std::ifstream file(top / group / (isUnified ? "memory.max" : "memory.limit_in_bytes"));
      if (size_t limit = 0; file >> limit) least = std::min(least, limit);
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

size_t installedBytes() { return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGE_SIZE); }

}  // namespace

size_t memoryLimitBytes() {
  static const size_t bytes = std::min(installedBytes(), limitOfControlGroup());
  return bytes;
}

size_t memoryLeftBytes(size_t heldBytes) {
  std::map<std::string, size_t> own = sizesIn("/proc/self/status");
  std::map<std::string, size_t> machine = sizesIn("/proc/meminfo");
  const size_t touched = own["RssAnon"] + own["VmSwap"];
  const size_t swap = memoryLimitBytes() < installedBytes() ? 0 : machine["SwapTotal"];
  size_t left = less(memoryLimitBytes() + swap, std::max(heldBytes, touched));
  if (machine.contains("MemAvailable")) {
    left = std::min(left, less(machine["MemAvailable"] + machine["SwapFree"], less(heldBytes, touched)));
  }
  for (const auto& [resource, used] : {std::pair{RLIMIT_AS, "VmSize"}, {RLIMIT_DATA, "VmData"}}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) left = std::min(left, less(limit.rlim_cur, own[used]));
  }
  return less(left, std::min(kReserve, memoryLimitBytes() / 8));
}

}  // namespace hookscope
