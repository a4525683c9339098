#pragma once

#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/formats/arrays/csv_text.h"
#include "core/tensor/stored_tensor.h"

namespace hookscope {

/// With a decimal point or a decimal comma. `nan`, `inf`, `true` and `false` count.
bool isCsvNumber(std::string_view cell);
/// `NA`, `null`, `#DIV/0!` and the like.
bool isMissingValue(std::string_view cell);

/// An Error at a line, whose file the caller fills in.
class CsvError : public Error {
 public:
  CsvError(int lineNumber, const Error& cause) : Error(cause), line(lineNumber) {}
  int line;
};

/// Those columns of rows in which they all hold numbers. One decimal mark holds for the whole table.
StoredTensor parseCsvNumbers(const std::vector<CsvRow>& rows, const std::vector<size_t>& columns, char separator);

}  // namespace hookscope
