#pragma once

#include "core/formats/paddle/weights.h"

/// The layers of a program that `paddle.jit.save` wrote alone, as far as it shows them.
namespace hookscope::paddle {

/// Makes each op's calls from its `struct_name`. False if no op has one.
bool findLayersByClass(Program& program, GraphBuilder& builder);

/// Makes a call of each innermost layer from the ops that read its weights. False if no weight has a dotted name.
bool findLayersByWeight(Program& program, const WeightNamings& namings, GraphBuilder& builder);

/// Moves each of these ops under its holder, and each weight that has no dotted name under its first reader's module.
void moveSitesIntoLayers(Graph& graph, const std::map<NodeId, std::string>& holders);

}  // namespace hookscope::paddle
