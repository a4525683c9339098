#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hookscope {

using SiteId = int32_t;
constexpr SiteId kNoSite = -1;
constexpr SiteId kRootSite = 0;

enum class SiteKind : uint8_t { Module, Op, Value };
enum class ValueRole : uint8_t { Computed, Input, Parameter, Buffer, Constant };

/// One frame of the Python that made an op.
struct SourceLine {
  std::string file;
  int line = 0;
  std::string code;
};

/// Something that a hook can sit on.
struct Site {
  SiteKind kind = SiteKind::Module;
  /// A module's dotted path (`.` for the root), or an op's or value's name in the file. `NAME/INNER` in a composite op.
  std::string name;
  /// A module's unqualified class (empty if the file lacks it), or an op's type as the file spells it.
  std::string type;
  /// An op's type without namespace or overload, in lower case: what `type:` matches. Empty in a composite op.
  std::string plainType;
  /// The other names of a tied weight.
  std::vector<std::string> aliases;
  ValueRole role = ValueRole::Computed;
  /// False for a module that never runs itself, such as a ModuleList.
  bool isCalled = true;
  /// An op's call stack, innermost last.
  std::vector<SourceLine> source;

  /// Modules hold modules, ops and weights; the root also holds the inputs. An op holds the values
  /// that it computes, and the ops inside it if it is composite.
  SiteId parent = kNoSite;
  /// Inputs and weights first, the rest in running order.
  std::vector<SiteId> children;

  /// What `at` calls it: the module's name, `op:NAME` or `value:NAME`.
  std::string label() const;
};

/// Indexed by SiteId. A parent comes before its children.
using SiteTree = std::vector<Site>;

bool isWithin(const SiteTree& sites, SiteId site, SiteId ancestor);
/// The site itself if it is a module, else the module that holds it.
SiteId moduleOf(const SiteTree& sites, SiteId site);

}  // namespace hookscope
