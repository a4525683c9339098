#include "tests/core/engine/toy_model.h"

#include "core/formats/load_model.h"
#include "core/graph/builder.h"
#include "core/ops/autograd.h"
#include "core/ops/elementwise.h"
#include "core/session/session_file.h"

namespace hookscope {
namespace {

class ToyBuilder {
 public:
  ValueId input(const std::string& name, DType dtype = DType::Float32) {
    std::vector<Dimension> shape;
    if (isFloat(dtype)) shape.push_back({.size = 1, .symbol = name});
    return builder.graph().main.inputs.emplace_back(builder.addValue({name, ValueRole::Input, dtype, shape}));
  }

  ValueId parameter(const std::string& name, double value) {
    const ValueId id = builder.addValue({name, ValueRole::Parameter, DType::Float32});
    model_->weights.set(id, Tensor::fromValues({value}, {1}));
    return id;
  }

  ValueId apply(const std::string& type, Tensor (*function)(const Tensor&, const Tensor&), ValueId a, ValueId b,
                const std::string& module, Region* region = nullptr) {
    const std::string name = fmt::format("{}_{}", type, builder.graph().nodes.size());
    const auto run = [function](const Arguments& in) { return Tensors{function(in.input(0), in.input(1))}; };
    return add(
        {.name = name, .type = type, .op = std::make_shared<const Op>(Op{type, run}), .args = Operand::listOf({a, b})},
        module, region);
  }

  ValueId add(Node node, const std::string& module, Region* region = nullptr) {
    const ValueId result = builder.addValue({.name = node.name, .dtype = DType::Float32});
    node.outputs = {result};
    NodeOrigin origin{.plainType = node.type};
    if (!module.empty()) origin.calls = {{module, module}};
    const Step step = builder.addNode(std::move(node), std::move(origin));
    (region != nullptr ? *region : builder.graph().main).steps.push_back(step);
    return result;
  }

  std::shared_ptr<const Model> finish(std::vector<ValueId> outputs) {
    builder.graph().main.outputs = std::move(outputs);
    builder.nestCalls();
    model_->graph = builder.finish();
    return model_;
  }

  GraphBuilder builder;

 private:
  std::shared_ptr<Model> model_ = std::make_shared<Model>();
};

std::vector<double> missing(const Trace& trace, const std::string& what) {
  ADD_FAILURE() << "the run has no " << what << ": " << failureOf(trace);
  return {};
}

}  // namespace

std::shared_ptr<const Model> toy::mixer() {
  ToyBuilder toy;
  const ValueId x = toy.input("x");
  const ValueId y = toy.input("y");
  const ValueId sum = toy.apply("add", ops::add, x, y, "mix");
  CallSignature signature{.path = "mix", .args = Operand::listOf({x}), .result = Operand::of(sum)};
  signature.kwargs.add("y", Operand::of(y));
  signature.kwargs.add("bias", Operand::literal(int64_t{3}));
  toy.builder.setSignature("mix", signature);
  return toy.finish({sum, toy.apply("sub", ops::sub, x, y, "")});
}

std::shared_ptr<const Model> toy::chain() {
  ToyBuilder toy;
  ValueId value = toy.input("x");
  for (int i = 0; i < 3; ++i) {
    const std::string module = fmt::format("layers.{}", i);
    value = toy.apply("mul", ops::mul, value, toy.parameter(module + ".weight", i + 2), module);
  }
  return toy.finish({value});
}

std::shared_ptr<const Model> toy::frozenBase() {
  ToyBuilder toy;
  const ValueId x = toy.input("x");
  const ValueId frozen = toy.parameter("base.weight", 2);
  toy.builder.graph().values[frozen].isTrainable = false;
  const auto product = [](const Tensor& a, const Tensor& b) {
    return ops::recordGradient(ops::mul(a.detached(), b.detached()), {a, b},
                               [](const Tensor&, const ops::Needs&) -> Tensors { fail("it has no gradient"); });
  };
  const ValueId features = toy.apply("mul", product, x, frozen, "base");
  return toy.finish({toy.apply("mul", ops::mul, features, toy.parameter("head.weight", 3), "head")});
}

std::shared_ptr<const Model> toy::loop() {
  ToyBuilder toy;
  const ValueId x = toy.input("x");
  const ValueId steps = toy.input("steps", DType::Int64);
  Region body{.inputs = {toy.builder.addValue({}), toy.builder.addValue({}), toy.builder.addValue({})}};
  body.outputs = {body.inputs[1],
                  toy.apply("mul", ops::mul, body.inputs[2], toy.parameter("cell.weight", 2), "cell", &body)};
  return toy.finish({toy.add({.kind = Node::Kind::Loop,
                              .name = "loop",
                              .type = "loop",
                              .args = Operand::list({Operand::of(steps), Operand(), Operand::of(x)}),
                              .regions = {body}},
                             "")});
}

std::shared_ptr<const Model> fixtureModel(const std::string& name) {
  return loadModel("tests/fixtures/models/files/" + name);
}

Session sessionOf(const std::string& text) { return parseSession(text, "toy.hooks.toml"); }

Trace runSession(const std::shared_ptr<const Model>& model, const std::string& text, const RunOptions& options) {
  return Engine(model).run(sessionOf(text), options);
}

std::string failureOf(const Trace& trace) {
  return trace.failure() != nullptr ? trace.failure()->error.what() : "(no failure)";
}

std::vector<double> outputOf(const Trace& trace, size_t index) {
  if (trace.result() == nullptr) return missing(trace, "result");
  return trace.result()->outputs.at(index).values->load().toValues();
}

std::vector<double> gradientOf(const Trace& trace, const std::string& name) {
  for (const NamedRecord& gradient :
       trace.result() != nullptr ? trace.result()->gradients : std::vector<NamedRecord>()) {
    if (gradient.name == name) return gradient.record.values->load().toValues();
  }
  return missing(trace, "gradient of " + name);
}

std::vector<double> captureOf(const Trace& trace, const std::string& key) {
  for (const HookEvent* hook : trace.all().hooks) {
    for (const Capture& capture : hook->captures) {
      if (hook->keyOf(capture) == key && capture.handed.values) return capture.handed.values->load().toValues();
    }
  }
  return missing(trace, "capture " + key);
}

}  // namespace hookscope
