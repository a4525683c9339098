#pragma once

#include "core/formats/common_ops.h"
#include "core/formats/paddle/op_table.h"
#include "core/ops/layout.h"

/// The families that make up opTable(), one in each ops_*.cpp, and what they share.
namespace hookscope::paddle {

void addElementwiseOps(OpTable& table);
void addActivations(OpTable& table);
void addReductionOps(OpTable& table);
void addCreationOps(OpTable& table);
void addLayoutOps(OpTable& table);
void addIndexingOps(OpTable& table);
void addTensorArrayOps(OpTable& table);
void addProducts(OpTable& table);
void addImageOps(OpTable& table);
void addNormalizations(OpTable& table);
void addLosses(OpTable& table);
void addRecurrentOps(OpTable& table);
void addFusedOps(OpTable& table);
void addRareOps(OpTable& table);

/// The attributes in which a legacy file lists a tensor's elements, as part of a spelling.
constexpr std::string_view kValues =
    " .values=fp32_values=fp64_values=fp16_values=int32_values=int64_values=bool_values";

DType dtypeIn(const Arguments& a, DType fallback = DType::Float32);
/// The tensor whose elements an attribute lists.
Tensor listed(const Arguments& a, const char* name, const Shape& shape, DType dtype);
Tensor unsqueezed(Tensor x, const Ints& axes);
/// `x` with dropout at this rate, in one of Paddle's two modes.
Tensor dropoutInMode(const Tensor& x, double rate, const std::string& mode, bool isTest, uint64_t seed);

/// Runs an op that expects the channels on axis 1, wherever `data_format` has them.
template <Tensor (*kOp)(const Tensor& x, const Arguments&)>
Tensor inAnyFormat(const Arguments& a) {
  const Tensor x = a["x"];
  const bool channelsAreLast = x.rank() > 2 && a.text("data_format", "NCHW").ends_with('C');
  return channelsAreLast ? ops::moveAxis(kOp(ops::moveAxis(x, -1, 1), a), 1, -1) : kOp(x, a);
}

/// For a composite op, whose body is laid out before it runs.
template <class T>
T attributeOf(const Node& node, const char* name, const T& fallback) {
  const Operand* found = node.kwargs.find(name);
  const T* value = found == nullptr ? nullptr : std::get_if<T>(&found->constant);
  return value == nullptr ? fallback : *value;
}

}  // namespace hookscope::paddle
