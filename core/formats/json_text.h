#pragma once

#include <exception>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

/// The one way in for JSON from a file.
namespace hookscope {

/// Refuses text that is too large, or nested so deep that walking or copying its tree could overflow the stack.
void checkJsonLimits(std::string_view text);
/// Within those limits. A syntax error names the line and the column.
nlohmann::json parseJsonText(std::string_view text);
/// What the JSON library says, without its code for the error.
std::string jsonFault(const std::exception& problem);

}  // namespace hookscope
