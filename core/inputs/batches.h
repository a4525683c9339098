#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/inputs/inputs.h"

namespace hookscope {

/// What one step is fed.
struct Batch {
  Tensors inputs;
  /// Arrays that only expressions read, such as the labels of a loss.
  std::map<std::string, Tensor> extras;
};

/// Cuts a session's inputs into batches. The arrays with the most rows are the data; after their last row comes
/// the first again. Any other input is fed whole.
class InputBatches {
 public:
  /// `rows` is 0 for no cutting. `mentioned` are the inputs that expressions read, which the model need not take.
  InputBatches(const Model& model, std::vector<InputSpec> specs, int64_t rows,
               const std::vector<std::string>& mentioned);

  Batch at(int64_t step) const;
  /// How many batches it takes to see every row once.
  int64_t count() const { return dataRows_ > 0 ? (dataRows_ + rows_ - 1) / rows_ : 1; }

 private:
  struct Feed {
    InputSpec spec;
    const Value* input = nullptr;  ///< Null for an extra.
    Tensor whole;                  ///< Defined for an extra, and for what can be cut.
  };

  const Model& model_;
  std::vector<Feed> feeds_;
  int64_t rows_;
  int64_t dataRows_ = 0;
};

}  // namespace hookscope
