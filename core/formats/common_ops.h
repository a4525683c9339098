#pragma once

#include <optional>
#include <string_view>

#include "core/graph/op.h"
#include "core/ops/elementwise.h"

/// What the op tables of several formats share.
namespace hookscope {

using ops::Comparison;
using ops::operator+, ops::operator-, ops::operator*, ops::operator/;

using UnaryFunction = Tensor (*)(const Tensor&);
using BinaryFunction = Tensor (*)(const Tensor&, const Tensor&);
using Reducer = Tensor (*)(const Tensor&, const Ints& axes, bool keepAxes);

/// An argument that sizes are computed from. One so large that the arithmetic could overflow is an Error.
int64_t sizeIn(const Arguments& a, std::string_view name, std::optional<int64_t> fallback = {});
Ints sizesIn(const Arguments& a, std::string_view name, const std::optional<Ints>& fallback = {});
/// All positional inputs.
Tensors inputsOf(const Arguments& a);

/// 0, 1, …, count - 1.
Ints countTo(int64_t count);
/// The sizes after the batch and the channels.
Shape imageSizes(const Tensor& x);
/// Fails unless a tensor may be split into so many.
int64_t checkedPartCount(int64_t count);

/// The axes before `axis` become the rows, and the others the columns.
Tensor asMatrix(const Tensor& x, int64_t axis);
Tensors unstacked(const Tensor& x, int64_t axis);
Tensors broadcastTogether(Tensors tensors);
/// Each vector runs along an axis of its own, and is repeated along the others.
Tensors meshgrid(Tensors vectors);
/// Without axes, the elements move as if `x` were flat.
Tensor rolled(const Tensor& x, const Ints& shifts, const Ints& axes);
Tensor maskedSelect(const Tensor& x, const Tensor& mask);
/// True on the diagonal that lies `offset` above the main one.
Tensor diagonalMask(int64_t rows, int64_t columns, int64_t offset = 0);
/// Grouped-query attention: each head of […, heads, steps, size] serves several neighbouring ones.
Tensor repeatHeads(const Tensor& shared, int64_t heads);

}  // namespace hookscope
