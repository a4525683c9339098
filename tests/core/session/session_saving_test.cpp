#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "core/session/fingerprint.h"
#include "core/session/session_file.h"
#include "tests/support/error_of.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

namespace fs = std::filesystem;

const Path kFile = "/project/a.hooks.toml";

std::string edited(const std::string& text, const std::function<void(Session&)>& change) {
  Session session = parseSession(text, kFile);
  change(session);
  return reviseSession(session, kFile);
}

std::string replaced(std::string text, const std::string& old, const std::string& fresh) {
  return text.replace(text.find(old), old.size(), fresh);
}

const std::string kTop = R"(# About the file.
model='./m.pt2'   # the small one

[precision]
dtype = "BF16"
policy = 'torch_cuda'

# --- attention ---
)";
const std::string kFirst = R"(
# About a.
[[hook]]  # on a's header
  at = 'x'   # where
  name = 'a'
  kind = "PRE"
  capture = "stats"
  # edit = "args[0] = 0"
)";
const std::string kSecond = R"(
# About b.
[[hook]]
name = "b"
kind = "forward"
at = "y"
edit = '''
# no comment, and [no.table]
output = output * 2'''
)";
const std::string kEnd = R"(
[backward]
keep = [
  "w",  # the weight
  # the bias
  "b",
]
loss = 'sum(outputs[0])'

# The end.
)";
const std::string kHandWritten = kTop + kFirst + kSecond + kEnd;

TEST(HandEditedSession, OnlyTheChangedValueIsWrittenAgain) {
  EXPECT_EQ(edited(kHandWritten, [](Session&) {}), kHandWritten);
  EXPECT_EQ(edited(kHandWritten, [](Session& s) { s.hooks[0].at = "z"; }), replaced(kHandWritten, "'x'", "'z'"));
  EXPECT_EQ(edited(kHandWritten, [](Session& s) { s.hooks[0].enabled = false; }),
            replaced(kHandWritten, "  kind = \"PRE\"\n", "  kind = \"PRE\"\n  enabled = false\n"));
  EXPECT_EQ(edited(kHandWritten, [](Session& s) { s.backward->keep = {"b", "c", "w"}; }),
            replaced(kHandWritten, "  \"w\",  # the weight\n  # the bias\n  \"b\",\n",
                     "  # the bias\n  \"b\",\n  \"c\",\n  \"w\",  # the weight\n"));
}

TEST(HandEditedSession, AHookTakesItsCommentsAlong) {
  const auto swapAndRename = [](Session& s) {
    std::swap(s.hooks[0], s.hooks[1]);
    s.hooks[1].name = "c";
    s.hooks[1].at = "z";
  };
  EXPECT_EQ(edited(kHandWritten, swapAndRename),
            kTop + kSecond + replaced(replaced(kFirst, "'a'", "'c'"), "'x'", "'z'") + kEnd);
  EXPECT_EQ(edited(kHandWritten, [](Session& s) { s.hooks.erase(s.hooks.begin()); }), kTop + kSecond + kEnd);
  EXPECT_EQ(edited(kHandWritten, [](Session& s) { s.hooks[1] = {.name = "n", .at = "."}; }),
            kTop + kFirst + "\n[[hook]]\nname = \"n\"\nkind = \"forward\"\nat = \".\"\n" + kEnd);
}

TEST(HandEditedSession, KeepsLineEndsAndEncoding) {
  const auto rename = [](Session& s) { s.model = "/project/n.pt2"; };
  EXPECT_EQ(edited("\uFEFF# é\r\nmodel = 'm.pt2'\r\n", rename), "\uFEFF# é\r\nmodel = 'n.pt2'\r\n");
  const auto wide = [](const std::string& text) {
    std::string bytes = "\xFF\xFE";
    for (const char c : text) bytes += {c, '\0'};
    return bytes;
  };
  EXPECT_EQ(edited(wide("model = 'm.pt2' # a\r\n"), rename), wide("model = 'n.pt2' # a\r\n"));
}

TEST(HandEditedSession, SpellsOutADefaultThatAChangeWouldShift) {
  EXPECT_EQ(
      edited("precision = { policy = 'torch-cpu' } # a\n", [](Session& s) { s.precision.policy = Policy::CastAll; }),
      "precision = { policy = 'cast-all', dtype = \"bfloat16\" } # a\n");
}

TEST(HandEditedSession, PathsFollowASaveToAnotherFolder) {
  const Session session = parseSession("model = '/models/m.pt2'\nweights.load = 'w.npz' # a\n", kFile);
  EXPECT_EQ(reviseSession(session, "/project/out/b.toml"), "model = '/models/m.pt2'\nweights.load = '../w.npz' # a\n");
}

void editAtRandom(Session& s, std::mt19937& chance) {
  const std::string word = fmt::format("w{}{}", chance(), chance() % 4 == 0 ? "'\"#\n]" : "");
  const auto any = [&](auto& list) { return list.begin() + chance() % list.size(); };
  const InputSpec file{.source = InputSpec::Source::File, .path = "/project/f.npz", .key = word};
  const std::vector<std::function<void()>> edits{
      [&] { s.hooks.insert(s.hooks.begin() + chance() % (s.hooks.size() + 1), {.name = word, .at = "."}); },
      [&] { std::ranges::shuffle(s.hooks, chance); },
      [&] {
        if (!s.hooks.empty()) s.hooks.erase(any(s.hooks));
      },
      [&] {
        if (s.hooks.empty()) return;
        any(s.hooks)->name = word;
        any(s.hooks)->edit = chance() % 2 ? word : "";
      },
      [&] {
        if (!s.inputs.empty()) s.inputs.erase(any(s.inputs));
      },
      [&] { s.inputs.push_back({.name = word, .source = InputSpec::Source::Text, .text = word}); },
      [&] {
        if (s.inputs.empty()) return;
        InputSpec& input = *any(s.inputs);
        const std::string name = input.name;
        input = chance() % 2 ? file : InputSpec{.source = InputSpec::Source::Random, .seed = chance() % 2};
        input.name = name;
      },
      [&] { s.precision.policy = static_cast<Policy>(chance() % 3); },
      [&] { s.precision.dtype = chance() % 2 ? DType::Float16 : DType::BFloat16; },
      [&] { s.precision.overrides.push_back({word}); },
      [&] { s.precision.overrides.clear(); },
      [&] { s.backward = chance() % 2 ? std::optional(BackwardSpec{word, {"b", word}}) : std::nullopt; },
      [&] { s.expectations.insert(s.expectations.begin(), {word}); },
      [&] { s.expectations.clear(); },
      [&] { s.view = {word, 1, {"steps-panel"}}; },
      [&] { s.fingerprint = word; },
  };
  (*any(edits))();
}

TEST(HandEditedSession, AnyEditsOfAnyStyleMeanTheNewSession) {
  const std::vector<std::string> styles{
      kTop + kFirst + kSecond + kEnd,
      ("inputs.x = 'x.npy'\ninputs.y.random = 'normal'\ninputs.y.seed = 0\ninputs.input.1 = { values = [1] }\n"
       "precision.policy = 'torch-cpu'\nbackward.loss = 'l'\nbackward.loss_scale = 1\nexpect.that = 'a'\n"
       "hook = [ # all\n  # first\n  { name = 'a', kind = 'pre', at = '.' }, # one\n  {name='b',kind='pre',at='.'}\n]"),
      ("inputs = { x = [1, 2], 'a b' = { text = \"}\" } }\nexpect = { that = 'a' }\n"
       "precision = { policy = 'torch-cuda', override = [{ at = 'a', dtype = 'fp32' }] }\n"
       "[hook]\nname = 'a'\nkind = 'pre'\nat = '''.''''\n"),
      ("[[precision.override]]\nat = 'a'\ndtype = 'half'\n[ inputs . \"x\" ]\nvalues = [\n [1], # row\n [2]]\n"
       "[[expect]]\nthat\u00A0=\u00A0'a'\n[[hook]]\nname='a'\nkind='pre'\nat='.'\n[inputs]\ny = { file = 'y.npy' }\n"
       "[precision]\npolicy = 'none'\n[[hook]]\nname='b'\nkind='pre'\nat='.'\n[[expect]]\nthat = 'b'"),
      "[precision]\npolicy = 'torch-cpu'\noverride = [\n  { at = 'a', dtype = 'fp32' },\n]\n",
  };
  const auto meaning = [](Session session) {
    std::ranges::sort(session.inputs, {}, &InputSpec::name);
    return formatSession(session, kFile);
  };
  std::mt19937 chance(1);  // NOLINT(bugprone-random-generator-seed): a failure has to repeat.
  for (int round = 0; round < 750; ++round) {
    // The writer never spells a path so, which shows that the text was edited and not written afresh.
    const std::string first = "model  =  './m.pt2'  # stays\n";
    const std::string& style = styles[round % styles.size()];
    Session session = parseSession(first + (style == styles[0] ? replaced(style, "model=", "#") : style), kFile);
    for (size_t edits = 1 + chance() % 6; edits > 0; --edits) editAtRandom(session, chance);
    const std::string text = reviseSession(session, kFile);
    ASSERT_EQ(meaning(parseSession(text, kFile)), meaning(session)) << text;
    ASSERT_THAT(text, testing::StartsWith(first)) << style;
  }
}

Session largeSession(char letter) { return {.hooks = {{.name = "h", .at = ".", .note = std::string(20'000, letter)}}}; }

TEST(SavedSession, IsWholeWheneverTheProcessIsKilled) {
  constexpr int kKills = 200;
  const ScratchFolder folder;
  const Path file = folder / "a.hooks.toml";
  const std::vector<std::string> versions{saveSession(largeSession('a'), file), saveSession(largeSession('b'), file)};
  for (int kills = 0; kills < kKills; ++kills) {
    std::array<int, 2> ready{};
    ASSERT_EQ(::pipe(ready.data()), 0);
    const pid_t child = ::fork();
    if (child == 0) {
      saveSession(largeSession('a'), file);
      ::close(ready[1]);
      // Only the last step of a save, so that the kill lands in the writing.
      for (size_t turn = 0;; ++turn) writeFileAtomically(file, versions[turn % 2]);
    }
    ::close(ready[1]);
    char nothing = 0;
    EXPECT_EQ(::read(ready[0], &nothing, 1), 0);
    ::close(ready[0]);
    ::usleep(kills * 15);
    ::kill(child, SIGKILL);
    int status = 0;
    ::waitpid(child, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    ASSERT_EQ(std::ranges::count(versions, readFile(file)), 1) << "after kill " << kills;
  }
}

/// Saves in a child process that `restrict` has prepared, and expects the file and its folder to be as they were.
void expectRefusal(const std::function<void(const Path&)>& restrict, const std::string& cause) {
  const ScratchFolder folder;
  const Path file = folder.write("a.hooks.toml", "# mine\n");
  fs::permissions(file, fs::perms(0666));
  const pid_t child = ::fork();
  if (child == 0) {
    restrict(folder.path());
    const std::string text = errorText([&] { saveSession(largeSession('a'), file); });
    ::_exit(text.find("a.hooks.toml: cannot write the file: " + cause) == std::string::npos ? 1 : 0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  fs::permissions(folder.path(), fs::perms::owner_all);
  EXPECT_EQ(readFile(file), "# mine\n");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(SavedSession, StaysAsItWasWhenTheDiskFillsUp) {
  const rlimit room{4096, 4096};
  expectRefusal([&](const Path&) { ::setrlimit(RLIMIT_FSIZE, &room); }, "File too large");
}

TEST(SavedSession, StaysAsItWasInAReadOnlyFolder) {
  constexpr uid_t kNobody = 65534;
  const auto lock = [](const Path& folder) {
    fs::permissions(folder, fs::perms(0555));
    if (::geteuid() == 0 && ::setuid(kNobody) != 0) ::_exit(2);  // Root may write anywhere.
  };
  expectRefusal(lock, "Permission denied");
}

TEST(SavedSession, KeepsItsLinkAndMode) {
  const ScratchFolder folder;
  fs::permissions(folder.write("real.toml", "# mine\n"), fs::perms(0640));
  fs::create_symlink("real.toml", folder / "link.toml");
  Session session = openSession(folder / "link.toml");
  session.expectations.push_back({"True"});
  saveSession(session, folder / "link.toml");
  EXPECT_TRUE(fs::is_symlink(folder / "link.toml"));
  EXPECT_EQ(readFile(folder / "real.toml"), "# mine\n\n[[expect]]\nthat = \"True\"\n");
  EXPECT_EQ(fs::status(folder / "real.toml").permissions(), fs::perms(0640));
}

// The answers come from the recipe in docs/sessions.md, worked in Python.
TEST(Fingerprint, FollowsTheWrittenRecipe) {
  const ScratchFolder folder;
  std::string bytes(20'000'000, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 251);
  const auto small = MappedFile::open(folder.write("small", "model"));
  const auto large = MappedFile::open(folder.write("large", bytes));
  EXPECT_EQ(fingerprintOf({.files = {small}}), "1:c427f400f1236573");
  EXPECT_EQ(fingerprintOf({.files = {large, small}}), "1:4b60599f1686c757");
  EXPECT_EQ(fingerprintOf({.files = {small, large}}), "1:4b60599f1686c757");
  EXPECT_FALSE(fingerprintsDiffer("2:later", "1:c427f400f1236573"));
}

}  // namespace
}  // namespace hookscope
