#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/analysis/finding.h"

/// What the window and the report both say of a diagnosis. All of it is plain text.
namespace hookscope {

/// The index of the element at this row-major position.
Ints indexAt(const Shape& shape, int64_t position);

/// `Overflow`, `Precision loss`
std::string kindTitle(const Finding& finding);
/// An op's or a module's name; `the model` for the root.
std::string siteTitle(const SiteTree& sites, SiteId site);
/// `Overflow at pow_1`
std::string findingTitle(const SiteTree& sites, const Finding& finding);
/// Rows of name and text: the op, its module, the source line, the offending elements.
std::vector<std::pair<std::string, std::string>> findingFacts(const SiteTree& sites, const Finding& finding);
/// Its fix, then the others that would do as well.
std::vector<const Fix*> fixesOf(const Finding& finding);
/// Whether the fix was run, as a sentence.
std::string fixStanding(const Fix& fix);

/// `2 errors and 1 warning`, `No fault found`
std::string diagnosisTitle(const Diagnosis& diagnosis);
/// What was checked and how it came out, a sentence each.
std::vector<std::string> checksMade(const Session& session, const Diagnosis& diagnosis);

}  // namespace hookscope
