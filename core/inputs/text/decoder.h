#pragma once

#include <memory>
#include <string>

#include "core/inputs/text/tokenizer.h"

namespace hookscope::text {

/// Turns ids into text one by one. What it gives is always valid UTF-8: the first bytes of a letter wait for the rest.
class Decoder {
 public:
  /// Without a tokenizer, ids are written as numbers. A text that only begins here loses its first word's space.
  Decoder(std::shared_ptr<const Tokenizer> tokenizer, bool continuesText);

  std::string add(int64_t id);
  /// U+FFFD if a letter was left unfinished.
  std::string finish();

 private:
  std::string bytesOf(int64_t id) const;

  std::shared_ptr<const Tokenizer> tokenizer_;
  bool isAtStart_;
  std::string waiting_;
};

}  // namespace hookscope::text
