#include <algorithm>
#include <cstdlib>

#include "core/base/error.h"
#include "core/formats/paddle/families.h"
#include "core/ops/create.h"
#include "core/ops/layout.h"

namespace hookscope::paddle {
namespace {

Tensor filled(const Shape& shape, const Arguments& a, DType dtype) {
  const Object* value = a.find("value");
  if (value != nullptr && value->isLeaf())
    return ops::expand(ops::reshape(ops::cast(value->leaf.detached(), dtype), {}), shape);
  // A legacy `value` is a float32, and its text is exact.
  const std::string text = a.text("str_value", "");
  char* end = nullptr;
  const double spelled = std::strtod(text.c_str(), &end);
  return ops::full(shape, !text.empty() && *end == '\0' ? spelled : a.number("value", 0), dtype);
}

Tensor scalar(const Tensor& x) { return ops::reshape(x.detached(), {}); }

Tensor shapeOf(const Tensor& x, DType dtype) { return Tensor::fromInts(x.shape(), {x.rank()}, dtype); }

constexpr std::string_view kShape = " *shape=ShapeTensor=ShapeTensorList";

}  // namespace

void addCreationOps(OpTable& table) {
  const auto full = [](const Arguments& a) { return filled(a.ints("shape", Ints()), a, dtypeIn(a)); };
  table.add(fmt::format("full,full_with_tensor/fill_constant *value=ValueTensor{}", kShape), full);
  table.add(fmt::format("empty,zeros{} ~full", kShape), full);
  const auto fullLike = [](const Arguments& a) { return filled(a["x"].shape(), a, dtypeIn(a, a["x"].dtype())); };
  table.add("full_like,fill,empty_like/fill_any_like,fill_any,fill_zeros_like x *value", fullLike);
  table.add("full_/ x", full);
  table.add("full_batch_size_like/fill_constant_batch_size_like input ~full", [](const Arguments& a) {
    Shape shape = a.ints("shape");
    if (shape.empty()) fail("its shape has no batch axis");
    shape[normalizeAxis(a.integer("output_dim_idx", 0), std::ssize(shape))] =
        a["input"].size(a.integer("input_dim_idx", 0));
    return filled(shape, a, dtypeIn(a));
  });
  table.add("full_int_array/ ~tensor",
            [](const Arguments& a) { return listed(a, "value", {-1}, dtypeIn(a, DType::Int64)); });
  const auto assignValue = [](const Arguments& a) { return listed(a, "values", a.ints("shape"), dtypeIn(a)); };
  table.add(fmt::format("assign_value{} ~tensor", kValues), assignValue);
  table.add("assign_value_/ output ~tensor", assignValue);
  table.add("arange/range start end step", [](const Arguments& a) {
    return ops::arange(scalar(a["start"]), scalar(a["end"]), scalar(a["step"]), dtypeIn(a, a["start"].dtype()));
  });
  table.add("linspace *start *stop *number=Num", [](const Arguments& a) {
    return ops::linspace(a.number("start"), a.number("stop"), a.integer("number"), dtypeIn(a));
  });
  table.add("eye *num_rows *num_columns", [](const Arguments& a) {
    const int64_t rows = a.integer("num_rows");
    const int64_t columns = a.integer("num_columns", -1);
    return ops::cast(diagonalMask(rows, columns < 0 ? rows : columns), dtypeIn(a));
  });
  table.add(fmt::format("uniform/uniform_random{} *min *max ~rand", kShape), [](const Arguments& a) {
    return ops::randomUniform(a.ints("shape"), a.seed(), dtypeIn(a)) * (a.number("max") - a.number("min")) +
           a.number("min");
  });
  table.add(fmt::format("gaussian/gaussian_random{} ~randn", kShape), [](const Arguments& a) {
    return ops::randomNormal(a.ints("shape"), a.seed(), dtypeIn(a)) * a.number("std", 1) + a.number("mean", 0);
  });
  table.add("one_hot/one_hot_v2 x *num_classes=depth_tensor=depth", [](const Arguments& a) {
    const Tensor classes = ops::positions({a.integer("num_classes")});
    return ops::cast(ops::equal(ops::unsqueeze(a["x"], -1), classes), DType::Float32);
  });
  table.add("sequence_mask x *max_len=MaxLenTensor=maxlen >Y", [](const Arguments& a) {
    int64_t steps = a.integer("max_len", -1);
    if (steps < 0 && a["x"].count() > 0) steps = std::ranges::max(a["x"].toInts());
    const Tensor mask = ops::compare(ops::positions({steps}), ops::Comparison::Less, ops::unsqueeze(a["x"], -1));
    return ops::cast(mask, a.dtype("out_dtype").value_or(DType::Int64));
  });
  table.add("shape input ~size", [](const Arguments& a) { return shapeOf(a["input"], DType::Int32); });
  table.add("shape64 input ~size", [](const Arguments& a) { return shapeOf(a["input"], DType::Int64); });
  table.add("numel/size x=Input", [](const Arguments& a) { return Tensor::fromInts({a["x"].count()}, {}); });
  table.add("cast x .dtype=out_dtype ~to", [](const Arguments& a) { return ops::cast(a["x"], dtypeIn(a)); });
  const auto identity = [](const Arguments& a) { return a["x"]; };
  table.add("assign,memcpy,memcpy_d2h,memcpy_h2d/assign,memcpy,rnn_memory_helper x ~clone", identity);
  table.add("assign_out_/ x output ~clone", identity);
  table.add("print x=In ~alias", identity);
  table.add("share_data x ~detach", [](const Arguments& a) { return a["x"].detached(); });
}

}  // namespace hookscope::paddle
