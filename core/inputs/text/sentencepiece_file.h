#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hookscope::text {

/// What Hugging Face takes from a SentencePiece model. It applies its own rules to these, not SentencePiece's.
struct SentencePieceFile {
  struct Piece {
    std::string text;
    double score = 0;
    bool isControl = false;
    bool isUserDefined = false;
  };

  std::vector<Piece> pieces;  ///< By id.
  std::string characterMap;
};

SentencePieceFile parseSentencePieceFile(std::string_view bytes);

}  // namespace hookscope::text
