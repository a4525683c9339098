#include "core/handover/report/report.h"

#include <algorithm>
#include <map>

#include "core/analysis/diagnose/diagnose.h"
#include "core/base/text.h"
#include "core/formats/arrays.h"
#include "core/handover/report/html.h"
#include "core/handover/report/plots.h"
#include "core/handover/report/wording.h"
#include "core/session/session_file.h"

namespace hookscope {
namespace {

using namespace report;

constexpr size_t kMostCutOuts = 8;
/// A page stays small enough to attach to a bug report.
constexpr size_t kMostBytesInPage = size_t{12} << 20;

std::string bullets(const std::vector<std::string>& items) {
  std::string html;
  for (const std::string& item : items) html += element("li", item);
  return items.empty() ? html : "<ul>" + html + "</ul>\n";
}

std::string sizeText(size_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size < 1e6 ? fmt::format("{:.1f} kB", size / 1e3) : fmt::format("{:.1f} MB", size / 1e6);
}

void writeTensors(const Path& file, const CutModel& model) {
  std::vector<ArrayToWrite> arrays;
  const auto add = [&](const char* folder, const NamedTensors& tensors) {
    for (const auto& named : tensors) arrays.push_back({folder + named.first, [&named] { return named.second; }});
  };
  add("input/", model.inputs);
  add("output/", model.outputs);
  writeArrays(file, arrays);
}

std::string fixSection(const Finding& finding) {
  std::string html;
  for (const Fix* fix : fixesOf(finding)) {
    html += element("h3", html.empty() ? "Fix" : "Or instead") + element("p", fix->summary) +
            element("p", fixStanding(*fix), fix->verified ? "small passed" : "small warning");
  }
  return html;
}

class Report {
 public:
  Report(const std::shared_ptr<const Model>& model, const Session& session, const Diagnosis& diagnosis, Path page)
      : model_(model), sites_(model->sites()), session_(session), diagnosis_(diagnosis), page_(std::move(page)) {}

  void measure(const std::stop_token& stop) {
    const std::vector<Finding>& findings = diagnosis_.findings;
    const Session plotted = findings.empty() ? batchesOf(*model_, session_).front() : sessionOf(findings.front());
    ranges_ = measureRanges(model_, plotted, stop);
    if (!diagnosis_.verdict.passed) shadowRanges_ = measureRanges(model_, float32Shadow(plotted), stop);
    if (findings.empty()) return;
    const Cutter cutter(*model_);
    for (size_t i = 0; i < std::min(findings.size(), kMostCutOuts) && !stop.stop_requested(); ++i) {
      if (sites_[findings[i].place.site].kind != SiteKind::Op) continue;
      cutOuts_[i] = cutter.cutOut(collectOpsAround(model_, sessionOf(findings[i]), findings[i], stop),
                                  findings[i].severity == Finding::Severity::Error);
    }
  }

  void write() {
    for (size_t i = 0; i < kMostCutOuts; ++i) writeCutOut(i);
    const std::string model = model_->path.filename().string();
    std::string body = element("h1", diagnosisTitle(diagnosis_), diagnosis_.verdict.passed ? "passed" : "error");
    body += element("p", fmt::format("Hookscope's diagnosis of {} ({})", model, model_->format), "muted");
    body += bullets(checksMade(session_, diagnosis_));
    for (size_t i = 0; i < diagnosis_.findings.size(); ++i) body += findingSection(i);
    const std::string plot = rangePlot(sites_, ranges_, shadowRanges_, session_.precision.dtype, diagnosis_.findings);
    if (!plot.empty()) body += element("h2", "Range by layer") + plot;
    body += element("h2", "Session") + element("pre", formatSession(session_, page_));
    if (diagnosis_.fixed) {
      body += "<details>" + element("summary", "The session with every fix applied") +
              element("pre", formatSession(*diagnosis_.fixed, page_)) + "</details>\n";
    }
    writeFileAtomically(page_, wholePage(model + ": " + diagnosisTitle(diagnosis_), body));
  }

 private:
  const Session& sessionOf(const Finding& finding) const { return finding.session ? *finding.session : session_; }

  Path fileOf(size_t finding, const char* extension) const {
    return page_.parent_path() / fmt::format("{}-finding-{}{}", page_.stem().string(), finding + 1, extension);
  }

  void writeCutOut(size_t finding) const {
    const auto cut = cutOuts_.find(finding);
    if (cut != cutOuts_.end() && cut->second.model) {
      writeFileAtomically(fileOf(finding, ".onnx"), cut->second.model->bytes);
      writeTensors(fileOf(finding, ".npz"), *cut->second.model);
      return;
    }
    // What an earlier report of this name left would pass for this one's.
    std::error_code ignored;
    for (const char* extension : {".onnx", ".npz"}) std::filesystem::remove(fileOf(finding, extension), ignored);
  }

  std::string findingSection(size_t index) {
    const Finding& finding = diagnosis_.findings[index];
    const char* severity = finding.severity == Finding::Severity::Error ? "error" : "warning";
    std::string html = fmt::format("<section id='finding-{}' class='of-{}'>\n", index + 1, severity);
    html += element("h2", fmt::format("{}. {} ({})", index + 1, findingTitle(sites_, finding), severity));
    html += element("p", finding.message) + "<table>";
    for (const auto& [name, text] : findingFacts(sites_, finding))
      html += "<tr>" + element("th", name) + element("td", text) + "</tr>";
    html += "</table>\n";
    html += fixSection(finding);
    if (const std::string plot = pathPlot(sites_, finding, diagnosis_.tolerance); !plot.empty())
      html += element("h3", "From cause to symptom") + plot;
    if (cutOuts_.contains(index)) html += cutOutSection(index);
    return html + "</section>\n";
  }

  std::string cutOutSection(size_t index) {
    const CutOut& cut = cutOuts_.at(index);
    std::string html = element("h3", "The ops around it, as an ONNX model");
    if (!cut.model) return html + element("p", "There is no such model.") + bullets(cut.omissions);
    html += element("p", "It holds " + join(cut.ops, ", ") + ", with their casts. Each op's result is an output.");
    if (diagnosis_.findings[index].place.phase == Phase::Backward)
      html += element("p", "ONNX has no gradients, so it shows the forward values at which the fault arises.");
    html += bullets(cut.omissions);
    html += "<p>" + offer(fileOf(index, ".onnx")) + " · " + offer(fileOf(index, ".npz")) + "</p>\n";
    return html + element("p", "The .npz file has input/NAME to feed it, and output/NAME as Hookscope computed them.",
                          "small muted");
  }

  std::string offer(const Path& file) {
    const std::string name = file.filename().string();
    const size_t bytes = std::filesystem::file_size(file);
    if (bytesInPage_ + bytes > kMostBytesInPage) return escaped(name + " (" + sizeText(bytes) + ", beside this page)");
    bytesInPage_ += bytes;
    return downloadLink(name, readFile(file)) + " (" + sizeText(bytes) + ")";
  }

  const std::shared_ptr<const Model>& model_;
  const SiteTree& sites_;
  const Session& session_;
  const Diagnosis& diagnosis_;
  Path page_;
  std::vector<OpRange> ranges_;
  std::vector<OpRange> shadowRanges_;
  std::map<size_t, CutOut> cutOuts_;  ///< By finding.
  size_t bytesInPage_ = 0;
};

}  // namespace

bool writeDiagnosisReport(const std::shared_ptr<const Model>& model, const Session& session, const Diagnosis& diagnosis,
                          const Path& page, const std::stop_token& stop) {
  Report report(model, session, diagnosis, std::filesystem::absolute(page));
  report.measure(stop);
  if (stop.stop_requested()) return false;
  report.write();
  return true;
}

}  // namespace hookscope
