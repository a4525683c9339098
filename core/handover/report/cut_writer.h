#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/graph/model.h"
#include "core/handover/onnx/writer.h"
#include "core/handover/report/computed_op.h"

namespace hookscope::report {

using Name = std::string;
using NamedTensors = std::vector<std::pair<Name, Tensor>>;

/// An ONNX model, with what to feed it and what the engine got.
struct CutModel {
  std::string bytes;
  NamedTensors inputs;
  NamedTensors outputs;
};

/// Writes ops that ran as an ONNX graph that rounds where the engine did: each op widens its 16-bit inputs, computes
/// in float32 and casts its result. That needs no 16-bit kernel, and leaves a runtime no choice of its own.
/// Every op's result is an output. NumPy has no bfloat16, so such inputs and outputs are float32.
class CutWriter {
 public:
  /// `source` is the model's own file if that is ONNX, normalized, and otherwise null. Its nodes are copied.
  CutWriter(const Graph& graph, const onnx::ModelProto* source);

  /// In running order. An op that has no ONNX form is an Error, after which the writer is of no use.
  void add(const ComputedOp& op);
  CutModel finish();

  // The rest is for the functions that spell the op being added.

  const ComputedOp& op() const { return *op_; }
  const Tensor& result() const { return op_->results.front(); }
  const Arguments& arguments() const { return *arguments_; }

  /// One of the op's tensors or numbers, in the dtype that the op computes in, or in the one given.
  Name operand(const Tensor& tensor) { return operand(tensor, result().dtype()); }
  Name operand(const Tensor& tensor, DType dtype);
  Name input(size_t position) { return operand(arguments().input(position)); }
  Name number(double value) { return operand(Tensor::number(value)); }
  Name ints(const Ints& values);
  Name constant(const Tensor& tensor, const std::string& name = {});
  Name node(const std::string& type, onnx::Names inputs, std::vector<onnx::Attribute> attributes = {});
  Name reshape(const Name& x, const Shape& shape);

 private:
  onnx::Names copySourceNode();
  /// The value that holds the tensor in its own dtype.
  Name valueOf(const Tensor& tensor);
  Name declare(const Tensor& tensor, const std::string& name);
  Name cast(const Name& x, DType to);
  void giveOut(const Name& computed, const Tensor& result, size_t position);
  Name unique(const std::string& wanted);

  const Graph& graph_;
  const onnx::ModelProto* source_;
  onnx::ModelProto model_;
  CutModel cut_;
  NamedTensors known_;
  std::set<Name> taken_;
  const ComputedOp* op_ = nullptr;
  std::optional<Arguments> arguments_;
  size_t firstNodeOfOp_ = 0;
};

}  // namespace hookscope::report
