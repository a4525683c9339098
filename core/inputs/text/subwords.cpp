#include "core/inputs/text/subwords.h"

#include <algorithm>
#include <set>

#include "core/inputs/text/steps.h"
#include "core/inputs/text/unicode.h"

namespace hookscope::text {
namespace {

constexpr int kIdBits = 22;

/// Adds a token for each byte, if the vocabulary has them all.
bool appendBytes(const Vocabulary& vocabulary, std::string_view text, Ids& ids) {
  Ids bytes;
  for (const char byte : text) {
    const auto id = vocabulary.find(fmt::format("<0x{:02X}>", static_cast<uint8_t>(byte)));
    if (!id) return false;
    bytes.push_back(*id);
  }
  ids.insert(ids.end(), bytes.begin(), bytes.end());
  return true;
}

class BytePairs {
 public:
  BytePairs(const Settings& model, const Merges& merges, const Vocabulary& vocabulary)
      : prefix_(model["continuing_subword_prefix"].text()),
        suffix_(model["end_of_word_suffix"].text()),
        unknown_(model["unk_token"].text()),
        fusesUnknown_(model["fuse_unk"].flag()),
        fallsBackToBytes_(model["byte_fallback"].flag()),
        prefersWholeWords_(model["ignore_merges"].flag()) {
    int64_t rank = 0;
    for (const auto& [left, right] : merges) {
      const int64_t merged = vocabulary.idOf(left + right.substr(std::min(prefix_.size(), right.size())));
      merges_[vocabulary.idOf(left) << kIdBits | vocabulary.idOf(right)] = {rank++, merged};
    }
  }

  Ids operator()(const Vocabulary& vocabulary, const std::string& word) const {
    if (const auto whole = prefersWholeWords_ ? vocabulary.find(word) : std::nullopt) return {*whole};
    return merged(letters(vocabulary, word));
  }

 private:
  struct Merge {
    int64_t rank = 0;
    int64_t id = 0;
  };

  Ids letters(const Vocabulary& vocabulary, const std::string& word) const {
    const std::vector<std::string_view> all = characters(word);
    Ids ids;
    bool wasUnknown = false;
    for (size_t index = 0; index < all.size(); ++index) {
      const std::string letter =
          (index > 0 ? prefix_ : "") + std::string(all[index]) + (index + 1 == all.size() ? suffix_ : "");
      const auto id = vocabulary.find(letter);
      if (id) ids.push_back(*id);
      const bool isUnknown = !id && !(fallsBackToBytes_ && appendBytes(vocabulary, letter, ids));
      if (isUnknown && !unknown_.empty() && !(wasUnknown && fusesUnknown_)) ids.push_back(vocabulary.idOf(unknown_));
      wasUnknown = isUnknown;
    }
    return ids;
  }

  /// Merges the pair of the lowest rank until none is left. A word may be a whole text, so the pairs wait in a queue.
  Ids merged(Ids ids) const {
    constexpr int64_t kGone = -1;
    const int64_t count = std::ssize(ids);
    Ids next(count);
    Ids previous(count);
    const auto mergeAt = [&](int64_t left) -> const Merge* {
      if (left < 0 || ids[left] == kGone || next[left] == count) return nullptr;
      const auto found = merges_.find(ids[left] << kIdBits | ids[next[left]]);
      return found == merges_.end() ? nullptr : &found->second;
    };
    std::set<std::pair<int64_t, int64_t>> queue;
    const auto offer = [&](int64_t left) {
      if (const Merge* const merge = mergeAt(left)) queue.emplace(merge->rank, left);
    };
    for (int64_t index = 0; index < count; ++index) {
      next[index] = index + 1;
      previous[index] = index - 1;
      offer(index);
    }
    while (!queue.empty()) {
      const auto [rank, left] = queue.extract(queue.begin()).value();
      const Merge* const merge = mergeAt(left);
      if (merge == nullptr || merge->rank != rank) continue;
      ids[left] = merge->id;
      ids[next[left]] = kGone;
      next[left] = next[next[left]];
      if (next[left] < count) previous[next[left]] = left;
      offer(previous[left]);
      offer(left);
    }
    std::erase(ids, kGone);
    return ids;
  }

  std::string prefix_;
  std::string suffix_;
  std::string unknown_;
  bool fusesUnknown_;
  bool fallsBackToBytes_;
  bool prefersWholeWords_;
  std::unordered_map<int64_t, Merge> merges_;
};

/// Picks the tokens whose scores have the greatest sum.
class Unigram {
 public:
  Unigram(std::vector<double> scores, int64_t unknown, bool fallsBackToBytes)
      : unknown_(unknown), fallsBackToBytes_(fallsBackToBytes), scores_(std::move(scores)) {
    constexpr double kUnknownPenalty = 10;
    if (scores_.empty()) fail("a Unigram model needs a list of tokens and scores");
    unknownScore_ = std::ranges::min(scores_) - kUnknownPenalty;
  }

  Ids operator()(const Vocabulary& vocabulary, const std::string& word) const {
    const std::vector<Ending> best = bestEndings(vocabulary, word);
    Ids reversed;
    for (size_t end = word.size(); end > 0;) {
      size_t begin = best[end].begin;
      Ids ids;
      if (best[end].id == unknown_) {
        while (begin > 0 && best[begin].id == unknown_) begin = best[begin].begin;
        if (fallsBackToBytes_) appendBytes(vocabulary, word.substr(begin, end - begin), ids);
      }
      if (ids.empty()) ids.push_back(best[end].id);
      if (ids.front() < 0) fail("the tokenizer has no token for \"{}\"", word.substr(begin, end - begin));
      reversed.insert(reversed.end(), ids.rbegin(), ids.rend());
      end = begin;
    }
    return {reversed.rbegin(), reversed.rend()};
  }

 private:
  /// The last token of the best way to reach a byte.
  struct Ending {
    std::optional<double> score;
    size_t begin = 0;
    int64_t id = 0;
  };

  std::vector<Ending> bestEndings(const Vocabulary& vocabulary, const std::string& word) const {
    std::vector<Ending> best(word.size() + 1);
    size_t begin = 0;
    for (const std::string_view letter : characters(word)) {
      const auto offer = [&](size_t size, int64_t id, double score) {
        const double total = best[begin].score.value_or(0) + score;
        Ending& ending = best[begin + size];
        if (!ending.score || total > *ending.score) ending = {total, begin, id};
      };
      for (size_t size = letter.size(); size <= std::min(vocabulary.longestToken(), word.size() - begin); ++size) {
        if (const auto id = vocabulary.find(word.substr(begin, size))) offer(size, *id, scores_[*id]);
      }
      if (!vocabulary.find(std::string(letter))) offer(letter.size(), unknown_, unknownScore_);
      begin += letter.size();
    }
    return best;
  }

  int64_t unknown_;
  bool fallsBackToBytes_;
  std::vector<double> scores_;
  double unknownScore_ = 0;
};

/// Older files leave it out.
std::string typeOf(const Settings& model) {
  if (model["type"]) return model["type"].text();
  if (model["merges"]) return "BPE";
  if (model["vocab"].isList()) return "Unigram";
  return model["continuing_subword_prefix"] ? "WordPiece" : "WordLevel";
}

}  // namespace

void Vocabulary::add(const std::string& token, int64_t id) {
  if (id < 0 || id >= 1 << kIdBits)
    fail("token \"{}\" has the id {}, which is not from 0 to {}", token, id, (1 << kIdBits) - 1);
  size_ = std::max(size_, id + 1);
  longestToken_ = std::max(longestToken_, token.size());
  tokens_[id] = token;
  ids_[token] = id;
}

std::optional<int64_t> Vocabulary::find(const std::string& token) const {
  const auto found = ids_.find(token);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

int64_t Vocabulary::idOf(const std::string& token) const {
  if (const auto id = find(token)) return *id;
  fail("the vocabulary lacks the token \"{}\"", token);
}

std::string Vocabulary::tokenOf(int64_t id) const {
  const auto found = tokens_.find(id);
  return found == tokens_.end() ? "" : found->second;
}

Vocabulary readVocabulary(const Settings& vocab) {
  Vocabulary vocabulary;
  if (vocab.isList()) {
    for (const Settings& entry : vocab.items()) vocabulary.add(entry.item(0).text(), vocabulary.size());
  } else {
    for (const Settings& entry : vocab.members()) vocabulary.add(entry.key(), entry.integer());
  }
  if (vocabulary.size() == 0) fail("it holds no vocabulary");
  return vocabulary;
}

Merges::value_type readMerge(std::string_view line) {
  const size_t space = line.find(' ');
  if (space == std::string_view::npos) fail("the merge \"{}\" is not two tokens", line);
  return {std::string(line.substr(0, space)), std::string(line.substr(space + 1))};
}

Merges impliedMerges(const Vocabulary& vocabulary) {
  Merges merges;
  for (int64_t id = 0; id < vocabulary.size(); ++id) {
    const std::string token = vocabulary.tokenOf(id);
    for (size_t cut = 1; cut < token.size(); ++cut) {
      Merges::value_type halves(token.substr(0, cut), token.substr(cut));
      if (vocabulary.find(halves.first) && vocabulary.find(halves.second)) merges.push_back(std::move(halves));
    }
  }
  return merges;
}

Subwords unigram(std::vector<double> scores, int64_t unknown, bool fallsBackToBytes) {
  return Unigram(std::move(scores), unknown, fallsBackToBytes);
}

Subwords bytePairs(const Settings& model, const Merges& merges, const Vocabulary& vocabulary) {
  return BytePairs(model, merges, vocabulary);
}

Subwords wordPiece(const Settings& model, const std::string& unknown) {
  const std::string prefix = model["continuing_subword_prefix"].text("##");
  const int64_t mostLetters = model["max_input_chars_per_word"].integer(100);
  return [=](const Vocabulary& vocabulary, const std::string& word) -> Ids {
    if (std::ssize(characters(word)) > mostLetters) return {vocabulary.idOf(unknown)};
    Ids ids;
    for (size_t begin = 0; begin < word.size();) {
      const auto piece = [&](size_t size) {
        return vocabulary.find((begin > 0 ? prefix : "") + word.substr(begin, size));
      };
      size_t size = std::min(word.size() - begin, vocabulary.longestToken());
      while (size > 0 && !piece(size)) --size;
      if (size == 0) return {vocabulary.idOf(unknown)};
      ids.push_back(*piece(size));
      begin += size;
    }
    return ids;
  };
}

Subwords makeSubwords(const Settings& model, const Vocabulary& vocabulary) {
  const std::string type = typeOf(model);
  if (type == "WordPiece") return wordPiece(model, model["unk_token"].text("[UNK]"));
  if (type == "Unigram") {
    std::vector<double> scores;
    for (const Settings& entry : model["vocab"].items()) scores.push_back(entry.item(1).number());
    return unigram(std::move(scores), model["unk_id"].integer(-1), model["byte_fallback"].flag());
  }
  if (type == "WordLevel") {
    return [unknown = model["unk_token"].text()](const Vocabulary& words, const std::string& word) {
      return Ids{words.idOf(words.find(word) ? word : unknown)};
    };
  }
  if (type != "BPE") throw unsupportedStep("tokenizer model", type);
  Merges merges;
  for (const Settings& merge : model["merges"].items()) {
    merges.push_back(merge.isText() ? readMerge(merge.text()) : std::pair(merge.item(0).text(), merge.item(1).text()));
  }
  return bytePairs(model, merges, vocabulary);
}

}  // namespace hookscope::text
