#include "core/hooks/site_pattern.h"

#include <gmock/gmock.h>

#include "tests/support/error_of.h"

namespace hookscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class SitePatterns : public testing::Test {
 protected:
  SitePatterns() {
    const SiteId root = add({.name = ".", .type = "Bert"}, kNoSite);
    add({.kind = SiteKind::Value, .name = "input.1", .role = ValueRole::Input}, root);
    add({.kind = SiteKind::Value, .name = "wte.weight", .aliases = {"head.weight"}, .role = ValueRole::Parameter},
        root);
    add({.kind = SiteKind::Value, .name = "positions", .role = ValueRole::Buffer}, root);
    const SiteId encoder = add({.name = "encoder", .type = "Encoder"}, root);
    const SiteId layers = add({.name = "encoder.layer", .type = "ModuleList", .isCalled = false}, encoder);
    for (const std::string number : {"0", "1"}) {
      const SiteId layer = add({.name = "encoder.layer." + number, .type = "Layer"}, layers);
      const SiteId attention = add({.name = "encoder.layer." + number + ".attention", .type = "Attention"}, layer);
      add({SiteKind::Op, "softmax_" + number, "aten.softmax.int", "softmax"}, attention);
    }
    add({SiteKind::Op, "/encoder/layer.0/Add", "Add", "add"}, encoder);
    const SiteId composite = add({SiteKind::Op, "sdpa", "mylib.fused.default", "fused"}, encoder);
    add({SiteKind::Op, "sdpa/softmax", "softmax"}, composite);
  }

  SiteId add(Site site, SiteId parent) {
    site.parent = parent;
    sites.push_back(std::move(site));
    return static_cast<SiteId>(sites.size() - 1);
  }

  static std::vector<std::string> labelsOf(const std::vector<SiteMatch>& matches) {
    std::vector<std::string> labels;
    labels.reserve(matches.size());
    for (const SiteMatch& match : matches) labels.push_back(match.label);
    return labels;
  }
  std::vector<std::string> at(const std::string& pattern) { return labelsOf(matchSites(sites, pattern)); }
  std::string hintFor(const std::string& pattern) {
    return errorOf([&] { at(pattern); }).hint();
  }

  SiteTree sites;
};

TEST(Glob, OneStarStaysInItsSegmentAndTwoTakeAtLeastOne) {
  EXPECT_TRUE(matchesGlob("h.*.c_*", "h.10.c_fc"));
  EXPECT_TRUE(matchesGlob("layer*", "layer"));
  EXPECT_FALSE(matchesGlob("h.*", "h.0.mlp"));
  EXPECT_TRUE(matchesGlob("h.**.fc", "h.0.mlp.fc"));
  EXPECT_FALSE(matchesGlob("h.**.fc", "h.fc"));
  EXPECT_FALSE(matchesGlob("h.**", "h"));
  EXPECT_FALSE(matchesGlob("**.fc", "fc"));
  EXPECT_FALSE(matchesGlob("*a*a*a*a*a*a*a*a*a*a*a*a*b", std::string(200, 'a')));
}

TEST_F(SitePatterns, WildcardsSkipTheRootAndUncalledModules) {
  EXPECT_THAT(at("."), ElementsAre("."));
  EXPECT_THAT(at("*"), ElementsAre("encoder"));
  EXPECT_THAT(at("**"), ElementsAre("encoder", "encoder.layer.0", "encoder.layer.0.attention", "encoder.layer.1",
                                    "encoder.layer.1.attention"));
  EXPECT_THAT(labelsOf(matchSites(sites, "encoder.*", true)), ElementsAre("encoder.layer"));
}

TEST_F(SitePatterns, ClassesAreExact) {
  EXPECT_THAT(at("class:Layer"), ElementsAre("encoder.layer.0", "encoder.layer.1"));
  EXPECT_THAT(at(" class: Bert "), ElementsAre("."));
  EXPECT_EQ(hintFor("class:layer"), "Did you mean \"class:Layer\" (2 modules)?");
  EXPECT_EQ(hintFor("class:nn.Encoder"), "Did you mean \"class:Encoder\"?");
}

TEST_F(SitePatterns, TypesTakeAnyCaseAndQualifiedSpellings) {
  for (const char* type :
       {"softmax", "Softmax", "aten.softmax.int", "torch.ops.aten.softmax", "aten::softmax", "pd_op.softmax"}) {
    EXPECT_THAT(at(std::string("type:") + type), ElementsAre("op:softmax_0", "op:softmax_1")) << type;
  }
  EXPECT_THAT(at("type:mylib.fused.default"), ElementsAre("op:sdpa"));
}

TEST_F(SitePatterns, InnerOpsNeedTheirOwnSlash) {
  EXPECT_THAT(at("op:s*"), ElementsAre("op:softmax_0", "op:softmax_1", "op:sdpa"));
  EXPECT_THAT(at("op:sdpa/softmax"), ElementsAre("op:sdpa/softmax"));
  EXPECT_THAT(at("op:*/soft*"), ElementsAre("op:sdpa/softmax"));
  EXPECT_THAT(at("op:/encoder/**"), ElementsAre("op:/encoder/layer.0/Add"));
}

TEST_F(SitePatterns, AnExactNameComesBeforeAGlob) {
  add({SiteKind::Op, "s*", "Mul", "mul"}, kRootSite);
  EXPECT_THAT(at("op:s*"), ElementsAre("op:s*"));
}

TEST_F(SitePatterns, ATiedWeightIsOneSiteButIsKeptUnderEachName) {
  EXPECT_THAT(at("value:head.weight"), ElementsAre("value:head.weight"));
  EXPECT_THAT(at("value:*.weight"), ElementsAre("value:wte.weight"));
  EXPECT_THAT(labelsOf(matchKept(sites, "**")), ElementsAre("input.1", "wte.weight", "head.weight"));
}

TEST_F(SitePatterns, KeepExplainsWhatItCannotTake) {
  EXPECT_THAT(errorOf([&] { matchKept(sites, "positions"); }).hint(), HasSubstr("buffer"));
  EXPECT_EQ(errorOf([&] { matchKept(sites, "head"); }).hint(), "Did you mean \"head.**\" (1 tensor)?");
  EXPECT_EQ(errorOf([&] { matchKept(sites, "wte.wieght"); }).hint(), "Did you mean \"wte.weight\"?");
}

TEST_F(SitePatterns, ASuggestionKeepsTheWildcardsAndCountsItsMatches) {
  const Error problem = errorOf([&] { at("encoder.layers.*.attention"); });
  EXPECT_EQ(problem.message(), "no module matches \"encoder.layers.*.attention\"");
  EXPECT_EQ(problem.hint(), "Did you mean \"encoder.layer.*.attention\" (2 modules)?");
  EXPECT_EQ(problem.span(), (TextSpan{8, 6}));
  EXPECT_EQ(hintFor("**.atention"), "Did you mean \"**.attention\" (2 modules)?");
  EXPECT_EQ(hintFor("layer.*.attention"), "Did you mean \"encoder.layer.*.attention\" (2 modules)?");
  EXPECT_THAT(hintFor("encoder.*.attention"), HasSubstr("(2 modules)"));
}

TEST_F(SitePatterns, OtherMistakesGetAWayOut) {
  EXPECT_EQ(hintFor("encoder.layer.1.attentoin"), "Did you mean \"encoder.layer.1.attention\"?");
  EXPECT_EQ(hintFor("encoder.layer[1].attention"), "Did you mean \"encoder.layer.1.attention\"?");
  EXPECT_EQ(hintFor("base_model.model.encoder.layer.1"), "Did you mean \"encoder.layer.1\"?");
  EXPECT_EQ(hintFor("softmax"), "Did you mean \"type:softmax\" (2 ops)?");
  EXPECT_EQ(hintFor("module:encoder"), "Did you mean \"encoder\"?");
  EXPECT_THAT(hintFor("type:convolution"), HasSubstr("type:softmax, type:add"));
  EXPECT_THAT(hintFor(""), HasSubstr("whole model"));
}

TEST_F(SitePatterns, AContainerThatIsNeverCalledOffersItsChildren) {
  for (const char* pattern : {"encoder.layer", "class:ModuleList"}) {
    const Error problem = errorOf([&] { at(pattern); });
    EXPECT_THAT(problem.message(), HasSubstr("never called"));
    EXPECT_EQ(problem.hint(), "Did you mean \"encoder.layer.*\" (2 modules)?");
  }
}

}  // namespace
}  // namespace hookscope
