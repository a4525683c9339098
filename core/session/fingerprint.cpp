#include "core/session/fingerprint.h"

#include <set>

#include "core/base/text.h"
#include "core/formats/little_endian.h"

namespace hookscope {
namespace {

constexpr std::string_view kRecipe = "1:";
constexpr size_t kLargestReadWhole = size_t{16} << 20;
/// A file's ends hold its graph, and a zip archive's checksums of all its weights.
constexpr size_t kEnd = size_t{4} << 20;
constexpr size_t kSamples = 1024;
constexpr size_t kSample = 1024;

/// FNV-1a.
class Digest {
 public:
  void add(std::string_view bytes) {
    for (const unsigned char byte : bytes) value_ = (value_ ^ byte) * 0x100000001B3;
  }
  void add(uint64_t number) { add(toLittleEndian(number, 8)); }
  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 0xCBF29CE484222325;
};

uint64_t digestOf(std::string_view file) {
  Digest digest;
  digest.add(file.size());
  if (file.size() <= kLargestReadWhole) {
    digest.add(file);
    return digest.value();
  }
  digest.add(file.substr(0, kEnd));
  const size_t stride = (file.size() - 2 * kEnd) / kSamples;
  for (size_t i = 0; i < kSamples; ++i) digest.add(file.substr(kEnd + i * stride, kSample));
  digest.add(file.substr(file.size() - kEnd));
  return digest.value();
}

}  // namespace

std::string fingerprintOf(const Model& model) {
  std::set<uint64_t> digests;
  for (const auto& file : model.files) digests.insert(digestOf(file->bytes().view()));
  Digest whole;
  for (const uint64_t digest : digests) whole.add(digest);
  return fmt::format("{}{:016x}", kRecipe, whole.value());
}

bool fingerprintsDiffer(const std::string& saved, const std::string& present) {
  return saved.starts_with(kRecipe) && !present.empty() && lowerCase(trimmed(saved)) != present;
}

}  // namespace hookscope
