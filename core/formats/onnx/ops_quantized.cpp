#include <algorithm>

#include "core/base/error.h"
#include "core/formats/onnx/families.h"
#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"
#include "core/ops/reduce.h"
#include "core/ops/unary.h"
#include "core/tensor/weight_cache.h"

namespace hookscope::onnx {
namespace {

Tensor asFloat(const Tensor& x) { return ops::cast(x, DType::Float32); }

/// A scale or zero point for the whole tensor, for each slice along the axis, or for each block along it.
Tensor spread(const Arguments& a, const Tensor& values, const Tensor& x) {
  const int64_t axis = a.integer("axis", 1);
  const int64_t block = a.integer("block_size", 0);
  if (block <= 0 || values.count() == 1) return alongAxis(values, values.count() == 1 ? 0 : axis, x.rank());
  return ops::indexSelect(values, axis, ops::floorDivide(ops::positions({x.size(axis)}), Tensor::integer(block)));
}

/// Rounds to even, moves by the zero point, and saturates.
Tensor toIntegers(const Tensor& steps, const Tensor& zero, DType dtype) {
  if (!isInteger(dtype) || bytesInFile(dtype) > 2) unsupported(fmt::format("quantizing to {}", nameOf(dtype)));
  const int count = 1 << 8 * bytesInFile(dtype);
  const int least = dtype == DType::Int8 || dtype == DType::Int16 ? -count / 2 : 0;
  return ops::cast(
      ops::clamp(ops::round(steps) + asFloat(zero), Tensor::number(least), Tensor::number(least + count - 1)), dtype);
}

Tensor quantize(const Arguments& a) {
  const Tensor x = a["x"];
  const Tensor zero = a.has("zero_point") ? a["zero_point"] : ops::zeros({}, a.dtype("dtype").value_or(DType::UInt8));
  return toIntegers(asFloat(x) / asFloat(spread(a, a["scale"], x)), spread(a, zero, x), zero.dtype());
}

Tensor dequantize(const Arguments& a) {
  const Tensor x = a["x"];
  const Tensor steps = a.has("zero_point") ? asFloat(x) - asFloat(spread(a, a["zero_point"], x)) : asFloat(x);
  return ops::castUnrounded(steps * spread(a, a["scale"], x), a.dtype("dtype").value_or(a["scale"].dtype()));
}

/// The integers, the scale and the zero point.
Tensors quantizeByRange(const Tensor& given) {
  const Tensor x = asFloat(given.detached());
  const Tensor none = ops::zeros({}, DType::Float32);
  const Tensor low = x.count() > 0 ? ops::minimum(ops::amin(x), none) : none;
  const Tensor high = x.count() > 0 ? ops::maximum(ops::amax(x), none) : none;
  const Tensor scale =
      high.item() == low.item() ? ops::full({}, 1, DType::Float32) : (high - low) / ops::full({}, 255, DType::Float32);
  const Tensor zero = toIntegers(-low / scale, none, DType::UInt8);
  return {toIntegers(x / scale, zero, DType::UInt8), scale, zero};
}

Tensor centered(const Tensor& x, const Tensor& zero) {
  return zero.defined() ? asFloat(x) - asFloat(zero) : asFloat(x);
}

/// For a weight the result is kept, since making it costs more than the product that reads it.
Tensor centeredOnce(const Tensor& x, const Tensor& zero) {
  const auto isWholeWeight = [](const Tensor& t) { return t.storage()->isWeight() && t.isContiguous(); };
  if (!isWholeWeight(x) || (zero.defined() && !isWholeWeight(zero))) return centered(x, zero);
  const std::string what =
      zero.defined() ? fmt::format("less {} {} {}", zero.storage()->serial(), zero.offset(), toString(zero.shape()))
                     : "less 0";
  return *WeightCache(x, what, x.count() * sizeof(float)).findOrMake([&] {
    Tensor result = centered(x, zero);
    result.storage()->markAsWeight();
    return result;
  });
}

/// A vector that belongs to the left factor has one value a row.
Tensor byRow(const Tensor& values) {
  return values.defined() && values.rank() == 1 && values.count() > 1 ? ops::unsqueeze(values, 1) : values;
}

/// Float32 sums 256 products of 8-bit differences exactly, so its fast product serves, a stretch at a time.
Tensor integerProduct(const Tensor& a, const Tensor& zeroOfA, const Tensor& b, const Tensor& zeroOfB) {
  constexpr int64_t kExactDepth = 256;
  const Tensor left = centered(a, byRow(zeroOfA));
  const Tensor right = centeredOnce(b, zeroOfB);
  const int64_t depth = left.size(-1);
  const int64_t rowAxis = right.rank() == 1 ? 0 : -2;
  if (depth <= kExactDepth || right.size(rowAxis) != depth) return ops::cast(ops::matmul(left, right), DType::Int32);
  Tensor total = ops::zeros({}, DType::Int32);
  for (int64_t start = 0; start < depth; start += kExactDepth) {
    const int64_t length = std::min(kExactDepth, depth - start);
    total =
        total + ops::cast(ops::matmul(ops::narrow(left, -1, start, length), ops::narrow(right, rowAxis, start, length)),
                          DType::Int32);
  }
  return total;
}

Tensor integerConvolution(const Arguments& a) {
  const auto exact = [&](const char* name, const char* zero, int64_t axis) {
    const Tensor x = a[name];
    return ops::cast(centered(x, a.has(zero) ? alongAxis(a[zero], axis, x.rank()) : Tensor()), DType::Float64);
  };
  return ops::cast(convolve(a, exact("x", "x_zero_point", 1), exact("w", "w_zero_point", 0), {}), DType::Int32);
}

Tensor requantized(const Arguments& a, const Tensor& sums, const Tensor& scale) {
  return toIntegers(asFloat(sums) * (scale / asFloat(a["y_scale"])), a["y_zero_point"], a["y_zero_point"].dtype());
}

Tensor productAsFloat(const Arguments& a, const Tensor& left, const Tensor& scale, const Tensor& zero) {
  const Tensor sums = integerProduct(left, zero, a["B"], a.optionalTensor("b_zero_point"));
  const Tensor result = asFloat(sums) * (byRow(scale) * a["b_scale"]);
  return a.has("bias") ? result + a["bias"] : result;
}

/// [rows, bytes] to [rows, values], lowest bits first.
Tensor unpackBits(const Tensor& bytes, int64_t bits) {
  const Tensor shifts = ops::positions({8 / bits}) * Tensor::integer(bits);
  const Tensor values =
      ops::bitwiseAnd(ops::shiftRight(ops::unsqueeze(bytes, -1), shifts), Tensor::integer((1 << bits) - 1));
  return asFloat(ops::flatten(values, 1));
}

Tensor multiplyByPackedWeight(const Arguments& a) {
  const int64_t bits = a.integer("bits", 4);
  const int64_t block = a.integer("block_size");
  if (a.has("g_idx") || (bits != 2 && bits != 4 && bits != 8))
    unsupported("g_idx, or other widths than 2, 4 and 8 bits");
  const int64_t rows = a.integer("N");
  const Tensor scales = ops::reshape(a["scales"], {rows, -1, 1});
  const int64_t blocks = scales.size(1);
  Tensor zeros = Tensor::number(1 << (bits - 1));
  if (a.has("zero_points")) {
    const Tensor given = ops::reshape(a["zero_points"], {rows, -1});
    zeros = ops::unsqueeze(isFloat(given.dtype()) ? given : ops::narrow(unpackBits(given, bits), 1, 0, blocks), -1);
  }
  const Tensor steps = ops::reshape(unpackBits(ops::reshape(a["B"], {rows, -1}), bits), {rows, blocks, block});
  const Tensor weight = ops::narrow(ops::flatten((steps - zeros) * scales, 1), 1, 0, a.integer("K"));
  return ops::castUnrounded(ops::linear(a["A"], weight, a.optionalTensor("bias")), a["A"].dtype());
}

Tensors integerMatMul(const Arguments& a) {
  return {integerProduct(a["A"], a.optionalTensor("a_zero_point"), a["B"], a.optionalTensor("b_zero_point"))};
}

Tensors linearMatMul(const Arguments& a) {
  const Tensor sums = integerProduct(a["a"], a["a_zero_point"], a["b"], a["b_zero_point"]);
  return {requantized(a, sums, asFloat(byRow(a["a_scale"])) * asFloat(a["b_scale"]))};
}

Tensors linearConvolution(const Arguments& a) {
  const Tensor sums = integerConvolution(a);
  const Tensor biased = a.has("B") ? sums + alongAxis(a["B"], 1, sums.rank()) : sums;
  return {requantized(a, biased, a["x_scale"] * alongAxis(a["w_scale"], 1, sums.rank()))};
}

Tensors dynamicMatMul(const Arguments& a) {
  const Tensors left = quantizeByRange(a["A"]);
  return {productAsFloat(a, left[0], left[1], left[2])};
}

/// Integers carry no gradient, so one would silently go around these ops, by a residual path alone. Their results
/// go on the tape all the same, and a backward pass that needs them fails.
void addWithoutGradient(OpTable& table, const char* type, const char* canonical, const char* inputs,
                        Tensors (*run)(const Arguments&)) {
  const auto refuse = [type](const Tensor&, const ops::Needs&) -> Tensors {
    throw error("{} has no gradient, since it rounds to integers", type)
        .withHint("Take gradients from the float model.");
  };
  const auto runAndMark = [run, refuse](const Arguments& a) {
    Tensors given;
    for (size_t i = 0; i < a.inputCount(); ++i) given.push_back(a.optionalInput(i));
    const bool isRecording = ops::isRecording(given);
    Tensors results = [&] {
      const ops::Recording none(nullptr);
      return run(a);
    }();
    for (Tensor& result : results) result = isRecording ? ops::recordOnTape(result, given, refuse) : result.detached();
    return results;
  };
  table.add(type, canonical, inputs, runAndMark, kNoGradient);
}

}  // namespace

void addQuantizedOps(OpTable& table) {
  for (const char* type : {"QuantizeLinear", "com.microsoft.QuantizeLinear"}) {
    addWithoutGradient(table, type, "quantize_per_tensor", "x scale zero_point",
                       [](const Arguments& a) { return Tensors{quantize(a)}; });
  }
  for (const char* type : {"DequantizeLinear", "com.microsoft.DequantizeLinear"}) {
    table.add(type, "dequantize", "x scale zero_point", dequantize);
  }
  addWithoutGradient(table, "DynamicQuantizeLinear", "quantize_per_tensor_dynamic", "x",
                     [](const Arguments& a) { return quantizeByRange(a["x"]); });
  addWithoutGradient(table, "MatMulInteger", "_int_mm", "A B a_zero_point b_zero_point", integerMatMul);
  addWithoutGradient(table, "ConvInteger", "quantized_conv2d", "x w x_zero_point w_zero_point",
                     [](const Arguments& a) { return Tensors{integerConvolution(a)}; });
  addWithoutGradient(table, "QLinearMatMul", "quantized_matmul",
                     "a a_scale a_zero_point b b_scale b_zero_point y_scale y_zero_point", linearMatMul);
  addWithoutGradient(table, "QLinearConv", "quantized_conv2d",
                     "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B", linearConvolution);
  addWithoutGradient(table, "com.microsoft.MatMulIntegerToFloat", "quantized_matmul",
                     "A B a_scale b_scale a_zero_point b_zero_point bias", [](const Arguments& a) {
                       return Tensors{productAsFloat(a, a["A"], a["a_scale"], a.optionalTensor("a_zero_point"))};
                     });
  addWithoutGradient(table, "com.microsoft.DynamicQuantizeMatMul", "quantized_matmul", "A B b_scale b_zero_point bias",
                     dynamicMatMul);
  table.add("com.microsoft.MatMulNBits", "linear", "A B scales zero_points g_idx bias", multiplyByPackedWeight);
}

}  // namespace hookscope::onnx
