#include <algorithm>
#include <optional>
#include <vector>

#include "tests/fuzz/program/mutate.h"

namespace hookscope::fuzz {
namespace {

enum class Wire : uint8_t { Number = 0, EightBytes = 1, Sized = 2, FourBytes = 5 };

/// With no schema at hand, bytes are taken for a message if they can be read as one.
struct Field {
  uint64_t tag = 0;
  uint64_t number = 0;
  std::string bytes;
  std::vector<Field> fields;

  Wire wire() const { return static_cast<Wire>(tag & 7); }
};

std::optional<uint64_t> takeNumber(std::string_view& rest) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    number |= static_cast<uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) return number;
  }
  return std::nullopt;
}

void appendNumber(std::string& out, uint64_t number) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

/// Empty if it is no message.
std::vector<Field> parse(std::string_view rest, int depth) {
  constexpr int kDeepest = 16;
  if (depth > kDeepest || std::ranges::all_of(rest, [](char c) { return c >= ' '; })) return {};
  std::vector<Field> fields;
  while (!rest.empty()) {
    Field& field = fields.emplace_back();
    field.tag = takeNumber(rest).value_or(0);
    std::optional<uint64_t> number;
    if (field.wire() == Wire::Number || field.wire() == Wire::Sized) number = takeNumber(rest);
    if (field.wire() == Wire::EightBytes) number = 8;
    if (field.wire() == Wire::FourBytes) number = 4;
    if (field.tag < 8 || !number) return {};
    field.number = *number;
    if (field.wire() == Wire::Number) continue;
    if (*number > rest.size()) return {};
    if (field.wire() == Wire::Sized) field.fields = parse(rest.substr(0, *number), depth + 1);
    if (field.fields.empty()) field.bytes = rest.substr(0, *number);
    rest.remove_prefix(*number);
  }
  return fields;
}

std::string serialize(const std::vector<Field>& fields) {
  std::string out;
  for (const Field& field : fields) {
    const std::string body = field.bytes + serialize(field.fields);
    appendNumber(out, field.tag);
    if (field.wire() == Wire::Number) appendNumber(out, field.number);
    if (field.wire() == Wire::Sized) appendNumber(out, body.size());
    out += body;
  }
  return out;
}

struct Place {
  std::vector<Field>* siblings;
  size_t index;
  uint64_t path;  ///< A hash of the tags that lead here.
};

void listPlaces(std::vector<Field>& fields, uint64_t path, std::vector<Place>& places) {
  for (size_t index = 0; index < fields.size(); ++index) {
    places.push_back({&fields, index, path * 1021 + fields[index].tag});
    listPlaces(fields[index].fields, places.back().path, places);
  }
}

/// Raw tensors hold the sizes, axes and indices that kernels are given.
void overwriteElement(std::string& bytes, Random& random) {
  const size_t width = bytes.size() % 8 == 0 ? 8 : bytes.size() % 4 == 0 ? 4 : 1;
  const size_t at = random() % (bytes.size() / width) * width;
  const auto number = static_cast<uint64_t>(tellingNumber(bytes[at], random));
  for (size_t i = 0; i < width; ++i) bytes[at + i] = static_cast<char>(number >> (8 * i));
}

}  // namespace

bool mutateProtobuf(std::string& message, Random& random) {
  std::vector<Field> top = parse(message, 0);
  if (top.empty()) return false;
  std::vector<Place> places;
  listPlaces(top, 0, places);
  const Place place = anyOf(places, random);
  std::erase_if(places, [&](const Place& other) { return other.path != place.path; });
  const Place& alike = anyOf(places, random);
  Field other = (*alike.siblings)[alike.index];
  const auto field = place.siblings->begin() + static_cast<ptrdiff_t>(place.index);
  const auto choice = random() % 8;
  if (choice == 0) {
    place.siblings->erase(field);
  } else if (choice == 1) {
    place.siblings->insert(field, std::move(other));
  } else if (choice < 7 && field->wire() == Wire::Number) {
    field->number = tellingNumber(static_cast<int64_t>(field->number), random);
  } else if (choice < 7 && std::ranges::any_of(field->bytes, [](char c) { return c < ' '; })) {
    overwriteElement(field->bytes, random);
  } else {
    *field = std::move(other);
  }
  message = serialize(top);
  return true;
}

}  // namespace hookscope::fuzz
