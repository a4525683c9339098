// What must hold for any shapes, layouts and chains of ops. A failure names its seed.
#include <algorithm>

#include "core/ops/activations.h"
#include "core/ops/cumulative.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"
#include "core/ops/softmax.h"
#include "core/ops/unary.h"
#include "tests/core/ops/gradient_check.h"
#include "tests/support/chance.h"

namespace hookscope::ops {
namespace {

Shape anyShape(Chance& chance, int64_t leastRank, int64_t leastSize) {
  Shape shape(chance.between(leastRank, 4));
  for (int64_t& size : shape) size = chance.between(leastSize, 3);
  return shape;
}

Shape shapeThatBroadcastsTo(Shape shape, Chance& chance) {
  shape.erase(shape.begin(), shape.begin() + chance.between(0, std::ssize(shape)) / 2);
  for (int64_t& size : shape) size = chance.flip() ? 1 : size;
  return shape;
}

/// Row-major, transposed, with gaps, or repeated along some axes.
Tensor inAnyLayout(const Shape& shape, Chance& chance, DType dtype) {
  const auto filled = [&](const Shape& sizes) { return cast(sample(sizes, chance.below(1000)) * 20.0, dtype); };
  const int64_t layout = shape.empty() ? 0 : chance.between(0, 3);
  if (layout == 0) return filled(shape);
  if (layout == 1) return expand(filled(shapeThatBroadcastsTo(shape, chance)), shape);
  const auto axis = static_cast<int64_t>(chance.below(shape.size()));
  Shape stored = shape;
  if (layout == 2) {
    std::swap(stored[axis], stored.back());
    return transpose(filled(stored), axis, -1);
  }
  stored[axis] = 2 * shape[axis] + 1;
  return slice(filled(stored), axis, 1, stored[axis], 2);
}

/// Where an element of a tensor of shape `whole` comes from in one that was broadcast to it.
int64_t sourceOf(int64_t position, const Shape& whole, const Shape& part) {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= part.size(); ++back) {
    const int64_t size = whole[whole.size() - back];
    if (part[part.size() - back] != 1) source += position % size * stride;
    stride *= part[part.size() - back];
    position /= size;
  }
  return source;
}

TEST(Broadcasting, GivesWhatALoopOverTheElementsGives) {
  struct Binary {
    Tensor (*op)(const Tensor&, const Tensor&);
    double (*plain)(double, double);
  };
  const std::vector<Binary> binaries{{add, [](double a, double b) { return a + b; }},
                                     {sub, [](double a, double b) { return a - b; }},
                                     {mul, [](double a, double b) { return a * b; }},
                                     {maximum, [](double a, double b) { return std::max(a, b); }}};
  for (int seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    Chance chance(seed);
    Shape shape = anyShape(chance, 0, seed % 10 == 0 ? 0 : 1);
    // Longer than a SIMD register, with a rest.
    if (!shape.empty() && chance.flip()) shape[chance.below(shape.size())] = 19;
    const auto dtype = chance.among<DType>({DType::Float32, DType::Float64, DType::Int64});
    const Tensor a = inAnyLayout(shapeThatBroadcastsTo(shape, chance), chance, dtype);
    const Tensor b = inAnyLayout(shapeThatBroadcastsTo(shape, chance), chance, dtype);
    const Binary binary = chance.among(binaries);
    const Tensor result = binary.op(a, b);

    Shape whole(std::max(a.rank(), b.rank()), 1);
    for (const Shape& part : {a.shape(), b.shape()}) {
      std::transform(part.rbegin(), part.rend(), whole.rbegin(), whole.rbegin(),
                     [](int64_t size, int64_t soFar) { return size == 1 ? soFar : size; });
    }
    ASSERT_EQ(result.shape(), whole);
    for (int64_t i = 0; i < result.count(); ++i) {
      const double exact = binary.plain(a.at(sourceOf(i, whole, a.shape())), b.at(sourceOf(i, whole, b.shape())));
      ASSERT_EQ(result.at(i), dtype == DType::Float32 ? static_cast<float>(exact) : exact) << "element " << i;
    }
  }
}

TEST(Broadcasting, IsUndoneBySummingWhatEachElementBecame) {
  for (int seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    Chance chance(seed);
    const Shape whole = anyShape(chance, 0, seed % 10 == 0 ? 0 : 1);
    const Shape part = shapeThatBroadcastsTo(whole, chance);
    const Tensor x = inAnyLayout(whole, chance, DType::Float64);
    std::vector<double> sums(elementCount(part));
    for (int64_t i = 0; i < x.count(); ++i) sums[sourceOf(i, whole, part)] += x.at(i);
    const Tensor result = sumToShape(x, part);
    ASSERT_EQ(result.shape(), part);
    for (int64_t i = 0; i < result.count(); ++i) ASSERT_NEAR(result.at(i), sums[i], 1e-10);
  }
}

/// One op, which leaves at least one axis. `first` is the chain's input, so that it has several readers.
Tensor anyOp(const Tensor& x, const Tensor& first, Chance& chance) {
  const int64_t axis = chance.between(-x.rank(), x.rank() - 1);
  const int64_t otherAxis = chance.between(0, x.rank() - 1);
  const Tensor other = sample(shapeThatBroadcastsTo(x.shape(), chance), chance.below(1000)) + mean(first);
  const std::vector<std::function<Tensor()>> choices{
      [&] { return x * other; },
      [&] { return other - x; },
      [&] { return x / (other * other + 1.0); },
      [&] { return where(compare(sample(x.shape()), Comparison::Less, Tensor::number(0.0)), x, other); },
      [&] { return tanh(x); },
      [&] { return gelu(x); },
      [&] { return sin(x) * x; },
      [&] { return softmax(x, axis); },
      [&] { return logSoftmax(x, axis); },
      [&] { return cumSum(x, axis); },
      [&] { return x - mean(x, {axis}, true); },
      [&] { return unsqueeze(sum(x, {axis}), 0); },
      [&] { return logSumExp(x, {axis}, true); },
      [&] { return variance(x, {axis}, 0, true); },
      [&] { return transpose(x, axis, otherAxis); },
      [&] { return reshape(x, {x.size(-1), -1}); },
      [&] { return slice(x, axis, -1, INT64_MIN, -2); },
      [&] { return concat({x, expand(other, x.shape())}, axis); },
      [&] { return matmul(x, sample({x.size(-1), 2}) * mean(first)); },
  };
  return chance.among(choices)();
}

TEST(Gradients, OfAnyChainOfOpsMatchCentralDifferences) {
  for (int seed = 0; seed < 300; ++seed) {
    Chance chance(seed);
    const Tensor input = inAnyLayout(anyShape(chance, 1, 1), chance, DType::Float64);
    const auto chain = [&](const Tensors& inputs) {
      Chance same = chance;
      const Tensor first = inputs[0] / 20.0;
      Tensor x = first;
      for (int64_t left = same.between(2, 5); left > 0; --left) x = anyOp(x, first, same);
      return x;
    };
    ASSERT_TRUE(gradientsMatch(chain, {input})) << "seed " << seed;
  }
}

}  // namespace
}  // namespace hookscope::ops
