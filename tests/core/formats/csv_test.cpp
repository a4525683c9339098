#include <gmock/gmock.h>

#include "core/formats/arrays.h"
#include "tests/support/error_of.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Tensor read(const std::string& text, int64_t columns = 0) {
  const ScratchFolder folder;
  return readArray(folder.write("t.csv", text), "", columns).decode();
}

std::string errorOf(const std::string& text) {
  return errorText([&] { read(text); });
}

void expectSameTable(const std::vector<std::string>& spellings) {
  for (const std::string& text : spellings) {
    SCOPED_TRACE(text);
    EXPECT_THAT(read(text).shape(), ElementsAre(2, 2));
    EXPECT_THAT(read(text).toValues(), ElementsAre(0.5, -2, 1000.25, 4));
  }
}

TEST(Csv, ReadsAnySeparatorAndLineEnd) {
  expectSameTable({"0.5,-2\n1000.25,4", "0.5;-2\r\n1000.25;4\r\n", "0.5\t-2\r1000.25\t4\r", " 0.5   -2\n1000.25 4 \n",
                   "0.5 | -2\n1000.25 | 4", "0.5, -2,\n1000.25, 4,\n", ",0.5,-2\n,1000.25,4\n",
                   "sep=;\n0.5;-2\n1000.25;4", "\"0.5\",\"-2\"\n\"1000.25\",\"4\""});
}

TEST(Csv, ReadsNumbersAsSpreadsheetsWriteThem) {
  expectSameTable({"0,5;-2\n1000,25;4", "0,5;-2\n1.000,25;4", "0,5;\u22122\n1\u00a0000,25;+4", ".5,-2.\n\"1,000.25\",4",
                   "\"0,5\",-2\n\"1000,25\",4", "０．５,－２\n1000.25,4", "5E-1,-2e+00\n1.00025D3,4"});
}

TEST(Csv, SkipsWhatStandsAroundTheTable) {
  expectSameTable({"a,b\n0.5,-2\n\n,\n1000.25,4\n\n", "Results, run 3\n2024\n\na,b\n0.5,-2\n1000.25,4",
                   "Run 3\n0.5,-2\n1000.25,4\nEnd of report", "\"a,\nb\",\"c \"\"d\"\"\"\n0.5,-2\n1000.25,4",
                   "# a b\n0.5 -2\n# 3 4\n1000.25 4", "a,b\n0.5,-2\na,b\n1000.25,4", "a,b\nkg,m\n0.5,-2\n1000.25,4"});
}

TEST(Csv, LeavesOutTheIndexThatPandasWrites) {
  expectSameTable({",a,b\n7,0.5,-2\n3,1000.25,4", ",0,1\n0,0.5,-2\n1,1000.25,4"});
}

TEST(Csv, ReadsAnyEncoding) {
  std::string little;
  std::string big;
  for (const char c : std::string("a\tb\r\n0.5\t-2\r\n1000.25\t4")) {
    little += {c, '\0'};
    big += {'\0', c};
  }
  expectSameTable({"\xff\xfe" + little, "\xfe\xff" + big, little, big, "\ufeff0.5,-2\n1000.25,4",
                   "Gr\xf6\xdf;b\n0,5;-2\n1\xa0" + std::string("000,25;4")});
}

TEST(Csv, KeepsAllBitsOfWholeNumbers) {
  EXPECT_THAT(read("9007199254740993,TRUE,false").toInts(), ElementsAre(9007199254740993, 1, 0));
}

TEST(Csv, ReadsNanAndInfinity) {
  EXPECT_THAT(read("NaN,-inf").toValues(), ElementsAre(testing::IsNan(), -std::numeric_limits<double>::infinity()));
}

TEST(Csv, TellsOneColumnWithDecimalCommasFromTwo) {
  EXPECT_THAT(read("1,5\n2,05").toValues(), ElementsAre(1.5, 2.05));
  EXPECT_THAT(read("1 234,5").toValues(), ElementsAre(1234.5));
  EXPECT_THAT(read("1,5\n2,5").toValues(), ElementsAre(1, 5, 2, 5));
  EXPECT_THAT(read("x\n1,5\n2", 1).toValues(), ElementsAre(1.5, 2));
  EXPECT_THAT(read("x\n1,5\n2,5", 2).toValues(), ElementsAre(1, 5, 2, 5));
  EXPECT_THAT(errorOf("x\n1,5\n2,5"), HasSubstr("t.csv:2: \"1,5\" could be one number or two"));
}

TEST(Csv, DamagedFirstRowIsNotTakenForAHeader) {
  EXPECT_THAT(errorOf("1.O,2\n3,4"), HasSubstr("t.csv:1: column 1: \"1.O\" is not a number"));
  EXPECT_THAT(errorOf("NA,NA\n3,4"), HasSubstr("t.csv:1: column 1 has no value"));
  EXPECT_THAT(errorOf("a,b,c\n1,2\n3,4,5\n6,7,8"), HasSubstr("t.csv:2: other rows have 3 values"));
  EXPECT_THAT(errorOf("1.O\n2"), HasSubstr("t.csv:1:"));
  EXPECT_THAT(errorOf("x\nabout 0.5\n2"), HasSubstr("t.csv:2: column 1: \"about 0.5\" is not a number"));
  EXPECT_THAT(errorOf("x\n\"\"\n2"), HasSubstr("t.csv:2: column 1 (x) has no value"));
}

TEST(Csv, BadCellIsNamedByLineAndColumn) {
  EXPECT_THAT(errorOf("a,b\n\n1,2\n3,\n"), HasSubstr("t.csv:4: column 2 (b) has no value"));
  EXPECT_THAT(errorOf("1,2\n#DIV/0!,4"), HasSubstr("t.csv:2: column 1 has no value"));
  EXPECT_THAT(errorOf("1,2\n3,4\nTotal,6"), HasSubstr("t.csv:3: column 1: \"Total\""));
  EXPECT_THAT(errorOf("a,b,label\n1,2,cat\n3,4,dog"), HasSubstr("Delete the column"));
  EXPECT_THAT(errorOf("1e999"), HasSubstr("beyond float64"));
}

TEST(Csv, RefusesToGuess) {
  EXPECT_THAT(errorOf("\"1,234\",5"), HasSubstr("\"1,234\" could be a fraction or a number of thousands"));
  EXPECT_THAT(errorOf("101;2.023"), HasSubstr("\"2.023\" could be"));
  EXPECT_THAT(errorOf("0.5;1\n0,5;1"), HasSubstr("t.csv:2: \"0,5\" has another decimal mark"));
  EXPECT_THAT(errorOf("a,b\n1,5,2,5"), HasSubstr("twice as many"));
  EXPECT_THAT(errorOf("0,1\n0.5,1.5"), HasSubstr("pandas"));
}

TEST(Csv, RefusesFilesWithoutATable) {
  EXPECT_THAT(errorOf("a,b\n"), HasSubstr("t.csv: the file holds no numbers"));
  EXPECT_THAT(errorOf("PK\3\4"), HasSubstr("spreadsheet"));
}

}  // namespace
}  // namespace hookscope
