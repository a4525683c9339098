#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <vector>

#include "core/engine/engine.h"

namespace hookscope {

/// Small models whose answers can be worked out by hand.
namespace toy {

/// `mix(x, y=y, bias=3)` gives `x + y`; the outputs are that and `x - y`.
std::shared_ptr<const Model> mixer();
/// `layers.0` to `layers.2`, each multiplying by its own `weight`: 2, 3 and 4. The input is `x`.
std::shared_ptr<const Model> chain();
/// `x * base.weight * head.weight`, with 2 and 3. The first is frozen, and its product has no gradient.
std::shared_ptr<const Model> frozenBase();
/// `h = cell(h)` for `steps` iterations from `h = x`, where `cell` multiplies by `cell.weight`, which is 2.
std::shared_ptr<const Model> loop();

}  // namespace toy

/// One of tests/fixtures/models/files.
std::shared_ptr<const Model> fixtureModel(const std::string& name);

Session sessionOf(const std::string& text);
Trace runSession(const std::shared_ptr<const Model>& model, const std::string& text, const RunOptions& options = {});
/// What the terminal would print.
std::string failureOf(const Trace& trace);

/// These fail the test if the run has no such tensor.
std::vector<double> outputOf(const Trace& trace, size_t index = 0);
std::vector<double> gradientOf(const Trace& trace, const std::string& name);
std::vector<double> captureOf(const Trace& trace, const std::string& key);

}  // namespace hookscope
