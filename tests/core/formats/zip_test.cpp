#include "core/formats/zip.h"

#include <gmock/gmock.h>

#include "core/formats/little_endian.h"
#include "core/formats/zip_writer.h"
#include "tests/support/error_of.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string archiveOf(const std::vector<ZipEntryToWrite>& entries) {
  const ScratchFolder folder;
  AtomicFile file(folder / "a.zip");
  writeZip(file, entries);
  file.commit();
  return readFile(folder / "a.zip");
}

std::string greeting() {
  return archiveOf({{"a", [] { return "hello"; }}});
}

TEST(Zip, ReadsZip64WithoutCopyingStoredEntries) {
  const Bytes archive = Bytes::from(readFile("tests/fixtures/arrays/zip64.zip"));
  const ZipReader zip(archive);
  EXPECT_THAT(zip.names(), ElementsAre("stored", "packed"));
  EXPECT_EQ(zip.read("stored").view(), "plain text");
  EXPECT_EQ(zip.read("stored").data - archive.data, archive.view().find("plain text"));
  EXPECT_EQ(zip.read("packed").size, 2000);
  EXPECT_TRUE(zip.read("packed").view().ends_with("abab"));
  EXPECT_THAT(errorText([&] { zip.read("other"); }), HasSubstr("no entry \"other\""));
}

TEST(Zip, ReadsBackEmptyAndOneByteEntries) {
  const ZipReader zip(Bytes::from(archiveOf({{"é/0", [] { return ""; }}, {"1", [] { return "x"; }}})));
  EXPECT_EQ(zip.read("é/0").view(), "");
  EXPECT_EQ(zip.read("1").view(), "x");
  EXPECT_TRUE(ZipReader(Bytes::from(archiveOf({}))).names().empty());
}

TEST(Zip, TellsACutArchiveFromAnotherKindOfFile) {
  EXPECT_THAT(errorText([] { ZipReader(Bytes::from(greeting().substr(0, 50))); }), HasSubstr("cut short"));
  EXPECT_THAT(errorText([] { ZipReader(Bytes::from("<html>")); }), HasSubstr("not a zip"));
}

TEST(Zip, CheckedReadNoticesAChangedByte) {
  std::string archive = greeting();
  archive[archive.find("hello")] = 'j';
  EXPECT_THAT(errorText([&] { ZipReader(Bytes::from(archive)).readChecked("a"); }), HasSubstr("CRC"));
}

TEST(Zip, RefusesASizeThatTheFileCannotHold) {
  std::string archive = greeting();
  const size_t record = archive.find("PK\1\2");
  archive.replace(record + 10, 2, toLittleEndian(8, 2));  // Deflated,
  archive.replace(record + 24, 4, toLittleEndian(4'000'000'000, 4));
  EXPECT_THAT(errorText([&] { ZipReader(Bytes::from(archive)).read("a"); }), HasSubstr("declares 4000000000 bytes"));
}

}  // namespace
}  // namespace hookscope
