#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <random>

#include "core/session/session_file.h"
#include "tests/support/error_of.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

const Path kFile = "/project/a.hooks.toml";

Session reread(const Session& session) { return parseSession(formatSession(session, kFile), kFile); }

TEST(SessionWriter, WritesTheSampleBackUnchanged) {
  const Path sample = "tests/fixtures/sessions/format-1.hooks.toml";
  EXPECT_EQ(formatSession(openSession(sample), sample), readFile(sample));
}

TEST(SessionWriter, LeavesOutDefaults) {
  EXPECT_EQ(formatSession({.model = "/project/m.pt2", .hooks = {{.name = "h", .at = "."}}}, kFile),
            "format = 1\nmodel = \"m.pt2\"\n\n[[hook]]\nname = \"h\"\nkind = \"forward\"\nat = \".\"\n");
}

TEST(SessionWriter, AnyStringReadsBackExactly) {
  const std::vector<std::string> pieces{"\"", "\"",   "'",  "\\", "\n", "\r",     "\t",     " ",      "a",
                                        "#",  "\x7F", "\b", "é",  "😀", "\u2028", "\u00A0", "\uFEFF", {'\0'}};
  std::mt19937 chance(1);  // NOLINT(bugprone-random-generator-seed): a failure has to repeat.
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    for (size_t length = chance() % 8; length > 0; --length) text += pieces[chance() % pieces.size()];
    const Session session = reread({.inputs = {{.name = text, .source = InputSpec::Source::Text, .text = text}},
                                    .hooks = {{.name = "h", .at = text, .note = text}}});
    ASSERT_EQ(session.hooks[0].note, text);
    ASSERT_EQ(session.hooks[0].at, text);
    ASSERT_EQ(session.inputs[0].name, text);
    ASSERT_EQ(session.inputs[0].text, text);
  }
}

TEST(SessionWriter, AnyNumberReadsBackExactly) {
  std::vector<double> reals{0.1, -0.0, 1, 1e22, 5e-324, 1.7976931348623157e308, INFINITY, -INFINITY, NAN, 1.0 / 3};
  for (uint64_t bits = 1; reals.size() < 600;) {
    bits = bits * 6364136223846793005U + 1442695040888963407U;
    if (!std::isnan(std::bit_cast<double>(bits))) reals.push_back(std::bit_cast<double>(bits));
  }
  const Ints integers{INT64_MIN, INT64_MAX};
  const auto inputs =
      reread({.inputs = {{.name = "a", .values = Tensor::fromValues(reals, {2, 3, 100}, DType::Float64)},
                         {.name = "b", .values = Tensor::fromInts(integers, {2})},
                         {.name = "c", .source = InputSpec::Source::Random, .seed = UINT64_MAX}}})
          .inputs;
  EXPECT_EQ(inputs[0].values.shape(), (Shape{2, 3, 100}));
  for (size_t i = 0; i < reals.size(); ++i) {
    EXPECT_EQ(std::bit_cast<uint64_t>(inputs[0].values.at(i)), std::bit_cast<uint64_t>(reals[i])) << reals[i];
  }
  EXPECT_EQ(inputs[1].values.toInts(), integers);
  EXPECT_EQ(inputs[2].seed, UINT64_MAX);
}

TEST(SessionWriter, EachPolicyAndDTypeReadsBack) {
  for (const Policy policy : {Policy::None, Policy::TorchCuda, Policy::TorchCpu, Policy::CastAll}) {
    for (const DType dtype : {DType::Float16, DType::BFloat16}) {
      const PrecisionSpec precision{policy, dtype, {{"head", DType::Float32}}};
      EXPECT_EQ(reread({.precision = precision}).precision, precision);
    }
  }
}

TEST(SavedSession, PathsStayRightInALinkedFolder) {
  const ScratchFolder folder;
  fs::create_directories(folder / "real/runs");
  fs::create_directory_symlink(folder / "real/runs", folder / "link");
  saveSession({.model = folder / "real/m.pt2"}, folder / "link/a.hooks.toml");
  EXPECT_THAT(readFile(folder / "link/a.hooks.toml"), HasSubstr("\"../m.pt2\""));
  EXPECT_EQ(openSession(folder / "link/a.hooks.toml").model, fs::weakly_canonical(folder / "real/m.pt2"));
}

TEST(SavedSession, IsNotReplacedByOneThatWouldNotOpen) {
  const ScratchFolder folder;
  const Path file = folder / "a.hooks.toml";
  saveSession({.hooks = {{.name = "good"}}}, file);
  EXPECT_THAT(errorOf([&] { saveSession({.hooks = {{.name = "a/b"}}}, file); }).what(), HasSubstr("not saved"));
  EXPECT_EQ(openSession(file).hooks[0].name, "good");
}

}  // namespace
}  // namespace hookscope
