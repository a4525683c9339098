#include "core/handover/report/cut_out.h"

#include <algorithm>

#include "core/engine/engine.h"
#include "core/formats/onnx/passes.h"
#include "core/formats/onnx/reader.h"

namespace hookscope::report {
namespace {

/// A neighbour is not worth a large file. An error's cause is, up to what one ONNX file can hold.
constexpr int64_t kMostElementsBeside = int64_t{1} << 20;
constexpr int64_t kMostElements = int64_t{1} << 28;

class FileInMemory : public MappedFile {
 public:
  explicit FileInMemory(std::string contents) : bytes_(Bytes::from(std::move(contents))) {}
  const Path& path() const override { return path_; }
  Bytes bytes() const override { return bytes_; }
  bool changedOnDisk() const override { return false; }

 private:
  Path path_ = "cut-out.onnx";
  Bytes bytes_;
};

int64_t elementsRead(const ComputedOp& op) {
  int64_t count = 0;
  op.args.forEachLeaf([&](const Tensor& tensor) { count += tensor.defined() ? tensor.count() : 0; });
  return count;
}

/// Another order of a sum may round the other way.
double toleranceFor(DType dtype) {
  if (!isFloat(dtype)) return 0;
  return isLowPrecision(dtype) ? 2 * limitsOf(dtype).epsilon : 1e-4;
}

bool feeds(const ComputedOp& from, const ComputedOp& to) {
  const auto isResult = [&](const Tensor& read) {
    return read.defined() &&
           std::ranges::any_of(from.results, [&](const Tensor& made) { return made.defined() && made.isSameAs(read); });
  };
  return std::ranges::any_of(to.args.leaves(), isResult) || std::ranges::any_of(to.kwargs.leaves(), isResult);
}

}  // namespace

Cutter::Cutter(const Model& model) : model_(model) {
  if (!model.format.starts_with("ONNX")) return;
  source_ = onnx::parseModel(*MappedFile::open(model.path));
  onnx::normalize(*source_);
}

void Cutter::requireFaithful(const ComputedOp& op) const {
  CutWriter writer = newWriter();
  writer.add(op);
  CutModel cut = writer.finish();
  const auto alone = std::make_shared<Model>(onnx::read(std::make_shared<FileInMemory>(std::move(cut.bytes))));
  alone->exampleInputs.insert(cut.inputs.begin(), cut.inputs.end());
  const Trace trace = Engine(alone).run({});
  if (trace.failure() != nullptr) fail("its ONNX form does not run: {}", trace.failure()->error.message());
  for (size_t i = 0; i < cut.outputs.size(); ++i) {
    const Tensor& wanted = cut.outputs[i].second;
    const Tensor got = trace.result()->outputs.at(i).values->load();
    const DType rounded = i < op.results.size() && op.results[i].defined() ? op.results[i].dtype() : wanted.dtype();
    if (got.dtype() != wanted.dtype() || relativeError(got, wanted) > toleranceFor(rounded))
      fail("its ONNX form gives other values than it gave in the run");
  }
}

CutOut Cutter::cutOut(const Neighbourhood& around, bool isError) const {
  CutOut cut;
  if (!around.cause) return {.omissions = {"The fault does not start at an op that ran, so there is none to cut out."}};
  const size_t cause = *around.cause;
  std::vector<bool> isKept(around.ops.size());
  const auto tryToKeep = [&](size_t place) {
    const ComputedOp& op = around.ops[place];
    try {
      if (elementsRead(op) > (place == cause && isError ? kMostElements : kMostElementsBeside))
        fail("it reads {} numbers, which would make the file large", elementsRead(op));
      requireFaithful(op);
      isKept[place] = true;
    } catch (const Error& why) {
      cut.omissions.push_back(fmt::format("{} ({}) is left out: {}.", op.node->name, op.node->type, why.message()));
    }
  };
  const auto touchesKept = [&](size_t place) {
    for (size_t other = 0; other < isKept.size(); ++other) {
      if (isKept[other] && feeds(around.ops[std::min(place, other)], around.ops[std::max(place, other)])) return true;
    }
    return false;
  };

  tryToKeep(cause);
  if (!isKept[cause]) return cut;
  for (size_t place = cause; place-- > 0;) {
    if (touchesKept(place)) tryToKeep(place);
  }
  for (size_t place = cause + 1; place < isKept.size(); ++place) {
    if (touchesKept(place)) tryToKeep(place);
  }
  CutWriter writer = newWriter();
  for (size_t place = 0; place < isKept.size(); ++place) {
    if (!isKept[place]) continue;
    writer.add(around.ops[place]);
    cut.ops.push_back(around.ops[place].node->name);
  }
  cut.model = writer.finish();
  return cut;
}

}  // namespace hookscope::report
