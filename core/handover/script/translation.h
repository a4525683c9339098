#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/handover/script/python_text.h"
#include "core/hooks/expression/syntax.h"

namespace hookscope::script {

/// Turns one hook's expressions into Python of the same meaning, from their syntax trees. It uses Python's own
/// operators and subscripts where they are sure to agree, and the helpers of python/script_expressions.py elsewhere.
/// What has no translation is an Error.
class Translator {
 public:
  /// `parameters` are the names that the hook's function takes. With `meetsDicts`, a position may index a dict.
  Translator(Framework framework, const std::vector<std::string>& parameters, bool meetsDicts);

  std::string condition(const std::string& text);
  /// One for each line.
  std::vector<std::string> statements(const std::string& text);

 private:
  using Term = expression::Term;

  /// What is known of a value before it is computed. `Plain` is no tensor and no list; `List` may be one.
  enum class Sort : uint8_t { Any, Plain, List };
  struct Code {
    std::string text;
    int precedence = kAtom;
    Sort sort = Sort::Any;

    /// In brackets if it binds less tightly than this.
    std::string within(int least) const { return precedence < least ? "(" + text + ")" : text; }
  };
  static constexpr int kAtom = 20;

  Code translate(const Term& term);
  Code name(const std::string& text) const;
  Code sequence(const Term& term);
  Code unary(const Term& term);
  Code binary(const std::string& symbol, const Code& left, const Code& right) const;
  Code comparison(const Term& term);
  Code access(const Term& term);
  Code call(const Term& term);
  Code asDType(const Term& term);
  /// As it stands between square brackets, and as a value.
  std::string index(const Term& term);
  std::string indexValue(const Term& access);
  void assign(const Term& target, const Code& value, std::vector<std::string>& lines);
  std::string newLocal(const std::string& wanted);

  Framework framework_;
  bool meetsDicts_;
  std::map<std::string, Code> names_;
  std::set<std::string> taken_;
};

}  // namespace hookscope::script
