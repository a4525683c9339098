#pragma once

#include "core/session/toml_layout.h"

namespace hookscope::layout {

/// What stands before a table's keys where they are dotted, such as `precision.`: unquoted, and as it is written.
struct Prefix {
  std::string key;
  std::string text;
};

/// The same keys with the same values, in any order.
bool areAlike(const Statements& a, const Statements& b);
const Statement* findKey(const Statements& entries, std::string_view key);

/// Makes in `entries`, as a person wrote them, the changes that lead from `before` to `after`, which the writer made.
/// Comments above an entry that goes are left to the next one; those left after the last are returned.
std::string reviseEntries(Statements& entries, const Statements& before, const Statements& after,
                          const Prefix& prefix = {});

}  // namespace hookscope::layout
