#pragma once

#include "core/formats/pt2/archive.h"
#include "core/formats/pt2/program.h"
#include "core/graph/model.h"

/// What `hookscope.export` adds to a `.pt2` file; docs/exporting.md has the format.
namespace hookscope::pt2 {

/// An empty object if the file has none.
Json readManifest(const Archive& archive);

/// Class names, and how the nodes differ in other precisions. Comes before the calls are nested.
void applyManifestToGraph(const Json& manifest, const ProgramReader& program, GraphBuilder& builder);

/// Notes, example inputs and the framework's answers. Comes once the graph is finished.
void applyManifestToModel(const Json& manifest, const Archive& archive, Model& model);

}  // namespace hookscope::pt2
