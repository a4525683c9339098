#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "core/handover/report/cut_writer.h"

/// PyTorch's and Paddle's ops in standard ONNX ops, by Op::canonical. The two frameworks share most argument
/// positions and few names. A spelling need not foresee every option: cutOut() runs each one, and drops what differs.
namespace hookscope::report {

/// Writes the op's first result, not yet rounded.
using Spelling = std::function<Name(CutWriter&)>;

class Spellings {
 public:
  /// `names` has spaces between them.
  void add(std::string_view names, const Spelling& spelling);
  /// Null if there is none.
  const Spelling* find(const std::string& name) const;

 private:
  std::map<std::string, Spelling> byName_;
};

/// The unrounded results of the op that the writer is adding. An op without a spelling is an Error.
onnx::Names spellOp(CutWriter& writer);

/// Products, convolutions, pooling, norms, softmax, attention and losses.
void addNetworkSpellings(Spellings& spellings);

/// The first of these arguments that the op has, or the last name.
std::string_view firstOf(const Arguments& arguments, std::initializer_list<std::string_view> names);
/// `type` is a Reduce op. The axes stay, with size 1.
Name reduceOver(CutWriter& writer, const std::string& type, const Name& x, const Ints& axes);
/// `x`, or its product with a factor other than 1.
Name scaled(CutWriter& writer, const Name& x, double factor);

}  // namespace hookscope::report
