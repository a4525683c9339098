#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/inputs/settings.h"

namespace hookscope::text {

/// Part of a text that no token reaches across.
struct Word {
  std::string text;
  bool isFirst = false;  ///< It starts where the whole text does.
};
using Words = std::vector<Word>;

using Normalizer = std::function<std::string(const std::string&)>;
using PreTokenizer = std::function<Words(const Word&)>;

/// From their entries in tokenizer.json. Null leaves the text as it is; an unknown type is an Error.
Normalizer makeNormalizer(const Settings& settings);
PreTokenizer makePreTokenizer(const Settings& settings);
/// SentencePiece's compiled replacements, applied as Hugging Face does.
Normalizer characterMap(std::string blob);

Error unsupportedStep(std::string_view kind, const std::string& type);

}  // namespace hookscope::text
