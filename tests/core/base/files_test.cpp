#include "core/base/files.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "core/base/atomic_file.h"
#include "tests/support/error_of.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

using testing::AllOf;
using testing::HasSubstr;
namespace fs = std::filesystem;

std::string openingError(const Path& path) {
  return errorText([&] { MappedFile::open(path); });
}

TEST(MappedFile, BytesOutliveTheHandle) {
  const ScratchFolder folder;
  const Bytes bytes = MappedFile::open(folder.write("a", "hello"))->bytes();
  EXPECT_EQ(bytes.view(), "hello");
}

TEST(MappedFile, ReleasingPagesLosesNothingAndSparesOtherMemory) {
  const ScratchFolder folder;
  const std::string contents(1 << 20, 'x');
  const Bytes bytes = MappedFile::open(folder.write("a", contents))->bytes();
  EXPECT_TRUE(bytes.view() == contents);
  releaseMappedPages(nullptr, SIZE_MAX);
  EXPECT_EQ(std::ranges::count(bytes.view(), 'x'), 1 << 20);
  EXPECT_EQ(std::ranges::count(contents, 'x'), 1 << 20);
}

TEST(MappedFile, TruncatedPagesReadAsZeros) {
  constexpr int kSize = 1 << 20;
  const ScratchFolder folder;
  const auto file = MappedFile::open(folder.write("a", std::string(kSize, 'x')));
  EXPECT_FALSE(file->changedOnDisk());

  folder.write("a", "new");

  EXPECT_EQ(file->bytes().view().back(), '\0');
  EXPECT_EQ(std::ranges::count(file->bytes().view(), '\0'), kSize - 3);
  EXPECT_TRUE(file->changedOnDisk());
}

TEST(MappedFile, FileReplacedByRenameReadsAsBefore) {
  const ScratchFolder folder;
  const auto file = MappedFile::open(folder.write("a", "old"));
  writeFileAtomically(folder / "a", "newer");
  EXPECT_EQ(file->bytes().view(), "old");
  EXPECT_FALSE(file->changedOnDisk());
}

TEST(MappedFileDeathTest, OtherBusErrorsStillEndTheProcess) {
  const ScratchFolder folder;
  const auto file = MappedFile::open(folder.write("a", "x"));
  EXPECT_EXIT(std::raise(SIGBUS), testing::KilledBySignal(SIGBUS), "");
}

TEST(MappedFile, ErrorsNameTheFileAndTheCause) {
  const ScratchFolder folder;
  EXPECT_THAT(openingError(folder.write("model.pt2", "")), HasSubstr("model.pt2: the file is empty"));
  EXPECT_THAT(openingError(folder / "modle.pt2"), AllOf(HasSubstr("no such file"), HasSubstr("\"model.pt2\"?")));
  EXPECT_THAT(openingError(folder.path()), HasSubstr("folder"));
  EXPECT_THAT(openingError(folder.write("b", "version https://git-lfs.github.com/spec/v1\n")), HasSubstr("LFS"));
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(openingError(folder / "pipe"), HasSubstr("pipe, not a file"));
}

TEST(AtomicFile, KeepsPermissionsAndWritesThroughALink) {
  const ScratchFolder folder;
  const fs::perms mode = fs::perms::owner_all | fs::perms::group_read;
  fs::permissions(folder.write("real", "old"), mode);
  fs::create_symlink("real", folder / "link");

  writeFileAtomically(folder / "link", "new");

  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(readFile(folder / "real"), "new");
  EXPECT_EQ(fs::status(folder / "real").permissions(), mode);
}

TEST(AtomicFile, AbandonedWriteLeavesNoTrace) {
  const ScratchFolder folder;
  AtomicFile(folder.write("a", "old")).append("half");
  EXPECT_EQ(readFile(folder / "a"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(AtomicFile, RefusesWhatCannotBeAFile) {
  const ScratchFolder folder;
  fs::create_symlink("loop", folder / "loop");
  EXPECT_THAT(errorText([&] { writeFileAtomically(folder / "no/a", ""); }), HasSubstr("does not exist"));
  EXPECT_THAT(errorText([&] { writeFileAtomically(folder.path(), ""); }), HasSubstr("it is a folder"));
  EXPECT_THAT(errorText([&] { writeFileAtomically(folder / "loop", ""); }), HasSubstr("form a loop"));
}

TEST(Files, ExtensionIsInLowerCase) { EXPECT_EQ(extensionOf("A.b/X.NPY"), ".npy"); }

TEST(Bytes, SliceCannotReachOutside) {
  const Bytes bytes = Bytes::from("abcd");
  EXPECT_EQ(bytes.slice(1, 3).view(), "bcd");
  EXPECT_THROW(bytes.slice(2, SIZE_MAX), Error);
}

}  // namespace
}  // namespace hookscope
