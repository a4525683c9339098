#include "core/inputs/text/sentencepiece_file.h"

#include "core/base/error.h"
#include "core/formats/protobuf.h"

namespace hookscope::text {
namespace {

constexpr size_t kLongestPiece = 2048;

// From sentencepiece_model.proto.
enum ModelField : uint8_t { Pieces = 1, NormalizerSpec = 3 };
enum PieceField : uint8_t { Text = 1, Score = 2, Type = 3 };
enum PieceType : uint8_t { Control = 3, UserDefined = 4 };
constexpr uint32_t kCharacterMapField = 2;

SentencePieceFile::Piece pieceOf(std::string_view message) {
  const int64_t type = protobuf::fieldOf(message, Type).number;
  SentencePieceFile::Piece piece{protobuf::fieldOf(message, Text).text(), protobuf::fieldOf(message, Score).real(),
                                 type == Control, type == UserDefined};
  if (piece.text.empty() || piece.text.size() > kLongestPiece) fail("a piece must have 1 to {} bytes", kLongestPiece);
  return piece;
}

}  // namespace

SentencePieceFile parseSentencePieceFile(std::string_view bytes) {
  SentencePieceFile file;
  try {
    for (const protobuf::Field& field : protobuf::fieldsOf(bytes)) {
      if (field.tag == Pieces) file.pieces.push_back(pieceOf(field.bytes));
      if (field.tag == NormalizerSpec) file.characterMap = protobuf::fieldOf(field.bytes, kCharacterMapField).text();
    }
  } catch (const protobuf::Malformed&) {
    fail("it is not a SentencePiece model, or is cut short");
  }
  if (file.pieces.empty()) fail("it is not a SentencePiece model");
  return file;
}

}  // namespace hookscope::text
