#include "core/hooks/expression/evaluator.h"

#include <numeric>
#include <set>

#include "core/base/text.h"
#include "core/hooks/expression/functions.h"
#include "core/hooks/expression/operators.h"
#include "core/hooks/expression/subscript.h"
#include "core/hooks/expression/values.h"
#include "core/ops/layout.h"

namespace hookscope::expression {
namespace {

using Kind = Term::Kind;

constexpr int kDeepestValue = 64;
constexpr int64_t kMostItems = 100'000;

template <class Work>
auto blaming(TextSpan span, const Work& work) {
  try {
    return work();
  } catch (Error& problem) {
    problem.over(span);
    throw;
  }
}

/// Lines such as `a = [a, a]` would otherwise grow a value until it fills the stack or the memory.
int64_t checkedSize(const Object& value, int depth = 0) {
  int64_t size = 1;
  if (depth > kDeepestValue) fail("lists are nested more than {} deep", kDeepestValue);
  for (const Object& item : value.items) size += checkedSize(item, depth + 1);
  if (size > kMostItems) fail("a list holds more than {} items", kMostItems);
  return size;
}

Object tensorAttribute(const Tensor& x, const std::string& name) {
  if (name == "dtype") return Object::literal(x.dtype());
  if (name == "ndim") return Object::literal(int64_t{x.rank()});
  if (name == "T") {
    Ints axes(x.rank());
    std::iota(axes.rbegin(), axes.rend(), 0);
    return Object::of(rounded([&] { return ops::permute(x, axes); }));
  }
  if (name != "shape") {
    throw error("a tensor has no attribute \"{}\"", name).withHint(suggestion(name, {"shape", "dtype", "ndim", "T"}));
  }
  Object shape = Object::list();
  for (const int64_t size : x.shape()) shape.items.push_back(Object::literal(size));
  return shape;
}

class Evaluator {
 public:
  explicit Evaluator(Scope& scope) : scope_(scope) {}

  Object execute(const Statement& statement) {
    Object value = evaluate(statement.value);
    if (statement.targets.empty()) return value;
    blaming(statement.span, [&] {
      for (const Term& target : statement.targets) {
        assign(target, statement.update.empty() ? value : applyUpdate(statement.update, evaluate(target), value));
        if (target.kind == Kind::Name && isTuple(statement.value)) tuples_.insert(target.text);
      }
    });
    return {};
  }

 private:
  Object evaluate(const Term& term) {
    return blaming(term.span, [&] { return present(valueOf(term)); });
  }

  bool holds(const Term& term, const Object& value) {
    return blaming(term.span, [&] { return truthOf(value); });
  }

  Object valueOf(const Term& term) {
    const std::vector<Term>& parts = term.parts;
    switch (term.kind) {
      case Kind::Name:
        return lookUp(term.text);
      case Kind::List:
      case Kind::Tuple:
        return Object::list(evaluateAll(parts));
      case Kind::Unary:
        return applyUnary(term.text, evaluate(parts[0]));
      case Kind::Binary: {
        const Object left = evaluate(parts[0]);
        Object result = applyBinary(term.text, left, evaluate(parts[1]));
        checkedSize(result);
        return result;
      }
      case Kind::Logical: {
        Object left = evaluate(parts[0]);
        return holds(parts[0], left) == (term.text == "or") ? std::move(left) : evaluate(parts[1]);
      }
      case Kind::Comparison:
        return compare(term);
      case Kind::Conditional:
        return evaluate(parts[holds(parts[0], evaluate(parts[0])) ? 1 : 2]);
      case Kind::Subscript:
      case Kind::Attribute:
        return itemOrAttribute(term);
      case Kind::Call:
        return term.function->run({evaluateAll(parts), term.positionalCount});
      default:
        return Object::literal(term.value);
    }
  }

  std::vector<Object> evaluateAll(const std::vector<Term>& terms) {
    std::vector<Object> values;
    int64_t size = 0;
    for (const Term& term : terms) {
      values.push_back(evaluate(term));
      size += checkedSize(values.back());
      if (size > kMostItems) fail("a list holds more than {} items", kMostItems);
    }
    return values;
  }

  Object lookUp(const std::string& name) const {
    if (const auto found = scope_.find(name); found != scope_.end()) return found->second;
    if (const auto builtin = builtinNamed(name)) return Object::literal(*builtin);
    std::vector<std::string> names;
    for (const auto& entry : scope_) names.push_back(entry.first);
    throw error("there is no name \"{}\" here", name).withHint(suggestion(name, names));
  }

  Object compare(const Term& term) {
    Object left = evaluate(term.parts[0]);
    for (size_t i = 0;; ++i) {
      Object right = evaluate(term.parts[i + 1]);
      Object result = applyComparison(term.comparisons[i], left, right);
      if (i + 1 == term.comparisons.size() || !truthOf(result)) return result;
      left = std::move(right);
    }
  }

  Object itemOrAttribute(const Term& term) {
    const Object object = evaluate(term.parts[0]);
    if (term.kind == Kind::Attribute && object.isLeaf()) return tensorAttribute(object.leaf, term.text);
    if (term.kind == Kind::Attribute && object.keys.empty()) {
      throw error("{} has no attribute \"{}\"", describe(object), term.text)
          .withHint(object.items.empty() ? "" : "Pick one item, as with [0].");
    }
    return subscript(object, indexOf(term));
  }

  bool isTuple(const Term& term) const {
    return term.kind == Kind::Tuple || (term.kind == Kind::Name && tuples_.contains(term.text));
  }

  Index indexOf(const Term& access) {
    if (access.kind == Kind::Attribute) return {{.value = Object::literal(access.text)}};
    const Term& term = access.parts[1];
    Index index;
    if (term.kind == Kind::Tuple) {
      for (const Term& part : term.parts) index.push_back(indexItem(part));
    } else if (isTuple(term)) {
      for (const Object& item : evaluate(term).items) index.push_back({.value = present(item)});
    } else {
      index.push_back(indexItem(term));
    }
    return index;
  }

  IndexItem indexItem(const Term& term) {
    if (term.kind == Kind::Ellipsis) return {.kind = IndexItem::Kind::Ellipsis};
    if (term.kind != Kind::Slice) return {.value = evaluate(term)};
    const auto bound = [&](const Term& part) -> std::optional<int64_t> {
      const Object value = evaluate(part);
      if (value.isNone()) return std::nullopt;
      return blaming(part.span, [&] { return toInteger(value, "a slice's bound"); });
    };
    return {IndexItem::Kind::Slice, {}, bound(term.parts[0]), bound(term.parts[1]), bound(term.parts[2]).value_or(1)};
  }

  void assign(const Term& target, Object value) {
    if (target.kind == Kind::Name) {
      checkedSize(value);
      scope_[target.text] = std::move(value);
      tuples_.erase(target.text);
    } else if (target.kind == Kind::Tuple || target.kind == Kind::List) {
      unpack(target, value);
    } else {
      Object holder = evaluate(target.parts[0]);
      blaming(target.span, [&] {
        if (target.kind == Kind::Attribute && holder.keys.empty()) fail("\"{}\" cannot be assigned", target.text);
        assign(target.parts[0], withItem(std::move(holder), indexOf(target), std::move(value)));
      });
    }
  }

  void unpack(const Term& target, const Object& value) {
    if (value.isLeaf() || value.isConstant() || value.items.size() != target.parts.size()) {
      fail("{} cannot be unpacked into {} names", describe(value), target.parts.size());
    }
    for (size_t i = 0; i < target.parts.size(); ++i) assign(target.parts[i], present(value.items[i]));
  }

  Scope& scope_;
  /// The names that hold a tuple, which indexes several axes where a list picks along one.
  std::set<std::string> tuples_;
};

}  // namespace

Object execute(const std::vector<Statement>& statements, Scope& scope) {
  Evaluator evaluator(scope);
  Object last;
  for (const Statement& statement : statements) last = evaluator.execute(statement);
  return last;
}

bool isTensorAttribute(std::string_view name) {
  return name == "shape" || name == "dtype" || name == "ndim" || name == "T";
}

}  // namespace hookscope::expression
