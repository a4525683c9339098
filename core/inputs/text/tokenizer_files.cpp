// Builds a Tokenizer from tokenizer.json, or from the older files whose rules follow from the model's family.

#include <algorithm>

#include "core/base/cache.h"
#include "core/base/text.h"
#include "core/formats/model_folder.h"
#include "core/inputs/companions.h"
#include "core/inputs/text/sentencepiece_file.h"
#include "core/inputs/text/tokenizer.h"

namespace hookscope::text {
namespace {

constexpr int64_t kMostExtraIds = 10'000;
constexpr size_t kMostAroundText = 1024;

/// With any system's line ends, and without the spaces that an editor leaves before them: no token ends in one.
std::vector<std::string> linesOf(const Path& file) {
  const auto mapped = MappedFile::open(file);
  std::string_view text = mapped->bytes().view();
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    lines.emplace_back(line.substr(0, line.find_last_not_of(" \t") + 1));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  }
  return lines;
}

bool hasStep(const Settings& step, std::string_view type) {
  return step["type"].text() == type || std::ranges::any_of(step["pretokenizers"].items(), [&](const Settings& inner) {
           return hasStep(inner, type);
         });
}

class Reader {
 public:
  explicit Reader(const Path& file)
      : file_(file),
        options_(Settings::read(beside("tokenizer_config.json"))),
        specials_(Settings::read(beside("special_tokens_map.json"))),
        config_(Settings::read(beside("config.json"))),
        json_(file.extension() == ".json" ? Settings::read(file) : Settings()) {}

  Tokenizer read() && {
    try {
      if (file_.filename() == "tokenizer.json") {
        readWhole();
      } else {
        if (file_.filename() == "vocab.txt") readWordPiece();
        if (file_.filename() == "vocab.json") readBytePairs();
        if (file_.extension() == ".model") readSentencePiece();
        addNamedTokens();
      }
      readOptions();
    } catch (Error& problem) {
      throw problem.place() ? problem : problem.within(file_.string());
    }
    return std::move(made_);
  }

 private:
  Path beside(const std::string& name) const { return fileBeside(file_, name); }

  /// `bert` for BertTokenizerFast, or else the model's type.
  std::string family() const {
    const Settings name = options_["tokenizer_class"].orElse(config_["tokenizer_class"]).orElse(config_["model_type"]);
    std::string lower = lowerCase(name.text());
    std::erase(lower, '-');
    return lower.substr(0, lower.find("tokenizer"));
  }

  Error unknownFamily() const {
    return error("this file alone does not tell how {} reads a text",
                 family().empty() ? "the model" : "a \"" + family() + "\" model")
        .withHint("Put the model's tokenizer.json beside it: the tokenizer's save_pretrained() writes one.");
  }

  static std::string contentOf(const Settings& token) {
    return token.isText() ? token.text() : token["content"].text();
  }

  std::string special(const std::string& role, const std::string& fallback = "") const {
    const Settings token = options_[role + "_token"].orElse(specials_[role + "_token"]);
    return token ? contentOf(token) : fallback;
  }

  std::optional<int64_t> find(const std::string& token) const {
    const auto added = made_.addedVocabulary.find(token);
    return added ? added : made_.vocabulary.find(token);
  }

  void add(AddedToken token) {
    if (token.content.empty() || made_.addedVocabulary.find(token.content)) return;
    made_.addedVocabulary.add(token.content, token.id);
    if (token.isNormalized) token.content = made_.normalize(token.content);
    made_.added.push_back(std::move(token));
  }

  void add(const Settings& token, int64_t id) {
    add({token["content"].text(), id, token["normalized"].flag(!token["special"].flag()), token["single_word"].flag(),
         token["lstrip"].flag(), token["rstrip"].flag()});
  }

  void readWhole() {
    made_.normalize = makeNormalizer(json_["normalizer"]);
    made_.split = makePreTokenizer(json_["pre_tokenizer"]);
    made_.isByteLevel = hasStep(json_["pre_tokenizer"], "ByteLevel");
    made_.vocabulary = readVocabulary(json_["model"]["vocab"]);
    made_.subwords = makeSubwords(json_["model"], made_.vocabulary);
    for (const Settings& token : json_["added_tokens"].items()) add(token, token["id"].integer());
    readPostProcessor(json_["post_processor"]);
    made_.padding = json_["padding"]["pad_id"].integer(-1);
  }

  void readPostProcessor(const Settings& step) {
    const std::string type = step["type"].text();
    Ids opening;
    if (type == "Sequence") {
      for (const Settings& inner : step["processors"].items()) readPostProcessor(inner);
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      opening.push_back(step["cls"].item(1).integer());
      made_.closing.push_back(step["sep"].item(1).integer());
    } else if (type == "TemplateProcessing") {
      Ids* side = &opening;
      for (const Settings& piece : step["single"].items()) {
        if (piece["Sequence"]) side = &made_.closing;
        const Settings ids = step["special_tokens"][piece["SpecialToken"]["id"].text()]["ids"];
        for (const Settings& id : ids.items()) side->push_back(id.integer());
        if (side->size() > kMostAroundText) fail("it puts more than {} tokens around a text", kMostAroundText);
      }
    } else if (step && type != "ByteLevel") {
      throw unsupportedStep("post-processor", type);
    }
    made_.opening.insert(made_.opening.begin(), opening.begin(), opening.end());
  }

  void enclose(const std::string& opening, const std::string& closing) {
    if (!opening.empty()) made_.opening = {made_.vocabulary.idOf(opening)};
    if (!closing.empty()) made_.closing = {made_.vocabulary.idOf(closing)};
  }

  void readWordPiece() {
    if (isAmong(family(), {"bertjapanese", "bertweet", "phobert", "esm", "roformer"})) throw unknownFamily();
    for (const std::string& line : linesOf(file_)) made_.vocabulary.add(line, made_.vocabulary.size());
    // With no setting to say so, a vocabulary that has capitals was made from text that kept them.
    const bool isLowered = options_["do_lower_case"].flag(!find("A"));
    made_.normalize = makeNormalizer(Settings::parse(fmt::format(
        R"({{"type": "BertNormalizer", "lowercase": {}, "strip_accents": {}, "handle_chinese_chars": {}}})", isLowered,
        options_["strip_accents"].flag(isLowered), options_["tokenize_chinese_chars"].flag(true))));
    made_.split = makePreTokenizer(Settings::parse(R"({"type": "BertPreTokenizer"})"));
    made_.subwords = wordPiece({}, special("unk", "[UNK]"));
    const bool isMpNet = family() == "mpnet";
    enclose(special("cls", isMpNet ? "<s>" : "[CLS]"), special("sep", isMpNet ? "</s>" : "[SEP]"));
    usual_ = {"[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"};
  }

  void readBytePairs() {
    made_.vocabulary = readVocabulary(json_);
    const bool isRoberta =
        isAmong(family(), {"roberta", "bart", "longformer", "led"}) || (family().empty() && find("<s>"));
    if (!isRoberta && !isAmong(family(), {"", "gpt2", "gpt_neo", "gptj", "opt"})) throw unknownFamily();
    Merges merges;
    for (const std::string& line : linesOf(beside("merges.txt"))) {
      if (line.ends_with("</w>")) throw unknownFamily();
      if (!line.empty() && !line.starts_with("#version")) merges.push_back(readMerge(line));
    }
    made_.split = makePreTokenizer(Settings::parse(
        fmt::format(R"({{"type": "ByteLevel", "add_prefix_space": {}}})", options_["add_prefix_space"].flag())));
    made_.isByteLevel = true;
    made_.subwords = bytePairs({}, merges, made_.vocabulary);
    usual_ = {"<|endoftext|>"};
    if (isRoberta) {
      usual_ = {"<s>", "</s>", "<unk>", "<pad>", "<mask>"};
      enclose(special("cls", "<s>"), special("sep", "</s>"));
    } else if (options_["add_bos_token"].flag()) {
      enclose(special("bos", "<|endoftext|>"), "");
    }
  }

  void readSentencePiece() {
    const bool isUnigram = isAmong(family(), {"t5", "mt5", "longt5", "xlmroberta", "albert"});
    if (!isUnigram && !isAmong(family(), {"llama", "mistral", "gemma"})) throw unknownFamily();
    SentencePieceFile file = parseSentencePieceFile(readFile(file_));
    usual_ = {"<s>", "</s>", "<unk>", "<pad>"};
    addFamilysPieces(file.pieces);
    std::vector<double> scores;
    for (const SentencePieceFile::Piece& piece : file.pieces) {
      made_.vocabulary.add(piece.text, made_.vocabulary.size());
      scores.push_back(piece.score);
      if (piece.isControl || (piece.isUserDefined && !isUnigram)) usual_.push_back(piece.text);
    }
    isUnigram ? followUnigramRules(std::move(scores), std::move(file.characterMap)) : followLlamaRules();
  }

  void addFamilysPieces(std::vector<SentencePieceFile::Piece>& pieces) const {
    if (family() == "xlmroberta") {
      // It puts four special tokens of its own in the place of SentencePiece's three.
      pieces.erase(pieces.begin(), pieces.begin() + std::min<ptrdiff_t>(3, std::ssize(pieces)));
      pieces.insert(pieces.begin(), {{"<s>"}, {"<pad>"}, {"</s>"}, {"<unk>"}});
      pieces.push_back({.text = "<mask>", .isControl = true});
    }
    if (!family().ends_with("t5") || std::ranges::count(pieces, "▁<extra_id_0>", &SentencePieceFile::Piece::text) > 0) {
      return;
    }
    const int64_t extras = options_["extra_ids"].integer(100);
    if (extras > kMostExtraIds) fail("\"extra_ids\" must be at most {}", kMostExtraIds);
    for (int64_t extra = extras - 1; extra >= 0; --extra) {
      pieces.push_back({.text = fmt::format("<extra_id_{}>", extra), .isControl = true});
    }
  }

  void followUnigramRules(std::vector<double> scores, std::string map) {
    made_.subwords = unigram(std::move(scores), made_.vocabulary.idOf(special("unk", "<unk>")), false);
    made_.normalize = characterMap(std::move(map));
    made_.split = makePreTokenizer(Settings::parse(fmt::format(
        R"({{"type": "Sequence", "pretokenizers": [{{"type": "WhitespaceSplit"}},
            {{"type": "Metaspace", "add_prefix_space": {}}}]}})",
        family().ends_with("t5") || options_["add_prefix_space"].flag(true))));
    if (family() != "albert") return enclose(family() == "xlmroberta" ? "<s>" : "", "</s>");

    const Normalizer simplify = makeNormalizer(Settings::parse(fmt::format(
        R"({{"type": "Sequence", "normalizers": [{{"type": "Replace", "pattern": {{"Regex": "``|''"}},
            "content": "\""}}, {}, {}]}})",
        options_["keep_accents"].flag() ? "null" : R"({"type": "NFKD"}, {"type": "StripAccents"})",
        options_["do_lower_case"].flag(true) ? R"({"type": "Lowercase"})" : "null")));
    made_.normalize = [simplify, mapped = made_.normalize](const std::string& text) { return mapped(simplify(text)); };
    usual_.insert(usual_.end(), {"[CLS]", "[SEP]", "[MASK]"});
    enclose("[CLS]", "[SEP]");
  }

  void followLlamaRules() {
    const bool isGemma = family() == "gemma";
    made_.subwords =
        bytePairs(Settings::parse(R"({"byte_fallback": true})"), impliedMerges(made_.vocabulary), made_.vocabulary);
    made_.split = makePreTokenizer(Settings::parse(fmt::format(
        R"({{"type": "Metaspace", "split": false, "add_prefix_space": {}, "prepend_scheme": "{}"}})",
        !isGemma && options_["add_prefix_space"].flag(true), options_["legacy"].flag() ? "always" : "first")));
    enclose(options_["add_bos_token"].flag(true) ? special("bos", isGemma ? "<bos>" : "<s>") : "",
            options_["add_eos_token"].flag() ? special("eos", isGemma ? "<eos>" : "</s>") : "");
  }

  void addConfiguredTokens() {
    for (const Settings& token : options_["added_tokens_decoder"].members()) {
      add(token, Settings::parse(token.key()).integer());
    }
  }

  void addNamedTokens() {
    addConfiguredTokens();
    for (const char* const role : {"bos", "eos", "unk", "sep", "pad", "cls", "mask"}) usual_.push_back(special(role));
    for (const std::string& token : usual_) {
      const bool isRobertasMask = made_.isByteLevel && token == "<mask>";
      if (const auto id = find(token)) add({.content = token, .id = *id, .takesSpaceBefore = isRobertasMask});
    }
    for (const Settings& token : Settings::read(beside("added_tokens.json")).members()) {
      add({.content = token.key(), .id = token.integer(), .isNormalized = true});
    }
    made_.padding = -1;
  }

  int64_t paddingId() const {
    if (const auto id = special("pad").empty() ? std::nullopt : find(special("pad"))) return *id;
    if (made_.padding >= 0) return made_.padding;
    if (config_["pad_token_id"].integer(-1) >= 0) return config_["pad_token_id"].integer();
    for (const std::string& token : {std::string("[PAD]"), std::string("<pad>"), special("eos", "<|endoftext|>")}) {
      if (const auto id = find(token)) return *id;
    }
    return 0;
  }

  void readOptions() {
    addConfiguredTokens();
    made_.padding = paddingId();
    made_.padsLeft = options_["padding_side"].text() == "left";
    if (const Settings start = config_["decoder_start_token_id"]) made_.decoderStart = start.integer();
    // T5 writes a number of positions, but has no table of them to run out of.
    const int64_t positions = config_["max_position_embeddings"].orElse(config_["n_positions"]).integer();
    if (positions <= 0 || config_["relative_attention_max_distance"] || config_["model_type"].text() == "t5") return;
    // RoBERTa keeps two of its positions for itself.
    made_.mostTokens = options_["model_max_length"].integer() == positions - 2 ? positions - 2 : positions;
  }

  Path file_;
  Settings options_;
  Settings specials_;
  Settings config_;
  Settings json_;
  std::vector<std::string> usual_;  ///< The family's special tokens, where the vocabulary has them.
  Tokenizer made_;
};

/// Changes when any file that the reader may look at does.
std::string stampOf(const Path& file) {
  std::string stamp = "tokenizer " + file.string();
  for (const Path& name : std::vector<Path>{file.filename(), "merges.txt", "tokenizer_config.json", "config.json",
                                            "special_tokens_map.json", "added_tokens.json"}) {
    const Path path = file.parent_path() / name;
    std::error_code ignored;
    stamp += fmt::format(" {} {}", std::filesystem::file_size(path, ignored),
                         std::filesystem::last_write_time(path, ignored).time_since_epoch().count());
  }
  return stamp;
}

}  // namespace

std::shared_ptr<const Tokenizer> findTokenizer(const Path& model) {
  constexpr size_t kBytesPerToken = 160;
  static const uint64_t owner = nextSerial();
  const std::optional<Path> file = findCompanion(model, {"tokenizer.json", "vocab.txt", "spiece.model",
                                                         "sentencepiece.bpe.model", "tokenizer.model", "vocab.json"});
  if (!file) return nullptr;
  const Cache::Key key{owner, stampOf(*file)};
  if (auto cached = Cache::shared().find<Tokenizer>(key)) return cached;
  auto tokenizer = std::make_shared<const Tokenizer>(Reader(*file).read());
  Cache::shared().put(key, tokenizer, tokenizer->vocabulary.size() * kBytesPerToken);
  return tokenizer;
}

}  // namespace hookscope::text
