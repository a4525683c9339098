#include "tests/fuzz/program/mutate.h"

#include "tests/fuzz/parts.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t mostSize);

namespace hookscope::fuzz {
namespace {

void mutateBytes(std::string& bytes, size_t room) {
  const size_t size = bytes.size();
  bytes.resize(std::max<size_t>(size + room, 1));
  bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
}

/// The larger, the likelier.
Part& anyPart(Parts& parts, Random& random) {
  std::vector<double> weights;
  for (const Part& part : parts) weights.push_back(static_cast<double>(part.contents.size()) + 1);
  return parts[std::discrete_distribution<size_t>(weights.begin(), weights.end())(random)];
}

}  // namespace

int64_t tellingNumber(int64_t old, Random& random) {
  constexpr int64_t kEdges[] = {INT64_MIN, INT64_MIN + 1, INT32_MIN, -100,          64,
                                65,        255,           65536,     INT32_MAX,     1LL << 31,
                                1LL << 32, 1LL << 40,     1LL << 62, INT64_MAX - 1, INT64_MAX};
  switch (random() % 4) {
    case 0:
      return anyOf(kEdges, random);
    case 1:
      return static_cast<int64_t>(static_cast<uint64_t>(old) + random() % 5 - 2);
    default:
      return static_cast<int64_t>(random() % 12) - 3;
  }
}

std::string mutated(std::string_view input, size_t mostSize, Random& random) {
  Parts parts = splitParts(input);
  std::string& contents = anyPart(parts, random).contents;
  const bool keepsSyntax = random() % 8 != 0 && (mutateJson(contents, random) || mutateProtobuf(contents, random));
  if (!keepsSyntax) mutateBytes(contents, mostSize - std::min(mostSize, input.size()));
  return joinParts(parts);
}

}  // namespace hookscope::fuzz
