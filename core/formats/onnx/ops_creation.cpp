#include "core/base/error.h"
#include "core/formats/onnx/families.h"
#include "core/ops/create.h"
#include "core/ops/layout.h"
#include "core/tensor/stored_tensor.h"

namespace hookscope::onnx {
namespace {

Tensor randomValues(const Arguments& a, bool isNormal) {
  const Tensor like = a.optionalTensor("input");
  const Shape shape = like.defined() ? like.shape() : a.ints("shape");
  const DType dtype = a.dtype("dtype").value_or(like.defined() ? like.dtype() : DType::Float32);
  if (isNormal) return ops::randomNormal(shape, a.seed(), dtype) * a.number("scale", 1.0) + a.number("mean", 0.0);
  const double low = a.number("low", 0.0);
  return ops::randomUniform(shape, a.seed(), dtype) * (a.number("high", 1.0) - low) + low;
}

DType requiredDType(const Arguments& a) {
  const std::optional<DType> dtype = a.dtype("dtype");
  if (!dtype) fail("it names no dtype");
  return *dtype;
}

}  // namespace

void addCreationOps(OpTable& table) {
  table.add("Cast", "to", "input", [](const Arguments& a) { return ops::cast(a["input"], requiredDType(a)); }, kView);
  table.add(
      "CastLike", "type_as", "input target_type",
      [](const Arguments& a) { return ops::cast(a["input"], a["target_type"].dtype()); }, kView);
  table.add(
      "BitCast", "view", "input",
      [](const Arguments& a) {
        const DType dtype = requiredDType(a);
        if (bytesInFile(dtype) != bytesInFile(a["input"].dtype()))
          fail("{} and {} differ in width", nameOf(dtype), nameOf(a["input"].dtype()));
        return StoredTensor{dtype, a["input"].shape(), Bytes::from(encodeElements(a["input"]))}.decode();
      },
      kNoGradient);
  table.add("ConstantOfShape", "full", "shape", [](const Arguments& a) {
    const Tensor value = a.has("value") ? a["value"].asNumber(false) : Tensor::integer(0);
    return ops::contiguous(ops::expand(ops::cast(value, a.dtype("dtype").value_or(DType::Float32)), a.ints("shape")));
  });
  table.add(
      "Range", "arange", "start limit delta",
      [](const Arguments& a) {
        const bool goesNowhere = (a["limit"].item() - a["start"].item()) * a["delta"].item() < 0;
        return ops::arange(a["start"], a[goesNowhere ? "start" : "limit"], a["delta"], a["start"].dtype());
      },
      kNoGradient);
  table.add("EyeLike", "eye", "input", [](const Arguments& a) {
    const Tensor x = withRank(a["input"], 2, "input");
    return ops::cast(diagonalMask(x.size(0), x.size(1), a.integer("k", 0)), a.dtype("dtype").value_or(x.dtype()));
  });
  table.add("RandomNormal", "randn", "", [](const Arguments& a) { return randomValues(a, true); });
  table.add("RandomNormalLike", "randn_like", "input", [](const Arguments& a) { return randomValues(a, true); });
  table.add("RandomUniform", "rand", "", [](const Arguments& a) { return randomValues(a, false); });
  table.add("RandomUniformLike", "rand_like", "input", [](const Arguments& a) { return randomValues(a, false); });
  table.add(
      "Bernoulli", "bernoulli", "input",
      [](const Arguments& a) {
        const Tensor p = a["input"];
        return ops::cast(ops::compare(ops::randomUniform(p.shape(), a.seed()), Comparison::Less, p),
                         a.dtype("dtype").value_or(p.dtype()));
      },
      kNoGradient);
}

}  // namespace hookscope::onnx
