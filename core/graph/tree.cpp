#include "core/graph/tree.h"

#include <fmt/format.h>

namespace hookscope {

std::string toString(const Constant& constant) {
  if (const auto* flag = std::get_if<bool>(&constant)) return *flag ? "True" : "False";
  if (const auto* integer = std::get_if<int64_t>(&constant)) return std::to_string(*integer);
  if (const auto* number = std::get_if<double>(&constant)) {
    const std::string text = fmt::format("{}", *number);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  if (const auto* text = std::get_if<std::string>(&constant)) return "'" + *text + "'";
  if (const auto* dtype = std::get_if<DType>(&constant)) return std::string(nameOf(*dtype));
  return "None";
}

}  // namespace hookscope
