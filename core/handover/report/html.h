#pragma once

#include <string>
#include <string_view>

namespace hookscope::report {

/// Stays text in an element and in a quoted attribute.
std::string escaped(std::string_view text);
/// `<tag class='…'>` around the escaped text.
std::string element(std::string_view tag, std::string_view text, std::string_view cssClass = {});
/// A link that holds the file.
std::string downloadLink(std::string_view fileName, std::string_view contents);
/// A whole page with its styles, for light and dark. It may load nothing and run nothing.
std::string wholePage(std::string_view title, std::string_view body);

}  // namespace hookscope::report
