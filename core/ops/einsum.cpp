#include "core/ops/einsum.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <numeric>
#include <set>

#include "core/base/text.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"
#include "core/ops/reduce.h"
#include "core/ops/working_type.h"

namespace hookscope::ops {
namespace {

/// A letter is its character code. The axes of `...` count back from -1, so that they align as in broadcasting.
using Labels = Ints;

struct Term {
  Tensor tensor;
  Labels labels;

  int64_t axisOf(int64_t label) const { return std::ranges::find(labels, label) - labels.begin(); }
  bool has(int64_t label) const { return axisOf(label) < labels.size(); }
  int64_t sizeOf(int64_t label) const { return tensor.size(axisOf(label)); }
};

Labels joined(std::initializer_list<Labels> groups) {
  Labels all;
  for (const Labels& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

Tensor inOrder(const Term& term, const Labels& order) {
  Ints axes;
  for (const int64_t label : order) axes.push_back(term.axisOf(label));
  return permute(term.tensor, axes);
}

/// Takes the diagonal wherever a label repeats.
Term withoutRepeats(Term term) {
  for (size_t second = 0; second < term.labels.size(); ++second) {
    const int64_t first = term.axisOf(term.labels[second]);
    if (first == second) continue;
    const int64_t size = term.tensor.size(first);
    if (term.tensor.size(second) != size) {
      fail("a repeated subscript needs equal sizes, but the shape is {}", toString(term.tensor.shape()));
    }
    Ints axes;
    Shape shape;
    Labels labels;
    for (size_t axis = 0; axis < term.labels.size(); ++axis) {
      if (axis == first || axis == second) continue;
      axes.push_back(axis);
      shape.push_back(term.tensor.size(axis));
      labels.push_back(term.labels[axis]);
    }
    axes.insert(axes.end(), {first, static_cast<int64_t>(second)});
    shape.push_back(size * size);
    labels.push_back(term.labels[first]);
    return withoutRepeats({slice(reshape(permute(term.tensor, axes), shape), -1, 0, size * size, size + 1), labels});
  }
  return term;
}

Term summedUnless(const Term& term, const std::function<bool(int64_t)>& isKept) {
  Ints axes;
  Labels labels;
  for (const int64_t label : term.labels) {
    if (isKept(label)) {
      labels.push_back(label);
    } else {
      axes.push_back(term.axisOf(label));
    }
  }
  return {axes.empty() ? term.tensor : sum(term.tensor, axes), labels};
}

/// One batched matrix product, which sums over the labels that are not needed `later`.
Term contract(Term a, Term b, const std::set<int64_t>& later) {
  const auto broadcasts = [](const Term& term, const Term& other, int64_t label) {
    return other.has(label) && term.sizeOf(label) == 1 && other.sizeOf(label) != 1;
  };
  a = summedUnless(a, [&](int64_t label) { return !broadcasts(a, b, label); });
  b = summedUnless(b, [&](int64_t label) { return !broadcasts(b, a, label); });
  a = summedUnless(a, [&](int64_t label) { return later.contains(label) || b.has(label); });
  b = summedUnless(b, [&](int64_t label) { return later.contains(label) || a.has(label); });

  Labels batch, rows, depth, columns;
  for (const int64_t label : a.labels) {
    if (b.has(label) && a.sizeOf(label) != b.sizeOf(label)) {
      fail("shapes {} and {} do not fit: an axis has size {} in one and {} in the other", toString(a.tensor.shape()),
           toString(b.tensor.shape()), a.sizeOf(label), b.sizeOf(label));
    }
    (!b.has(label) ? rows : later.contains(label) ? batch : depth).push_back(label);
  }
  std::ranges::copy_if(b.labels, std::back_inserter(columns), [&](int64_t label) { return !a.has(label); });

  const auto sizesOf = [&](const Labels& labels) {
    Shape shape;
    for (const int64_t label : labels) shape.push_back((a.has(label) ? a : b).sizeOf(label));
    return shape;
  };
  const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
    return reshape(inOrder(term, joined({batch, down, across})),
                   joined({sizesOf(batch), {elementCount(sizesOf(down)), elementCount(sizesOf(across))}}));
  };
  const Labels labels = joined({batch, rows, columns});
  const Tensor left = matrices(a, rows, depth);
  const Tensor right = matrices(b, depth, columns);
  return {reshape(depth.empty() ? left * right : matmul(left, right), sizesOf(labels)), labels};
}

Tensor contractAll(const std::vector<Term>& terms, const Labels& output) {
  DType dtype = terms[0].tensor.dtype();
  Term result = withoutRepeats(terms[0]);
  for (size_t i = 1; i < terms.size(); ++i) {
    std::set<int64_t> later(output.begin(), output.end());
    for (size_t j = i + 1; j < terms.size(); ++j) later.insert(terms[j].labels.begin(), terms[j].labels.end());
    result = contract(result, withoutRepeats(terms[i]), later);
    dtype = promoteTypes(dtype, terms[i].tensor.dtype());
  }
  result = summedUnless(result, [&](int64_t label) { return std::ranges::count(output, label) > 0; });
  return castUnrounded(inOrder(result, output), dtype);
}

int64_t letterCount(std::string_view subscripts) {
  return std::ranges::count_if(subscripts, [](unsigned char letter) { return std::isalpha(letter) != 0; });
}

Labels parseLabels(std::string_view subscripts, int64_t ellipsisAxes) {
  Labels labels;
  bool hadEllipsis = false;
  for (size_t i = 0; i < subscripts.size(); ++i) {
    if (subscripts.substr(i, 3) == "..." && !std::exchange(hadEllipsis, true)) {
      for (int64_t label = -ellipsisAxes; label < 0; ++label) labels.push_back(label);
      i += 2;
    } else if (letterCount(subscripts.substr(i, 1)) == 1) {
      labels.push_back(subscripts[i]);
    } else if (subscripts[i] != ' ') {
      fail("the subscripts \"{}\" may hold only letters and one \"...\"", subscripts);
    }
  }
  return labels;
}

}  // namespace

Tensor einsum(std::string_view equation, const Tensors& operands) {
  const size_t arrow = equation.find("->");
  const std::vector<std::string_view> inputs = hookscope::split(equation.substr(0, arrow), ',');
  if (operands.empty() || inputs.size() != operands.size()) {
    fail("the equation \"{}\" is for {} tensors, not {}", equation, inputs.size(), operands.size());
  }
  std::vector<Term> terms;
  std::map<int64_t, int> uses;
  for (size_t i = 0; i < inputs.size(); ++i) {
    terms.push_back({operands[i], parseLabels(inputs[i], operands[i].rank() - letterCount(inputs[i]))});
    if (terms[i].labels.size() != operands[i].rank()) {
      fail("the subscripts \"{}\" do not fit shape {}", inputs[i], toString(operands[i].shape()));
    }
    for (const int64_t label : terms[i].labels) ++uses[label];
  }

  Labels output;
  if (arrow == std::string_view::npos) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) output.push_back(label);
    }
  } else {
    output = parseLabels(equation.substr(arrow + 2), uses.empty() ? 0 : -uses.begin()->first);
  }
  for (const int64_t label : output) {
    if (!uses.contains(label) || std::ranges::count(output, label) > 1) {
      fail("in \"{}\", the output's subscript {} repeats or is in no input", equation, static_cast<char>(label));
    }
  }
  return contractAll(terms, output);
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Ints& axesOfA, const Ints& axesOfB) {
  const auto badAxes = [&] {
    return error("axes {} of shape {} do not pair with axes {} of shape {}", toString(axesOfA), toString(a.shape()),
                 toString(axesOfB), toString(b.shape()));
  };
  if (axesOfA.size() != axesOfB.size() || axesOfA.size() > std::min(a.rank(), b.rank())) throw badAxes();
  Term left{a, Labels(a.rank())};
  Term right{b, Labels(b.rank())};
  std::iota(left.labels.begin(), left.labels.end(), 0);
  std::iota(right.labels.begin(), right.labels.end(), a.rank());
  Labels output = joined({left.labels, right.labels});
  for (size_t i = 0; i < axesOfA.size(); ++i) {
    const int64_t label = normalizeAxis(axesOfA[i], a.rank());
    const int64_t replaced = std::exchange(right.labels[normalizeAxis(axesOfB[i], b.rank())], label);
    if (std::erase(output, label) + std::erase(output, replaced) != 2) throw badAxes();
  }
  return contractAll({left, right}, output);
}

}  // namespace hookscope::ops
