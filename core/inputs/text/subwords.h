#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/inputs/settings.h"

namespace hookscope::text {

using Ids = std::vector<int64_t>;

class Vocabulary {
 public:
  void add(const std::string& token, int64_t id);
  std::optional<int64_t> find(const std::string& token) const;
  /// An Error if there is no such token.
  int64_t idOf(const std::string& token) const;
  /// Empty if there is no such id.
  std::string tokenOf(int64_t id) const;
  int64_t size() const { return size_; }
  /// In bytes.
  size_t longestToken() const { return longestToken_; }

 private:
  std::unordered_map<std::string, int64_t> ids_;
  std::unordered_map<int64_t, std::string> tokens_;
  int64_t size_ = 0;
  size_t longestToken_ = 0;
};

/// From an object of ids by token, or from Unigram's list of tokens with their scores.
Vocabulary readVocabulary(const Settings& vocab);

/// Cuts one word into the tokens of the vocabulary that it was made for.
using Subwords = std::function<Ids(const Vocabulary&, const std::string& word)>;
using Merges = std::vector<std::pair<std::string, std::string>>;

/// From `model` in tokenizer.json.
Subwords makeSubwords(const Settings& model, const Vocabulary& vocabulary);
Subwords wordPiece(const Settings& model, const std::string& unknown);
Subwords bytePairs(const Settings& model, const Merges& merges, const Vocabulary& vocabulary);
/// `scores` has one for each id of the vocabulary.
Subwords unigram(std::vector<double> scores, int64_t unknown, bool fallsBackToBytes);
/// For a file that lists none: every pair of tokens that makes a third, by that one's id.
Merges impliedMerges(const Vocabulary& vocabulary);
/// `left right`, as merges.txt has it.
Merges::value_type readMerge(std::string_view line);

}  // namespace hookscope::text
