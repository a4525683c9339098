#include "core/handover/junit.h"

#include <algorithm>
#include <bit>

#include "core/base/text.h"

namespace hookscope {
namespace {

/// The length of the UTF-8 character that starts the text, or 0 if it is broken or XML has no such character.
size_t lengthOfCharacter(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return first >= ' ' || first == '\t' || first == '\n' || first == '\r' ? 1 : 0;
  const int length = std::countl_one(first);
  if (length < 2 || length > 4 || text.size() < length) return 0;
  uint32_t code = first & (0x7F >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  const uint32_t least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  const bool isBarred = (code >= 0xD800 && code <= 0xDFFF) || code == 0xFFFE || code == 0xFFFF || code > 0x10FFFF;
  return code < least || isBarred ? 0 : length;
}

/// Good in an attribute and between tags alike.
std::string xmlText(std::string_view text) {
  std::string xml;
  while (!text.empty()) {
    const size_t length = lengthOfCharacter(text);
    if (length == 0) {
      xml += "\uFFFD";
    } else if (std::string_view("<>&\"\t\n\r").find(text[0]) != std::string_view::npos) {
      xml += fmt::format("&#{};", static_cast<int>(text[0]));
    } else {
      xml += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return xml;
}

std::string problem(std::string_view tag, std::string_view message, std::string_view detail) {
  return fmt::format("<{0} message=\"{1}\">{2}</{0}>", tag, xmlText(message), xmlText(detail));
}

/// `problems` has an element for each expectation, or nothing for one that held.
std::string suite(const Session& session, const std::vector<std::string>& problems, double seconds) {
  const std::string name = xmlText(session.file.filename().string());
  const auto count = [&](std::string_view tag) {
    return std::ranges::count_if(problems, [&](const std::string& element) { return element.starts_with(tag); });
  };
  const std::string totals = fmt::format(R"(name="{}" tests="{}" failures="{}" errors="{}" time="{:.3f}")", name,
                                         problems.size(), count("<failure"), count("<error"), seconds);
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  xml += fmt::format("<testsuites {0}>\n  <testsuite {0} skipped=\"0\">\n", totals);
  for (size_t i = 0; i < problems.size(); ++i) {
    const Expectation& expectation = session.expectations[i];
    xml += fmt::format(R"(    <testcase classname="{}" name="{}")", name, xmlText(trimmed(expectation.that)));
    if (const auto place = expectation.places.byKey.find("that"); place != expectation.places.byKey.end()) {
      xml += fmt::format(R"( file="{}" line="{}")", xmlText(place->second.file), place->second.line);
    }
    xml += problems[i].empty() ? "/>\n" : fmt::format(">\n      {}\n    </testcase>\n", problems[i]);
  }
  return xml + "  </testsuite>\n</testsuites>\n";
}

}  // namespace

std::string describeOutputs(const ResultEvent& result) {
  std::string text;
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    const TensorRecord& output = result.outputs[i];
    const Statistics& of = output.statistics;
    text += fmt::format("output {}: {} {}", i, nameOf(output.dtype), toString(output.shape));
    if (of.finite() > 0) text += fmt::format(", {:.6g} to {:.6g}", of.min, of.max);
    if (of.finite() < of.count) text += fmt::format(", {} NaN, {} infinite", of.nan, of.inf);
    text += '\n';
  }
  return text;
}

std::string junitOf(const Session& session, const ResultEvent& result) {
  std::vector<std::string> problems;
  problems.reserve(result.expectations.size());
  for (const auto& [that, passed] : result.expectations) {
    const std::string message = fmt::format("expected {}, which does not hold", trimmed(that));
    problems.push_back(passed ? "" : problem("failure", message, describeOutputs(result)));
  }
  return suite(session, problems, result.forwardSeconds + result.backwardSeconds);
}

std::string junitOf(const Session& session, const Error& failure) {
  return suite(session, std::vector(session.expectations.size(), problem("error", failure.message(), failure.what())),
               0);
}

}  // namespace hookscope
