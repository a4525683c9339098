#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/inputs/text/steps.h"
#include "core/inputs/text/subwords.h"

namespace hookscope::text {

/// A token that is found in the text before that is split into words.
struct AddedToken {
  std::string content;
  int64_t id = 0;
  bool isNormalized = false;  ///< It is looked for in the normalised text, and `content` is normalised too.
  bool isWholeWord = false;
  bool takesSpaceBefore = false;
  bool takesSpaceAfter = false;
};

/// The stages of a Hugging Face tokenizer, in their order.
struct Tokenizer {
  std::vector<AddedToken> added;
  Normalizer normalize = makeNormalizer({});
  PreTokenizer split = makePreTokenizer({});
  Vocabulary vocabulary;
  Subwords subwords;
  /// The special tokens around a text.
  Ids opening;
  Ids closing;

  int64_t padding = 0;
  bool padsLeft = false;
  bool isByteLevel = false;
  /// From the model's configuration: how many positions it has, and what starts its decoder's text.
  int64_t mostTokens = INT64_MAX;
  std::optional<int64_t> decoderStart;
  /// The added tokens as their file spells them.
  Vocabulary addedVocabulary;

  /// Without the special tokens around it.
  Ids encodeBare(const std::string& text) const;
  Ids encode(const std::string& text) const;
  /// As the vocabulary spells it: `Ġcat`, `▁cat`, `##s`. An id that it lacks is shown as a number.
  std::string token(int64_t id) const;
  /// For people: a space for the mark of one, and bytes as their text, or as `<0xE4>` where they are part of a letter.
  std::string label(int64_t id) const;
};

/// The tokenizer that comes with a model, or null. It is parsed once while its files stay as they are.
std::shared_ptr<const Tokenizer> findTokenizer(const Path& model);

}  // namespace hookscope::text
