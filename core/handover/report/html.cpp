#include "core/handover/report/html.h"

#include <fmt/format.h>

#include <cstdint>

namespace hookscope::report {
namespace {

constexpr std::string_view kLayout = R"(
body{margin:0;font:15px/1.5 Inter,system-ui,"Segoe UI","DejaVu Sans",sans-serif}
main{max-width:920px;margin:0 auto;padding:32px 20px 48px}
h1{font-size:26px;margin:0 0 4px}h2{font-size:18px;margin:28px 0 8px}h3{font-size:15px;margin:18px 0 2px}
h1,h2,p,td,li{overflow-wrap:anywhere}p,ul{margin:6px 0}ul{padding-left:20px}
section{border:1px solid;border-left-width:4px;border-radius:6px;padding:14px 20px;margin:20px 0}
section h2{margin-top:0}table{border-collapse:collapse;margin:8px 0;font-size:14px}
th{font-weight:400;text-align:left;vertical-align:top;padding:1px 16px 1px 0}td{padding:1px 0}
pre,td{font:13px/1.6 ui-monospace,"DejaVu Sans Mono",monospace}
pre{border-radius:6px;padding:10px 12px;margin:8px 0;overflow-x:auto}summary{cursor:pointer}
figure{margin:8px 0}figcaption,.small{font-size:13px}svg{display:block;width:100%}svg text{font-size:11px}
.line,.limit,.shadow{fill:none}.limit{stroke-dasharray:5 3}.shadow{stroke-width:1.5}
)";

struct Palette {
  std::string_view base, panel, line, text, muted, accent, danger, warning, success, half, brain, single;
};
constexpr Palette kLight{"#fff",    "#f3f4f6", "#d5d9df", "#1d2229", "#667080", "#2563d6",
                         "#cf2a34", "#a86500", "#12805c", "#d98200", "#009e73", "#0072b2"};
constexpr Palette kDark{"#16181c", "#1f2228", "#383d47", "#e2e5ea", "#949dab", "#6ca2ff",
                        "#ff6b72", "#f0b24a", "#4cc79a", "#f0a92b", "#2bbf94", "#56b4e9"};

std::string coloursOf(const Palette& c) {
  return fmt::format(R"(
body{{background:{0};color:{3}}}pre{{background:{1}}}section{{border-color:{2}}}a{{color:{5}}}
th,figcaption,.muted{{color:{4}}}.error{{color:{6}}}.warning{{color:{7}}}.passed{{color:{8}}}
section.of-error{{border-left-color:{6}}}section.of-warning{{border-left-color:{7}}}
svg text{{fill:{4}}}.grid{{stroke:{2};stroke-width:.6}}.line{{stroke:{4}}}.shadow{{stroke:{11}}}
.limit{{stroke:{4}}}.limit.bad{{stroke:{6}}}.odd{{stroke:{6};stroke-width:1.6;fill:none}}svg text.bad{{fill:{6}}}
.float16{{fill:{9}}}.bfloat16{{fill:{10}}}.float32,.float64{{fill:{11}}}.plain{{fill:{5}}}
)",
                     c.base, c.panel, c.line, c.text, c.muted, c.accent, c.danger, c.warning, c.success, c.half,
                     c.brain, c.single);
}

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  text.reserve(bytes.size() / 3 * 4 + 4);
  for (size_t start = 0; start < bytes.size(); start += 3) {
    const std::string_view group = bytes.substr(start, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; ++i) bits = bits << 8 | (i < group.size() ? static_cast<uint8_t>(group[i]) : 0);
    for (size_t i = 0; i < 4; ++i) text += i <= group.size() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    if (std::string_view("&<>\"'").find(letter) != std::string_view::npos) {
      safe += fmt::format("&#{};", static_cast<int>(letter));
    } else if (static_cast<uint8_t>(letter) < ' ' && letter != '\n' && letter != '\t') {
      safe += "&#xfffd;";
    } else {
      safe += letter;
    }
  }
  return safe;
}

std::string element(std::string_view tag, std::string_view text, std::string_view cssClass) {
  const std::string attribute = cssClass.empty() ? "" : fmt::format(" class='{}'", cssClass);
  return fmt::format("<{0}{1}>{2}</{0}>\n", tag, attribute, escaped(text));
}

std::string downloadLink(std::string_view fileName, std::string_view contents) {
  return fmt::format("<a download='{0}' href='data:application/octet-stream;base64,{1}'>{0}</a>", escaped(fileName),
                     base64(contents));
}

std::string wholePage(std::string_view title, std::string_view body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
{}<style>{}{}@media (prefers-color-scheme:dark){{{}}}
</style>
</head>
<body><main>
{}</main></body>
</html>
)",
                     element("title", title), kLayout, coloursOf(kLight), coloursOf(kDark), body);
}

}  // namespace hookscope::report
