#include "core/ops/grid_sample.h"

#include "core/ops/create.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"
#include "core/ops/unary.h"
#include "core/ops/window.h"
#include "core/ops/working_type.h"

namespace hookscope::ops {
namespace {

/// For every point, one of the elements around it. Positions are still floats.
struct Neighbour {
  Tensor position;
  Tensor weight;
};

Tensor isAbove(const Tensor& x, double bound) { return compare(x, Comparison::Greater, Tensor::number(bound)); }
Tensor isBelow(const Tensor& x, double bound) { return compare(x, Comparison::Less, Tensor::number(bound)); }

/// Reflects and clips a position. At the border itself its gradient is 0, as in PyTorch.
Tensor broughtInside(Tensor at, int64_t size, Outside outside, bool alignCorners) {
  if (outside == Outside::Zeros) return at;
  const double low = alignCorners ? 0 : -0.5;
  const double span = alignCorners ? size - 1 : size;
  if (outside == Outside::Reflection && span > 0) {
    const Tensor phase = remainder(abs(at - low), Tensor::number(2 * span));
    at = where(isAbove(phase, span), 2 * span - phase, phase) + low;
  }
  at = where(isAbove(at, 0), at, Tensor::number(0));
  return where(isBelow(at, size - 1), at, Tensor::number(size - 1));
}

std::vector<Neighbour> neighboursAlong(const Tensor& coordinate, int64_t size, Interpolation interpolation,
                                       Outside outside, bool alignCorners) {
  Tensor at = alignCorners ? (coordinate + 1) * ((size - 1) / 2.0) : (coordinate + 1) * (size / 2.0) - 0.5;
  if (interpolation != Interpolation::Cubic) at = broughtInside(at, size, outside, alignCorners);
  if (interpolation == Interpolation::Nearest) {
    // Through `where`, the grid gets a gradient of zeros and not none.
    return {{round(at.detached()), where(Tensor::boolean(true), Tensor::number(1), at)}};
  }
  const Tensor below = floor(at.detached());
  const Tensor past = at - below;
  if (interpolation == Interpolation::Linear) return {{below, 1 - past}, {below + 1, past}};

  constexpr double kA = -0.75;
  const auto near = [](const Tensor& d) { return (d * (kA + 2) - (kA + 3)) * d * d + 1; };
  const auto far = [](const Tensor& d) { return ((d * kA - 5 * kA) * d + 8 * kA) * d - 4 * kA; };
  const auto tap = [&](int offset) { return broughtInside(below + offset, size, outside, alignCorners); };
  return {{tap(-1), far(past + 1)}, {tap(0), near(past)}, {tap(1), near(1 - past)}, {tap(2), far(2 - past)}};
}

/// A neighbour over several axes.
struct Corner {
  Tensor index;
  Tensor isInside;
  Tensor weight;
};

std::vector<Corner> extended(const std::vector<Corner>& corners, const std::vector<Neighbour>& along, int64_t size) {
  std::vector<Corner> result;
  for (const Neighbour& neighbour : along) {
    const Tensor isInside = bitwiseAnd(isAbove(neighbour.position, -0.5), isBelow(neighbour.position, size - 0.5));
    const Tensor index = cast(where(isInside, neighbour.position, Tensor::number(0)), DType::Int64);
    for (const Corner& corner : corners) {
      result.push_back({corner.index * Tensor::integer(size) + index, bitwiseAnd(corner.isInside, isInside),
                        corner.weight * neighbour.weight});
    }
  }
  return result;
}

}  // namespace

Tensor gridSample(const Tensor& x, const Tensor& grid, Interpolation interpolation, Outside outside,
                  bool alignCorners) {
  requireFloat(x, "grid sampling");
  requireFloat(grid, "grid sampling");
  const int axes = x.rank() - 2;
  if (axes < 1 || axes > 3 || grid.rank() != x.rank() || grid.size(0) != x.size(0) || grid.size(-1) != axes) {
    fail("a grid of shape {} does not fit images of shape {}", toString(grid.shape()), toString(x.shape()));
  }
  const Shape places(grid.shape().begin() + 1, grid.shape().end() - 1);
  const Tensor points = reshape(asWorking(grid, x.dtype()), {x.size(0), 1, elementCount(places), axes});
  std::vector<Corner> corners{{Tensor::integer(0), Tensor::boolean(true), Tensor::number(1)}};
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t size = x.size(axis + 2);
    const Tensor coordinate = select(points, -1, axes - 1 - axis);
    corners = extended(corners, neighboursAlong(coordinate, size, interpolation, outside, alignCorners), size);
  }

  const Tensor images = reshape(asWorking(x), {x.size(0), x.size(1), elementCount(lastSizes(x.shape(), axes))});
  Tensor total;
  for (const Corner& corner : corners) {
    const Tensor values = gather(images, 2, expand(corner.index, {-1, x.size(1), -1}));
    const Tensor share = where(corner.isInside, values, Tensor::number(0)) * corner.weight;
    total = total.defined() ? total + share : share;
  }
  return castUnrounded(reshape(total, withLastSizes(x.shape(), places)), x.dtype());
}

Tensor affineGrid(const Tensor& transforms, const Shape& shape, bool alignCorners) {
  requireFloat(transforms, "an affine grid");
  const int axes = static_cast<int>(shape.size()) - 2;
  if (axes < 1 || transforms.shape() != Shape{shape[0], axes, axes + 1}) {
    fail("transforms of shape {} do not fit images of shape {}", toString(transforms.shape()), toString(shape));
  }
  const DType working = workingType(transforms.dtype());
  Shape sizes = lastSizes(shape, axes);
  Tensors coordinates;
  for (int axis = axes; axis-- > 0;) {
    Shape column(axes, 1);
    const int64_t size = column[axis] = sizes[axis];
    const double halfSpan = (alignCorners && size > 1 ? size - 1 : size) / 2.0;
    coordinates.push_back(expand((cast(positions(column), working) - (size - 1) / 2.0) / halfSpan, sizes));
  }
  coordinates.push_back(full(sizes, 1, working));
  const Tensor points = reshape(stack(coordinates, -1), {elementCount(sizes), axes + 1});
  sizes.insert(sizes.begin(), shape[0]);
  sizes.push_back(axes);
  return castUnrounded(reshape(matmul(points, transpose(transforms, 1, 2)), sizes), transforms.dtype());
}

}  // namespace hookscope::ops
