#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/graph/builder.h"
#include "core/graph/model.h"

/// What `hookscope.export` stores alike for every framework; docs/exporting.md has the format.
namespace hookscope {

constexpr const char* kManifestEntry = "hookscope/manifest.json";
constexpr const char* kManifestTensors = "hookscope/tensors.safetensors";

/// Fails if a newer Hookscope wrote it.
void checkManifestFormat(const nlohmann::json& manifest);

void declareClasses(const nlohmann::json& manifest, GraphBuilder& builder);

/// The mode, notes, example inputs and the framework's answers. Comes once the graph is finished.
/// `tensors` may be empty.
void applyManifest(const nlohmann::json& manifest, const Bytes& tensors, Model& model);

}  // namespace hookscope
