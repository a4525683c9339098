#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/engine/run.h"
#include "core/formats/export_facts.h"
#include "core/inputs/text/decoder.h"

namespace hookscope::engine {

/// The model's decode step. An Error if this session cannot generate with it.
DecodeStep checkGeneration(const Model& model, const Session& session);

/// Greedy generation: picks each step's token, and feeds it to the next step with the cache.
class Generator {
 public:
  Generator(Run& run, const Session& session);

  /// Reports the step's token. If another step follows, it sets that one's inputs and returns true.
  bool finishStep(const Tensors& outputs, std::optional<double> loss);
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  int64_t pick(const Tensor& logits);
  /// How many tokens the model has seen once this step has run.
  int64_t lengthOfText() const;
  void feed(int64_t token, const Tensors& outputs);

  Run& run_;
  GenerateSpec spec_;
  DecodeStep step_;
  text::Decoder decoder_;
  bool hasSeenNan_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace hookscope::engine
