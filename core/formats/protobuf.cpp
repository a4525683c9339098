#include "core/formats/protobuf.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>
#include <bit>

#include "core/formats/little_endian.h"

namespace hookscope::protobuf {
namespace {

constexpr size_t kLongestVarint = 10;
constexpr int kWireBits = 3;
constexpr uint64_t kLargestTag = (1U << 29) - 1;

// A stream over the whole message would refuse one of 2 GiB.
uint64_t takeVarint(std::string_view& rest) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(rest.data()),
                                                static_cast<int>(std::min(rest.size(), kLongestVarint)));
  uint64_t value = 0;
  if (!stream.ReadVarint64(&value)) throw Malformed(rest.size() < kLongestVarint);
  rest.remove_prefix(stream.CurrentPosition());
  return value;
}

std::string_view takeBytes(std::string_view& rest, uint64_t count) {
  if (count > rest.size()) throw Malformed(true);
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

int widthOf(Wire fixed) { return fixed == Wire::Fixed32 ? 4 : 8; }

Field takeField(std::string_view& rest) {
  const uint64_t key = takeVarint(rest);
  if (key >> kWireBits == 0 || key >> kWireBits > kLargestTag) throw Malformed(false);
  Field field{static_cast<uint32_t>(key >> kWireBits), static_cast<Wire>(key & ((1U << kWireBits) - 1))};
  if (field.wire == Wire::Varint) {
    field.number = static_cast<int64_t>(takeVarint(rest));
  } else if (field.wire == Wire::Bytes) {
    const uint64_t length = takeVarint(rest);
    field.bytes = takeBytes(rest, length);
  } else if (field.wire == Wire::Fixed32 || field.wire == Wire::Fixed64) {
    field.number = static_cast<int64_t>(fromLittleEndian(takeBytes(rest, widthOf(field.wire))));
  } else {
    throw Malformed(false);
  }
  return field;
}

/// Short enough never to allocate.
std::string varint(uint64_t value) {
  std::array<uint8_t, kLongestVarint> buffer{};
  return {buffer.data(), google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, buffer.data())};
}

std::string keyOf(uint32_t tag, Wire wire) { return varint(uint64_t{tag} << kWireBits | static_cast<uint8_t>(wire)); }

}  // namespace

double Field::real() const {
  return wire == Wire::Fixed32 ? std::bit_cast<float>(static_cast<uint32_t>(number)) : std::bit_cast<double>(number);
}

void Field::appendTo(std::vector<int64_t>& numbers) const {
  if (isScalar()) numbers.push_back(number);
  for (std::string_view rest = bytes; !rest.empty();) numbers.push_back(static_cast<int64_t>(takeVarint(rest)));
}

std::vector<Field> fieldsOf(std::string_view message) {
  std::vector<Field> fields;
  while (!message.empty()) fields.push_back(takeField(message));
  return fields;
}

Field fieldOf(std::string_view message, uint32_t tag) {
  Field found;
  while (!message.empty()) {
    if (const Field field = takeField(message); field.tag == tag) found = field;
  }
  return found;
}

Writer::Writer(Writer& parent, uint32_t tag)
    : bytes_(parent.bytes_ += keyOf(tag, Wire::Bytes)), lengthAt_(bytes_.size()) {
  bytes_.append(kLongestVarint, '\0');  // Room for the length, so that the destructor only shrinks the string.
}

Writer::~Writer() {
  if (lengthAt_ == std::string::npos) return;
  bytes_.replace(lengthAt_, kLongestVarint, varint(bytes_.size() - lengthAt_ - kLongestVarint));
}

void Writer::add(const Field& field) {
  bytes_ += keyOf(field.tag, field.wire);
  if (field.wire == Wire::Varint) {
    bytes_ += varint(field.number);
  } else if (field.wire == Wire::Bytes) {
    bytes_.append(varint(field.bytes.size())).append(field.bytes);
  } else {
    bytes_ += toLittleEndian(field.number, widthOf(field.wire));
  }
}

void Writer::addFloat(uint32_t tag, float value) { add({tag, Wire::Fixed32, std::bit_cast<uint32_t>(value)}); }

}  // namespace hookscope::protobuf
