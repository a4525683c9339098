#include "core/inputs/text/text_input.h"

#include <algorithm>

#include "core/inputs/text/tokenizer.h"

namespace hookscope {
namespace {

/// A decoder reads its start token and then the text so far, which has not ended.
text::Ids decoderIds(const text::Tokenizer& tokenizer, const std::string& typed) {
  text::Ids ids = tokenizer.encodeBare(typed);
  const auto isStarted = [&] { return !ids.empty() && ids.front() == *tokenizer.decoderStart; };
  if (!isStarted()) ids.insert(ids.begin(), tokenizer.opening.begin(), tokenizer.opening.end());
  if (!isStarted()) ids.insert(ids.begin(), *tokenizer.decoderStart);
  return ids;
}

}  // namespace

Sample textSample(const Path& model, const Value& input, const std::string& text) {
  if (input.dtype && !isInteger(*input.dtype)) {
    throw error("it does not take integers, so it cannot take the ids of a text")
        .withHint("Give the text to the input that takes token ids.");
  }
  const auto tokenizer = text::findTokenizer(model);
  if (!tokenizer) {
    throw error("no tokenizer comes with {}", model.filename().string())
        .withHint(fmt::format("Put its tokenizer.json beside it, or in a folder \"{}\" there.", model.stem().string()));
  }
  const bool isDecoder = tokenizer->decoderStart && input.name.starts_with("decoder_");
  const text::Ids ids = isDecoder ? decoderIds(*tokenizer, text) : tokenizer->encode(text);
  const int64_t count = std::ssize(ids);
  if (count == 0) throw error("the text has no tokens").withHint("Type at least one word.");
  const int64_t length = paddedLength(input, count, "tokens");
  if (count > tokenizer->mostTokens) {
    throw error("it has {} tokens, but the model's config.json allows at most {}", count, tokenizer->mostTokens)
        .withHint("Shorten it.");
  }
  const int64_t first = tokenizer->padsLeft ? length - count : 0;
  Ints padded(length, tokenizer->padding);
  std::ranges::copy(ids, padded.begin() + first);
  return {batched(input, Tensor::fromInts(padded, {length})), batched(input, realSteps(length, first, count))};
}

std::vector<std::string> tokenLabels(const Path& model, const Tensor& ids) {
  std::vector<std::string> labels;
  if (const auto tokenizer = text::findTokenizer(model)) {
    for (const int64_t id : ids.toInts()) labels.push_back(tokenizer->label(id));
  }
  return labels;
}

}  // namespace hookscope
