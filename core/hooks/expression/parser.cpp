#include <algorithm>

#include "core/base/text.h"
#include "core/hooks/expression/call_binding.h"
#include "core/hooks/expression/lexer.h"
#include "core/hooks/expression/syntax.h"

namespace hookscope::expression {
namespace {

using Kind = Term::Kind;

constexpr int kDeepestTerm = 200;
constexpr int kDeepestNesting = 64;

bool isLibrary(std::string_view word) { return isAmong(word, {"torch", "np", "numpy", "paddle", "math", "F"}); }

bool isKeyword(std::string_view word) {
  return isAmong(word, {"and", "or",     "not",    "if",   "else",   "elif", "in",    "is",   "for",    "while",
                        "def", "lambda", "import", "from", "return", "del",  "class", "with", "assert", "raise"});
}

/// How tightly an operator between `|` and `*` binds, from 1; 0 for any other token.
int precedenceOf(const Token& token) {
  if (token.kind != Token::Kind::Symbol) return 0;
  if (isAmong(token.text, {"*", "/", "//", "%", "@"})) return 5;
  if (isAmong(token.text, {"+", "-"})) return 4;
  if (token.text == "&") return 3;
  if (token.text == "^") return 2;
  return token.text == "|" ? 1 : 0;
}

std::string hintFor(const Token& token) {
  if (token.text == "=") return "Compare with \"==\". Only an edit assigns, at the start of a statement.";
  if (token.text == "return") return "Assign instead, as in \"output = output * 2\".";
  if (token.text == "if") return R"(Put the condition in the hook's "when", or write "a if condition else b".)";
  if (token.text == "{") return "There are no dict or set literals. Assign to one key: kwargs['name'] = value.";
  if (isKeyword(token.text) && !isAmong(token.text, {"and", "or", "not", "else", "in", "is"})) {
    return "Expressions are a small subset of Python, without loops, definitions or imports.";
  }
  return {};
}

Error tooDeep(TextSpan span) {
  return error("the expression is nested too deeply").over(span).withHint("Give its parts names of their own.");
}

void checkTarget(const Term& target) {
  if (target.kind == Kind::Tuple || target.kind == Kind::List) {
    for (const Term& part : target.parts) checkTarget(part);
    return;
  }
  const Term* root = &target;
  while (root->kind == Kind::Subscript || root->kind == Kind::Attribute) root = &root->parts.front();
  if (root->kind != Kind::Name)
    throw error("only a name, or an item or slice of one, can be assigned").over(target.span);
}

template <class... Terms>
std::vector<Term> listOf(Terms... terms) {
  std::vector<Term> parts;
  (parts.push_back(std::move(terms)), ...);
  return parts;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(tokenize(text)) {}

  Term wholeTerm() {
    skipBreaks();
    Term term = sequence();
    const bool hasBreak = skipBreaks();
    if (peek().kind == Token::Kind::End) return term;
    if (!hasBreak) throw unexpected();
    throw error("only one expression can stand here").over(peek().span).withHint("Put brackets around a long one.");
  }

  std::vector<Statement> statements() {
    std::vector<Statement> result;
    for (skipBreaks(); peek().kind != Token::Kind::End;) {
      result.push_back(statement());
      if (!skipBreaks() && peek().kind != Token::Kind::End) throw unexpected();
    }
    return result;
  }

 private:
  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  bool sees(std::string_view text, size_t ahead = 0) const { return peek(ahead).text == text; }
  bool take(std::string_view text) {
    if (!sees(text)) return false;
    ++at_;
    return true;
  }
  void expect(std::string_view text) {
    if (!take(text)) throw unexpected(fmt::format("\"{}\"", text));
  }
  bool skipBreaks() {
    const size_t before = at_;
    while (peek().kind == Token::Kind::Break) ++at_;
    return at_ > before;
  }
  bool seesEnd() const { return peek().kind == Token::Kind::Break || peek().kind == Token::Kind::End; }

  Error unexpected(const std::string& wanted = {}) const {
    const Token& token = peek();
    if (seesEnd() && !wanted.empty()) return error("{} is missing at the end", wanted).over(token.span);
    Error problem = wanted.empty() ? error("\"{}\" is not expected here", token.text)
                                   : error("{} is expected here, not \"{}\"", wanted, token.text);
    return problem.over(token.span).withHint(hintFor(token));
  }

  int here() const { return peek().span.offset; }
  TextSpan spanFrom(int start) const {
    const TextSpan last = tokens_[at_ - 1].span;
    return {start, last.offset + last.length - start};
  }

  Term make(Kind kind, int start, std::string text = {}, std::vector<Term> parts = {}) const {
    Term term{.kind = kind, .span = spanFrom(start), .text = std::move(text), .parts = std::move(parts)};
    for (const Term& part : term.parts) term.depth = std::max(term.depth, part.depth + 1);
    if (term.depth > kDeepestTerm) throw tooDeep(term.span);
    return term;
  }

  /// Every cycle of the grammar passes through here, which bounds the parser's own stack.
  Term nested(Term (Parser::*rule)()) {
    if (++nesting_ > kDeepestNesting) throw tooDeep(peek().span);
    Term term = (this->*rule)();
    --nesting_;
    return term;
  }

  Statement statement() {
    const int start = here();
    Statement result{.value = sequence()};
    if (isAmong(peek().text, {"+=", "-=", "*=", "/=", "//=", "%=", "**=", "&=", "|=", "^=", "@="})) {
      result.update = peek().text.substr(0, peek().text.size() - 1);
      ++at_;
      result.targets.push_back(std::exchange(result.value, sequence()));
    }
    while (result.update.empty() && take("=")) result.targets.push_back(std::exchange(result.value, sequence()));
    for (const Term& target : result.targets) checkTarget(target);
    result.span = spanFrom(start);
    return result;
  }

  /// One item, or a tuple of several with commas.
  Term commaSeparated(Term (Parser::*item)()) {
    const int start = here();
    std::vector<Term> parts = listOf(nested(item));
    if (!sees(",")) return std::move(parts.front());
    while (take(",") && !seesEnd() && !isAmong(peek().text, {")", "]", "="})) parts.push_back(nested(item));
    return make(Kind::Tuple, start, {}, std::move(parts));
  }
  Term sequence() { return commaSeparated(&Parser::conditional); }

  Term conditional() {
    const int start = here();
    Term then = disjunction();
    if (!take("if")) return then;
    Term condition = disjunction();
    expect("else");
    return make(Kind::Conditional, start, {},
                listOf(std::move(condition), std::move(then), nested(&Parser::conditional)));
  }

  Term logical(const std::string& word, Term (Parser::*operand)()) {
    const int start = here();
    Term left = (this->*operand)();
    while (take(word)) left = make(Kind::Logical, start, word, listOf(std::move(left), (this->*operand)()));
    return left;
  }
  Term disjunction() { return logical("or", &Parser::conjunction); }
  Term conjunction() { return logical("and", &Parser::negation); }

  Term negation() {
    const int start = here();
    return take("not") ? make(Kind::Unary, start, "not", listOf(nested(&Parser::negation))) : comparison();
  }

  std::string takeComparison() {
    if (take("is")) return take("not") ? "is not" : "is";
    if (sees("not") && sees("in", 1)) {
      at_ += 2;
      return "not in";
    }
    return isAmong(peek().text, {"==", "!=", "<", "<=", ">", ">=", "in"}) ? tokens_[at_++].text : "";
  }

  Term comparison() {
    const int start = here();
    std::vector<Term> parts = listOf(binary(1));
    std::vector<std::string> comparisons;
    for (std::string symbol = takeComparison(); !symbol.empty(); symbol = takeComparison()) {
      comparisons.push_back(symbol);
      parts.push_back(binary(1));
    }
    if (comparisons.empty()) return std::move(parts.front());
    Term term = make(Kind::Comparison, start, {}, std::move(parts));
    term.comparisons = std::move(comparisons);
    return term;
  }

  Term binary(int least) {
    const int start = here();
    Term left = unary();
    for (int precedence = precedenceOf(peek()); precedence >= least; precedence = precedenceOf(peek())) {
      const std::string& symbol = tokens_[at_++].text;
      left = make(Kind::Binary, start, symbol, listOf(std::move(left), binary(precedence + 1)));
    }
    return left;
  }

  Term unary() {
    const int start = here();
    if (!isAmong(peek().text, {"-", "+", "~"})) {
      Term base = postfix();
      if (!take("**")) return base;
      return make(Kind::Binary, start, "**", listOf(std::move(base), nested(&Parser::unary)));
    }
    const std::string& symbol = tokens_[at_++].text;
    Term operand = nested(&Parser::unary);
    // A negative index has to be a literal, for Expression::uses.
    if (const auto* integer = std::get_if<int64_t>(&operand.value); integer != nullptr && symbol == "-") {
      return {.span = spanFrom(start), .value = -*integer};
    }
    return make(Kind::Unary, start, symbol, listOf(std::move(operand)));
  }

  Term postfix() {
    const int start = here();
    Term term = atom();
    while (true) {
      if (take("[")) {
        Term index = commaSeparated(&Parser::indexItem);
        expect("]");
        term = make(Kind::Subscript, start, {}, listOf(std::move(term), std::move(index)));
      } else if (take(".")) {
        const Token& name = word();
        term = sees("(") ? call(start, name, listOf(std::move(term)))
                         : make(Kind::Attribute, start, name.text, listOf(std::move(term)));
      } else {
        return term;
      }
    }
  }

  Term indexItem() {
    const int start = here();
    if (take("...")) return make(Kind::Ellipsis, start);
    const auto bound = [&] { return isAmong(peek().text, {":", ",", "]"}) ? Term{} : conditional(); };
    Term first = sees(":") ? Term{} : conditional();
    if (!take(":")) return first;
    Term stop = bound();
    Term step = take(":") ? bound() : Term{};
    return make(Kind::Slice, start, {}, listOf(std::move(first), std::move(stop), std::move(step)));
  }

  const Token& word() {
    if (peek().kind != Token::Kind::Word || isKeyword(peek().text)) throw unexpected("a name");
    return tokens_[at_++];
  }

  Term atom() {
    const int start = here();
    if (peek().kind == Token::Kind::Literal) {
      const Token& token = tokens_[at_++];
      return {.span = token.span, .value = token.value};
    }
    if (take("None")) return {.span = spanFrom(start)};
    if (take("True") || take("False")) return {.span = spanFrom(start), .value = tokens_[at_ - 1].text == "True"};
    if (take("(")) {
      if (take(")")) return make(Kind::Tuple, start);
      Term inner = sequence();
      expect(")");
      return inner;
    }
    if (take("[")) {
      std::vector<Term> parts;
      while (!take("]")) {
        parts.push_back(nested(&Parser::conditional));
        if (!sees("]")) expect(",");
      }
      return make(Kind::List, start, {}, std::move(parts));
    }
    if (peek().kind != Token::Kind::Word || isKeyword(peek().text)) throw unexpected("a value");
    return named();
  }

  Term named() {
    const int start = here();
    std::string library;
    if (isLibrary(peek().text) && sees(".", 1)) {
      library = peek().text;
      at_ += 2;
      while (isAmong(peek().text, {"nn", "functional", "linalg"}) && sees(".", 1)) at_ += 2;
    }
    const Token& name = word();
    if (!sees("(")) return make(Kind::Name, start, name.text);
    if (name.text == "std" && (library == "torch" || library == "paddle")) {
      throw error("{}.std divides by n - 1, but std here divides by n, as NumPy's does", library)
          .over(spanFrom(start))
          .withHint("Write std(x, ddof=1) for the first, or std(x) for the second.");
    }
    return call(start, name, {});
  }

  Term call(int start, const Token& name, std::vector<Term> arguments) {
    CallBinding binding(name.text, name.span);
    for (Term& receiver : arguments) binding.addPositional(std::move(receiver));
    bool saysDim = false;
    for (expect("("); !take(")");) {
      if (peek().kind == Token::Kind::Word && sees("=", 1)) {
        const Token& keyword = peek();
        at_ += 2;
        saysDim = saysDim || keyword.text == "dim";
        binding.addKeyword(keyword.text, keyword.span, nested(&Parser::conditional));
      } else {
        binding.addPositional(nested(&Parser::conditional));
      }
      if (!sees(")") && !take(",")) throw unexpected("\",\" or \")\"");
    }
    if (saysDim && isAmong(name.text, {"max", "min"}) && sees("[")) {
      throw error("{} gives only the values here, not PyTorch's pair of values and indices", name.text)
          .over(spanFrom(start))
          .withHint("Leave out the [0], or write axis= to index the values.");
    }
    Term term = make(Kind::Call, start, name.text, binding.finish(spanFrom(start)));
    term.function = &binding.function();
    term.positionalCount = binding.positionalCount();
    return term;
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  int nesting_ = 0;
};

}  // namespace

Term parseTerm(std::string_view text) { return Parser(text).wholeTerm(); }

std::vector<Statement> parseStatements(std::string_view text) { return Parser(text).statements(); }

}  // namespace hookscope::expression
