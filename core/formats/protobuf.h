#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

// Protobuf's wire format without a schema. Generated classes would copy every weight out of the mapped file.
namespace hookscope::protobuf {

enum class Wire : uint8_t { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

/// Bytes that are no message. The reader of a format says what that means for its file.
struct Malformed : std::exception {
  explicit Malformed(bool isCutShort) : isCutShort(isCutShort) {}
  const char* what() const noexcept override { return "malformed protobuf"; }

  bool isCutShort;
};

/// One field of a message, which it points into. Read as another wire type than its own, it is 0 or has no bytes.
struct Field {
  uint32_t tag = 0;  ///< 0 if the field is absent.
  Wire wire = Wire::Varint;
  int64_t number = 0;  ///< An integer, or a float's bits.
  std::string_view bytes;

  bool isScalar() const { return wire != Wire::Bytes; }
  std::string text() const { return std::string(bytes); }
  double real() const;
  /// A repeated integer comes packed, or one number at a time.
  void appendTo(std::vector<int64_t>& numbers) const;
};

/// Throws `Malformed`.
std::vector<Field> fieldsOf(std::string_view message);

/// The last field with this tag, or an absent one.
Field fieldOf(std::string_view message, uint32_t tag);

/// Appends fields to a string.
class Writer {
 public:
  explicit Writer(std::string& bytes) : bytes_(bytes) {}
  /// A field of `parent` that is a message. `parent` takes no other field until this writer is gone.
  Writer(Writer& parent, uint32_t tag);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  void add(const Field& field);
  void addInteger(uint32_t tag, int64_t value) { add({tag, Wire::Varint, value}); }
  void addBytes(uint32_t tag, std::string_view bytes) { add({tag, Wire::Bytes, 0, bytes}); }
  void addFloat(uint32_t tag, float value);

 private:
  std::string& bytes_;
  size_t lengthAt_ = std::string::npos;
};

}  // namespace hookscope::protobuf
