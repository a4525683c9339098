#include "core/hooks/expression.h"

#include <algorithm>
#include <set>

#include "core/hooks/expression/evaluator.h"
#include "core/hooks/expression/functions.h"
#include "core/hooks/expression/values.h"

namespace hookscope {

struct Expression::Syntax {
  std::vector<expression::Statement> statements;
};

namespace {

using expression::Term;

std::optional<Constant> literalKeyOf(const Term& access) {
  if (access.kind == Term::Kind::Attribute) {
    return expression::isTensorAttribute(access.text) ? std::nullopt : std::optional<Constant>(access.text);
  }
  const Constant& key = access.parts[1].value;
  if (std::holds_alternative<int64_t>(key) || std::holds_alternative<std::string>(key)) return key;
  return std::nullopt;
}

class UseFinder {
 public:
  explicit UseFinder(const std::vector<std::string>& provided) : provided_(provided) {}

  std::vector<NameUse> findIn(const std::vector<expression::Statement>& statements) {
    for (const expression::Statement& statement : statements) {
      visit(statement.value, false);
      for (const Term& target : statement.targets) visitTarget(target, !statement.update.empty());
    }
    return std::move(uses_);
  }

 private:
  bool isProvided(const std::string& name) const { return std::ranges::count(provided_, name) > 0; }

  void visitTarget(const Term& target, bool isReadToo) {
    if (target.kind == Term::Kind::Tuple || target.kind == Term::Kind::List) {
      for (const Term& part : target.parts) visitTarget(part, isReadToo);
    } else if (target.kind == Term::Kind::Name && !isReadToo && !isProvided(target.text)) {
      locals_.insert(target.text);
    } else {
      visit(target, true);
    }
  }

  void visit(const Term& term, bool isAssigned) {
    std::vector<Constant> path;
    const Term* root = &term;
    for (; root->kind == Term::Kind::Subscript || root->kind == Term::Kind::Attribute; root = &root->parts.front()) {
      if (root->kind == Term::Kind::Subscript) visit(root->parts[1], false);
      if (const auto key = literalKeyOf(*root)) {
        path.insert(path.begin(), *key);
      } else {
        path.clear();
      }
    }
    for (const Term& part : root->parts) visit(part, false);
    if (root->kind != Term::Kind::Name) return;
    const std::string& name = root->text;
    if (isProvided(name) || (!locals_.contains(name) && !expression::builtinNamed(name))) {
      uses_.push_back({name, std::move(path), isAssigned, root->span});
    }
  }

  const std::vector<std::string>& provided_;
  std::set<std::string> locals_;
  std::vector<NameUse> uses_;
};

}  // namespace

Expression Expression::parse(const std::string& text) {
  Term term = expression::parseTerm(text);
  const TextSpan span = term.span;
  auto syntax = std::make_shared<Syntax>();
  syntax->statements.push_back({.value = std::move(term), .span = span});
  return Expression(std::move(syntax));
}

Expression Expression::parseStatements(const std::string& text) {
  return Expression(std::make_shared<Syntax>(Syntax{expression::parseStatements(text)}));
}

std::vector<NameUse> Expression::uses(const std::vector<std::string>& provided) const {
  return UseFinder(provided).findIn(syntax_->statements);
}

Object Expression::run(Scope& scope) const { return expression::execute(syntax_->statements, scope); }

bool Expression::holds(Scope& scope) const {
  const Object value = run(scope);
  try {
    return expression::truthOf(value);
  } catch (Error& problem) {
    problem.over(syntax_->statements.back().span);
    throw;
  }
}

const std::vector<ExpressionFunction>& expressionFunctions() {
  static const std::vector<ExpressionFunction> kListed = [] {
    std::vector<ExpressionFunction> listed;
    for (const expression::Function& function : expression::allFunctions()) {
      listed.push_back({function.name, function.usage()});
    }
    return listed;
  }();
  return kListed;
}

}  // namespace hookscope
