#pragma once

#include "core/formats/common_ops.h"
#include "core/formats/onnx/table.h"

/// The families that make up opTable(), one in each ops_*.cpp, and what they share.
namespace hookscope::onnx {

void addElementwiseOps(OpTable& table);
void addActivations(OpTable& table);
void addReductionOps(OpTable& table);
void addProducts(OpTable& table);
void addSignalOps(OpTable& table);
void addLayoutOps(OpTable& table);
void addIndexingOps(OpTable& table);
void addCreationOps(OpTable& table);
void addWindowOps(OpTable& table);
void addNormalizations(OpTable& table);
void addProbabilityOps(OpTable& table);
void addImageOps(OpTable& table);
void addDetectionOps(OpTable& table);
void addQuantizedOps(OpTable& table);
void addAttentionOps(OpTable& table);
void addRecurrentOps(OpTable& table);

/// Of an image that is resized or pooled.
constexpr double kLongestAxis = 1 << 24;

/// Fails unless `x` has this many axes.
Tensor withRank(const Tensor& x, int rank, const char* name);
/// The position of a text attribute's value among `choices`, of which the first is the default.
int choice(const Arguments& a, const char* name, std::initializer_list<std::string_view> choices);
Tensor vectorOf(const Ints& values);
/// `values`, a vector, shaped to broadcast along one axis of a tensor of `rank`.
Tensor alongAxis(const Tensor& values, int64_t axis, int rank);
/// A fused or recurrent op's activation, by its ONNX name. It takes its alpha and its beta, if it has such, from the
/// front of these lists, and has defaults once they are empty.
std::function<Tensor(const Tensor&)> takeActivation(const std::string& name, std::vector<double>& alphas,
                                                    std::vector<double>& betas);
/// Conv's work on an input and a weight, by the attributes in `a`.
Tensor convolve(const Arguments& a, const Tensor& x, const Tensor& weight, const Tensor& bias);

}  // namespace hookscope::onnx
