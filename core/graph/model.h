#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/files.h"
#include "core/graph/graph.h"
#include "core/graph/weights.h"

namespace hookscope {

/// Something that the file cannot tell or the engine cannot do, which the user should know before trusting a number.
struct ModelNote {
  std::string kind;
  std::string text;
  SiteId site = kNoSite;
};

/// The framework's own answers on the example inputs.
struct Reference {
  struct Gradient {
    std::string name;  ///< Of an input or a parameter.
    Tensor values;
    Tensor rows;  ///< If defined, `values` holds only these rows.
  };

  std::string framework;
  bool isRandom = false;  ///< Dropout or the like ran, so no other run can repeat it.
  Tensors outputs;
  /// By output, undefined for some: the gradients are those of the sum of each output times its cotangent.
  Tensors cotangents;
  std::vector<Gradient> gradients;
};

/// All that a model file holds.
struct Model {
  Path path;
  std::string format;  ///< For people: `PyTorch 2.10.0 export`.
  Graph graph;
  Weights weights;
  /// The files that the weights are mapped from.
  std::vector<std::shared_ptr<const MappedFile>> files;
  /// Dropout or batch statistics are on.
  bool isTraining = false;
  std::map<std::string, Tensor> exampleInputs;
  std::optional<Reference> reference;
  std::vector<ModelNote> notes;

  const SiteTree& sites() const { return *graph.sites; }
};

/// The ops that the engine cannot run, or cannot differentiate, by their type in the file.
std::map<std::string, std::vector<SiteId>> unknownOps(const Graph& graph);
std::map<std::string, std::vector<SiteId>> opsWithoutGradient(const Graph& graph);

}  // namespace hookscope
