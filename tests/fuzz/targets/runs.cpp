#include "core/formats/zip.h"
#include "core/live/job_history.h"
#include "core/session/bundle_file.h"
#include "core/session/session_file.h"
#include "core/trace/report.h"
#include "core/trace/stored_run.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/target.h"

namespace hookscope::fuzz {
namespace {

Trace traceOf(const Model& model, const std::vector<EventPtr>& events) {
  Trace trace(model.graph.sites, Trace::Past::Folded);
  for (const EventPtr& event : events) trace.add(event);
  return trace;
}

void readRun(std::string_view input) {
  const InputFolder folder;
  const Bytes archive = exactCopy(readFile(folder.writeArchive("run.zip", splitParts(input))));
  const StoredRun run = readStoredRun(std::make_shared<const ZipReader>(archive), {});
  const Trace trace = traceOf(run.model, run.events);
  writeReport(trace, {}, folder.path());
}

Seeds runSeeds() {
  return {joinParts({{"run/trace.json", readFile("tests/fixtures/bundles/format-1-run.json")},
                     {"run/tensors/0", std::string(2 * sizeof(float), '?')}})};
}

void openAndSaveBundle(std::string_view input) {
  const InputFolder folder;
  saveSession(openBundle(folder.writeArchive("a.hookscope", splitParts(input))), folder / "a.hooks.toml");
}

Seeds bundleSeeds() {
  return {
      joinParts({{"bundle.json", R"({"format": 1})"},
                 {"files/session.hooks.toml", "model = 'm.pt2'\ninputs.x = 'in/x.npy'\ncompare.with = 'c/b.toml'\n"},
                 {"files/in/x.npy", "x"},
                 {"files/c/b.toml", "weights.load = '../in/x.npy'\n"}})};
}

/// The first part starts the stream. Each part named `json` is a frame, whose payload is the next part if that is not.
std::string streamOf(const Parts& parts) {
  std::string stream = parts[0].contents;
  for (size_t i = 1; i < parts.size(); ++i) {
    const bool hasPayload = i + 1 < parts.size() && parts[i + 1].name != "json";
    if (parts[i].name == "json")
      stream += live::encodeFrame(parts[i].contents, hasPayload ? parts[i + 1].contents : "");
  }
  return stream;
}

void lookAt(const live::JobSnapshot& job) {
  job.firstWrongRanks();
  if (!job.shown) return;
  const Trace trace = traceOf(*job.model, job.shown->events);
  for (const CallEvent* call : trace.all().calls) {
    call->args.forEachLeaf([](const TensorRecord& tensor) {
      if (tensor.values) statisticsOf(tensor.values->load());
    });
  }
}

void readRecording(std::string_view input) {
  constexpr live::HistoryBudget kSmall{.curveBytes = 1 << 10, .stepBytes = 1 << 9};
  const InputFolder folder;
  const auto recording = live::openRecording(folder.write("run.hookrec", streamOf(splitParts(input))));
  live::JobHistory history("run.hookrec", kSmall);
  const auto receive = [&](const live::Frame& frame, live::KeptFrame kept) {
    history.add(frame, std::move(kept));
    lookAt(history.snapshot({.site = 1}));
  };
  while (recording->read(receive) == live::Source::Reading::More) lookAt(history.snapshot({.rank = 1, .step = 2}));
}

Seeds recordingSeeds() {
  live::FrameReader frames;
  frames.feed(readFile("tests/fixtures/recordings/format-1-every-key.hookrec"));
  Parts all{{"", std::string(live::kMagic)}};
  Parts greeting;
  Seeds seeds;
  while (const std::optional<live::Frame> frame = frames.next()) {
    Parts one{{"json", std::string(frame->json.view())}};
    if (frame->payload.size > 0) one.push_back({"payload", std::string(frame->payload.view())});
    all.insert(all.end(), one.begin(), one.end());
    if (greeting.empty()) greeting = all;
    seeds.push_back(joinParts(greeting) + joinParts(one));
  }
  seeds.push_back(joinParts(all));
  return seeds;
}

const AddTarget kStoredRun("stored-run", {readRun, runSeeds});
const AddTarget kBundle("bundle", {openAndSaveBundle, bundleSeeds});
const AddTarget kRecording("recording", {readRecording, recordingSeeds});

}  // namespace
}  // namespace hookscope::fuzz
