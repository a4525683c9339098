#include "ui/tutorials/tutorial.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "core/base/text.h"
#include "core/session/spelling.h"
#include "core/session/table_reader.h"
#include "ui/tutorials/reach.h"

namespace hookscope::ui {
namespace {

using Verb = Move::Verb;

struct Spelling {
  const char* verb;
  const char* detail = nullptr;
  bool needsDetail = false;
};
/// In the order of Move::Verb.
constexpr std::array<Spelling, 12> kSpellings{{
    {"select", "call"},
    {"panel"},
    {"command"},
    {"attach", "all"},
    {"click"},
    {"type", "text", true},
    {"choose", "option", true},
    {"pick", "row", true},
    {"toggle", "row", true},
    {"open"},
    {"load_weights"},
    {"save_weights"},
}};
/// In the order of Claim::Kind.
const std::vector<std::string> kClaimKeys{"shows", "lacks", "findings"};

std::string requiredText(const TableReader& table, const std::string& key, const std::string& example) {
  table.require(key, fmt::format(R"(Add {} = "{}".)", key, example));
  std::string text(trimmed(table.text(key)));
  if (text.empty()) throw table.problem(key, fmt::format("\"{}\" is empty", key));
  return text;
}

/// The position among `choices` of the only one that the table has.
size_t onlyKeyOf(const TableReader& table, const std::vector<std::string>& choices) {
  const auto isPresent = [&](const std::string& key) { return table.has(key); };
  if (std::ranges::count_if(choices, isPresent) != 1) {
    throw table.problem(table.places().byKey.at(""), "this needs exactly one of: " + join(choices, ", "))
        .withHint("Give each its own { … }.");
  }
  return std::ranges::find_if(choices, isPresent) - choices.begin();
}

Verb verbOf(const TableReader& table) {
  std::vector<std::string> verbs;
  std::vector<std::string> keys;
  for (const Spelling& spelling : kSpellings) {
    verbs.emplace_back(spelling.verb);
    keys.emplace_back(spelling.verb);
    if (spelling.detail) keys.emplace_back(spelling.detail);
  }
  table.allowOnly(keys);
  return static_cast<Verb>(onlyKeyOf(table, verbs));
}

/// `saved` holds the names of the files that earlier moves save.
Move readMove(const TableReader& table, std::vector<std::string>& saved) {
  const Verb verb = verbOf(table);
  const auto& [key, detail, needsDetail] = kSpellings[static_cast<size_t>(verb)];
  table.allowOnly(detail ? std::vector<std::string>{key, detail} : std::vector<std::string>{key});
  if (needsDetail) table.require(detail, fmt::format(R"(Add {} = "…".)", detail));
  Move move{verb, requiredText(table, key, "…"), {}, table.placeOf(table.node(key))};
  if (detail && table.has(detail)) {
    move.detail = verb == Verb::Select ? std::to_string(table.integer(detail, 0)) : table.text(detail);
  }

  if (verb == Verb::Command && !isCommandInReach(move.target)) {
    throw table.problem(key, fmt::format("a tutorial cannot give the command \"{}\"", move.target))
        .withHint("It may run, step, attach and analyse. To show any other command, name it under highlight.");
  }
  if (verb == Verb::SaveWeights) {
    if (move.target.find_first_of("/\\") != std::string::npos || move.target.starts_with('.')) {
      throw table.problem(key, "a tutorial saves only into its scratch folder")
          .withHint("Give a bare name, such as weights.safetensors.");
    }
    saved.push_back(move.target);
  }
  if (verb == Verb::Open || (verb == Verb::LoadWeights && std::ranges::count(saved, move.target) == 0)) {
    move.target = table.path(key).string();
  }
  return move;
}

Claim readClaim(const TableReader& table) {
  table.allowOnly({"in", "shows", "lacks", "findings"});
  const size_t kind = onlyKeyOf(table, kClaimKeys);
  const std::string& key = kClaimKeys[kind];
  Claim claim{
      .kind = static_cast<Claim::Kind>(kind), .control = table.text("in"), .place = table.placeOf(table.node(key))};
  if (claim.kind == Claim::Kind::Findings) {
    claim.count = table.integer(key, 0);
  } else {
    claim.text = requiredText(table, key, "…");
  }
  return claim;
}

TutorialStep readStep(const TableReader& table, std::vector<std::string>& saved) {
  table.allowOnly({"caption", "do", "highlight", "expect", "picture"});
  TutorialStep step{.caption = requiredText(table, "caption", "What to do here, and why."),
                    .highlights = table.texts("highlight"),
                    .hasPicture = table.flag("picture", true)};
  if (table.has("highlight")) step.highlightPlace = table.placeOf(table.node("highlight"));
  for (const TableReader& move : table.tables("do", "do")) step.moves.push_back(readMove(move, saved));
  for (const TableReader& claim : table.tables("expect", "expect")) step.claims.push_back(readClaim(claim));
  return step;
}

std::string inQuotes(const std::string& text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value<std::string>(text), toml::format_flags::allow_unicode_strings);
  return out.str();
}

std::string formatMove(const Move& move, const Path& folder) {
  const auto& [key, detail, needsDetail] = kSpellings[static_cast<size_t>(move.verb)];
  const bool isPath = (move.verb == Verb::Open || move.verb == Verb::LoadWeights) && Path(move.target).is_absolute();
  const std::string target = isPath ? Path(move.target).lexically_proximate(folder).string() : move.target;
  std::string text = fmt::format("{} = {}", key, inQuotes(target));
  if (needsDetail || !move.detail.empty()) {
    text += fmt::format(", {} = {}", detail, move.verb == Verb::Select ? move.detail : inQuotes(move.detail));
  }
  return text;
}

std::string formatClaim(const Claim& claim) {
  return fmt::format("{}{} = {}", claim.control.empty() ? "" : "in = " + inQuotes(claim.control) + ", ",
                     kClaimKeys[static_cast<size_t>(claim.kind)],
                     claim.kind == Claim::Kind::Findings ? std::to_string(claim.count) : inQuotes(claim.text));
}

template <class Item, class Format>
std::string formatList(const char* key, const std::vector<Item>& items, const Format& format) {
  if (items.empty()) return {};
  std::string text = fmt::format("{} = [\n", key);
  for (const Item& item : items) text += "  " + format(item) + ",\n";
  return text + "]\n";
}

}  // namespace

Tutorial parseTutorial(std::string_view text, const Path& file) {
  const SourceText source(text, file.string());
  const toml::table document = parseToml(source);
  const TableReader root(document, source, folderOf(file));
  if (root.has("model") || root.has("hook")) {
    throw Error("this is a session, not a tutorial")
        .inFile(file.string())
        .withHint("A tutorial names its session under open, and has [[step]] tables.");
  }
  root.require("format", fmt::format("Start the file with format = {}.", kTutorialFormat));
  if (root.integer("format", 0) != kTutorialFormat) {
    throw root.problem("format", fmt::format("this Hookscope reads tutorials of format {}", kTutorialFormat))
        .withHint("Update Hookscope to play a newer one.");
  }
  root.allowOnly({"format", "title", "about", "open", "step"});
  Tutorial tutorial{.file = file,
                    .title = requiredText(root, "title", "Your first hook"),
                    .about = std::string(trimmed(root.text("about")))};
  requiredText(root, "open", "model.hooks.toml");
  tutorial.start = {Verb::Open, root.path("open").string(), {}, root.placeOf(root.node("open"))};

  root.require("step", "Add a [[step]] with a caption.");
  std::vector<std::string> saved;
  for (const TableReader& table : root.tables("step", "[[step]]")) tutorial.steps.push_back(readStep(table, saved));
  if (tutorial.steps.empty()) throw root.problem("step", "a tutorial needs at least one step");
  return tutorial;
}

Tutorial readTutorial(const Path& file) { return parseTutorial(readFile(file), file); }

std::string formatTutorial(const Tutorial& tutorial) {
  const Path folder = folderOf(tutorial.file);
  std::string text = fmt::format("format = {}\ntitle = {}\n", kTutorialFormat, inQuotes(tutorial.title));
  if (!tutorial.about.empty()) text += "about = " + inQuotes(tutorial.about) + "\n";
  text += formatMove(tutorial.start, folder) + "\n";
  for (const TutorialStep& step : tutorial.steps) {
    text += "\n[[step]]\ncaption = " + inQuotes(step.caption) + "\n";
    text += formatList("do", step.moves, [&](const Move& move) { return "{ " + formatMove(move, folder) + " }"; });
    text += formatList("highlight", step.highlights, inQuotes);
    text += formatList("expect", step.claims, [](const Claim& claim) { return "{ " + formatClaim(claim) + " }"; });
    if (!step.hasPicture) text += "picture = false\n";
  }
  return text;
}

std::vector<Path> bundledTutorials() {
  std::vector<Path> files;
  std::error_code ignored;
  const Path folder = bundledFile("tutorials");
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (extensionOf(entry.path()) == ".toml") files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace hookscope::ui
