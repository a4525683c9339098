// fuzzer --list
// fuzzer --target=NAME --seeds=FOLDER     writes the target's seeds there
// fuzzer --target=NAME [libFuzzer's options] CORPUS…

#include <cstdlib>
#include <optional>

#include "core/base/threads.h"
#include "tests/fuzz/program/mutate.h"
#include "tests/fuzz/target.h"

namespace hookscope::fuzz {
namespace {

const Target* chosen = nullptr;

/// libFuzzer ignores what begins with two dashes, and passes it on to the processes that it starts.
std::optional<std::string> option(const std::vector<std::string>& arguments, const std::string& start) {
  for (const std::string& argument : arguments) {
    if (argument.starts_with(start)) return argument.substr(start.size());
  }
  return std::nullopt;
}

void chooseTarget(const std::vector<std::string>& arguments) {
  const auto named = targets().find(option(arguments, "--target=").value_or(""));
  if (named == targets().end()) {
    const bool lists = option(arguments, "--list").has_value();
    if (!lists) fmt::print("Give --target=NAME, with one of these:\n");
    for (const auto& [name, target] : targets()) fmt::print("{}\n", name);
    std::exit(lists ? 0 : 2);
  }
  chosen = &named->second;
  if (const std::optional<Path> folder = option(arguments, "--seeds=")) {
    createFolder(*folder);
    int count = 0;
    for (const std::string& seed : chosen->seeds())
      writeFileAtomically(*folder / fmt::format("seed-{}", ++count), seed);
    std::exit(0);
  }
  setThreadCount(1);
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  chooseTarget({*arguments, *arguments + *count});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  chosen->feed({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t mostSize, unsigned seed) {
  Random random(seed);
  return mutated({data, size}, mostSize, random).copy(data, mostSize);
}

}  // namespace hookscope::fuzz
