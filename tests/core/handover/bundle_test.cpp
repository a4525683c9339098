#include "core/handover/bundle/bundle.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "core/engine/engine.h"
#include "core/formats/zip.h"
#include "core/handover/junit.h"
#include "core/session/session_file.h"
#include "tests/support/error_of.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

const Path kSample = "tests/fixtures/bundles/format-1.hookscope";

class Bundle : public testing::Test {
 protected:
  static std::vector<double> firstOutput(const Trace& trace) {
    if (trace.failure() != nullptr) throw Error(trace.failure()->error);
    return trace.result()->outputs.at(0).values->load().toValues();
  }

  std::vector<double> pack(const Path& session, bool withModel) {
    const Session opened = openSession(session);
    const auto model = loadModelOf(opened);
    const Trace trace = Engine(model).run(opened, {.watch = true});
    names = saveBundle(*model, opened, trace, file, {.withModel = withModel});
    return firstOutput(trace);
  }

  std::vector<double> runPacked() const {
    const Session session = openSession(file);
    return firstOutput(Engine(loadModelOf(session)).run(session));
  }

  /// The sample with these entries put in or replaced.
  Path sampleWith(std::map<std::string, std::string> entries) const {
    const ZipReader sample(MappedFile::open(kSample)->bytes());
    for (const std::string& name : sample.names()) entries.try_emplace(name, sample.read(name).view());
    std::vector<ZipEntryToWrite> listed;
    listed.reserve(entries.size());
    for (const auto& [name, contents] : entries) listed.push_back({.name = name, .held = Bytes::from(contents)});
    AtomicFile target(file);
    writeZip(target, listed);
    target.commit();
    return file;
  }

  std::string refusalOf(const std::map<std::string, std::string>& entries) const {
    return errorText([&] { storedRunOf(openSession(sampleWith(entries))); });
  }

  ScratchFolder folder;
  Path file = folder / "a.hookscope";
  std::vector<std::string> names;
};

TEST_F(Bundle, RunsAloneWithAModelOfSeveralFilesAndAnotherSession) {
  fs::copy("resources/examples/paddle", folder / "work");
  folder.write("work/config.json", R"({"password": "not the model's"})");
  folder.write("work/vocab.txt", "a\n");
  folder.write("work/other.toml", "model = 'elman.pdmodel'\n");
  const Path session = folder.write("work/s.toml",
                                    "model = 'classifier.json' # mine\nweights.load = 'classifier-trained.pdparams'\n"
                                    "compare.with = 'other.toml'\n");
  const std::vector<double> expected = pack(session, true);
  fs::remove_all(folder / "work");
  EXPECT_THAT(names,
              testing::UnorderedElementsAre("session.hooks.toml", "model/classifier.json", "model/classifier.pdiparams",
                                            "model/classifier.hookscope.zip", "model/vocab.txt",
                                            "weights/classifier-trained.pdparams", "compare/other.toml",
                                            "model-2/elman.pdmodel", "model-2/elman.pdiparams", "model-2/vocab.txt"));
  EXPECT_EQ(runPacked(), expected);
}

TEST_F(Bundle, WithoutItsModelTakesOnlyTheVerySameOneFromBesideIt) {
  fs::copy_file("tests/fixtures/models/files/cnn.pt2", folder / "m.pt2");
  const std::vector<double> expected = pack(folder / "m.pt2", false);
  EXPECT_EQ(runPacked(), expected);
  writeFileAtomically(folder / "m.pt2", readFile("tests/fixtures/models/files/tied.pt2"));
  EXPECT_THAT(errorText([&] { runPacked(); }), AllOf(HasSubstr("a.hookscope"), HasSubstr("without its model, m.pt2")));
}

TEST_F(Bundle, TheSampleOfFormatOneStillOpensAndLeavesNothingBehind) {
  Path unpacked;
  {
    const Session session = openSession(kSample);
    unpacked = session.inputs.at(0).path;
    EXPECT_TRUE(fs::exists(unpacked));
    const StoredRun run = storedRunOf(session);
    Trace trace(run.model.graph.sites);
    for (const EventPtr& event : run.events) trace.add(event);
    EXPECT_EQ(trace.callsOf(session.hooks.at(0).id), 1);
    EXPECT_FALSE(trace.all().gradients.empty());
    EXPECT_FALSE(trace.all().casts.empty());
    // The hook at the input captured 1, 2, 3 and so on.
    EXPECT_EQ(trace.all().hooks.at(0)->captures.at(0).handed.values->load().at(2), 3);
  }
  EXPECT_FALSE(fs::exists(unpacked));
}

TEST_F(Bundle, NoPathLeadsOutOfIt) {
  const std::string mine = folder.write("mine.npy", "private").string();
  for (const char* name : {"files/../../x", "/x", "files\\..\\x"}) {
    EXPECT_THAT(refusalOf({{name, "x"}}), HasSubstr("leads out of the bundle"));
  }
  for (const std::string& text : {"model = '" + mine + "'", std::string("inputs.x = '../../mine.npy'"),
                                  std::string("weights.load = 'a\\..\\..\\w.npz'"), "compare.with = '" + mine + "'"}) {
    EXPECT_THAT(refusalOf({{"files/session.hooks.toml", text}}), HasSubstr("outside the bundle"));
    EXPECT_THAT(refusalOf({{"files/session.hooks.toml", "compare.with = 'b.toml'"}, {"files/b.toml", text}}),
                HasSubstr("outside the bundle"));
  }
  EXPECT_THAT(refusalOf({{"files/session.hooks.toml", "compare.with = 'session.hooks.toml'"}}), HasSubstr("chain"));
  EXPECT_THAT(refusalOf({{"files/session.hooks.toml", "compare.with = 'b.hookscope'"}}), HasSubstr("another bundle"));
}

TEST_F(Bundle, ABombANewerFormatAndDamageAreRefused) {
  EXPECT_THAT(errorText([] { openSession("tests/fixtures/bundles/bomb.hookscope"); }), HasSubstr("would unpack to"));
  EXPECT_THAT(refusalOf({{"bundle.json", R"({"format": 2})"}}), HasSubstr("newer"));
  std::string bytes = readFile(kSample);
  bytes[bytes.find("[[hook]]")] = '#';
  EXPECT_THAT(errorText([&] { openSession(folder.write("b.hookscope", bytes)); }), HasSubstr("damaged"));

  const auto run = nlohmann::json::parse(ZipReader(MappedFile::open(kSample)->bytes()).read("run/trace.json").view());
  for (const char* place : {"/sites/1/parent", "/sites/0/children/0", "/values/0/site", "/calls/0/place/site",
                            "/gradients/0/gradient", "/tensors/0/statistics/count", "/casts/0/to"}) {
    nlohmann::json broken = run;
    broken.at(nlohmann::json::json_pointer(place)) = 1'000'000;
    EXPECT_THAT(refusalOf({{"run/trace.json", broken.dump()}}), HasSubstr("trace.json is damaged")) << place;
  }
}

TEST(Junit, AnyTextStaysText) {
  const std::string that = "a < b & \"c\"\n\x01\xFF\xED\xA0\x80\uFFFF é]]>";
  const std::string xml = junitOf({.file = "s.toml", .expectations = {{that}, {"True"}}},
                                  ResultEvent{.expectations = {{that, false}, {"True", true}}});
  EXPECT_THAT(xml, AllOf(HasSubstr(R"(tests="2" failures="1" errors="0")"), HasSubstr(R"(name="True"/>)"),
                         HasSubstr("name=\"a &#60; b &#38; &#34;c&#34;&#10;�������� é]]&#62;\"")));
}

}  // namespace
}  // namespace hookscope
