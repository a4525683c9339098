#include "core/inputs/inputs.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/formats/arrays.h"
#include "core/inputs/audio/audio_input.h"
#include "core/inputs/conversion.h"
#include "core/inputs/generated.h"
#include "core/inputs/image/image_input.h"
#include "core/inputs/sizes.h"
#include "core/inputs/text/text_input.h"

namespace hookscope {
namespace {

using Source = InputSpec::Source;

/// Whether a mask hides the padding of that input, and not of the model's other half or something else altogether.
bool isMaskOf(const std::string& mask, const std::string& data) {
  const auto isDecoders = [](const std::string& name) {
    return name.starts_with("decoder") || name.starts_with("tgt");
  };
  const auto mentions = [&](std::string_view word) { return mask.find(word) != std::string::npos; };
  return isDecoders(mask) == isDecoders(data) &&
         std::ranges::none_of(std::array{"head", "global", "pixel", "encoder_", "masked"}, mentions);
}

class Resolver {
 public:
  Resolver(const Model& model, const std::vector<InputSpec>& specs)
      : model_(model),
        ids_(model.graph.main.inputs),
        specs_(ids_.size()),
        tensors_(ids_.size()),
        realSteps_(ids_.size()) {
    for (const InputSpec& spec : specs) {
      const InputSpec*& slot = specs_[indexOf(spec)];
      if (slot != nullptr) throw error("input \"{}\" is given twice", spec.name).at(spec.place);
      slot = &spec;
    }
  }

  /// Each round leaves the next to follow the sizes that it set.
  Tensors resolve() {
    for (const auto round : {&Resolver::given, &Resolver::paddingMask, &Resolver::example, &Resolver::generated}) {
      for (size_t index = 0; index < ids_.size(); ++index) {
        if (!tensors_[index].defined()) fill(index, round);
      }
    }
    return tensors_;
  }

 private:
  const Value& input(size_t index) const { return model_.graph.values[ids_[index]]; }

  size_t indexOf(const InputSpec& spec) const {
    std::vector<std::string> names;
    names.reserve(ids_.size());
    for (size_t index = 0; index < ids_.size(); ++index) names.push_back(input(index).name);
    // torch.export puts the names of forward()'s arguments in lower case.
    for (const std::string& name : {spec.name, lowerCase(spec.name)}) {
      if (const auto found = std::ranges::find(names, name); found != names.end()) return found - names.begin();
    }
    throw error("the model has no input \"{}\"", spec.name)
        .withHint(names.empty() ? "It takes no inputs." : suggestion(spec.name, names))
        .at(spec.place);
  }

  void fill(size_t index, Tensor (Resolver::*round)(size_t)) {
    try {
      const Tensor tensor = (this->*round)(index);
      if (!tensor.defined()) return;
      sizes_.bind(input(index), tensor.shape());
      if (round == &Resolver::given && !isShapedLikeExample(index, tensor)) sizes_.lead(input(index), tensor.shape());
      tensors_[index] = convertInput(tensor, input(index)).asNumber(input(index).isNumber);
    } catch (Error& failure) {
      const InputSpec* const spec = specs_[index];
      if (spec != nullptr && spec->source == Source::File && !failure.place()) {
        failure.within(spec->path.filename().string());
      }
      failure.within(fmt::format("input \"{}\"", input(index).name));
      if (spec != nullptr) failure.at(spec->place);
      throw;
    }
  }

  bool isShapedLikeExample(size_t index, const Tensor& tensor) const {
    const auto found = model_.exampleInputs.find(input(index).name);
    return found != model_.exampleInputs.end() && found->second.shape() == tensor.shape();
  }

  static bool isMask(const Value& value) {
    return value.shape && value.shape->size() == 2 && value.name.find("attention_mask") != std::string::npos;
  }

  /// The first input is the data that the others describe.
  bool isLedByUser() const { return specs_.front() != nullptr; }

  Tensor fitted(size_t index, const Tensor& tensor, bool isTable) const {
    const Tensor flat = tensor.contiguous();
    const Shape shape = plainShape(input(index), tensor.shape(), isTable);
    return shape == flat.shape() ? flat : flat.viewAs(shape, rowMajorStrides(shape), flat.offset());
  }

  Tensor take(size_t index, const Sample& sample) {
    realSteps_[index] = sample.isReal;
    return sample.values;
  }

  Tensor given(size_t index) {
    const InputSpec* const spec = specs_[index];
    if (spec == nullptr) return {};
    switch (spec->source) {
      case Source::File:
        return fitted(index, readInputFile(*spec, input(index)), isTableFile(spec->path));
      case Source::Values:
        if (!spec->values.defined()) fail("it has no values");
        return fitted(index, spec->values, false);
      case Source::Text:
        return take(index, textSample(model_.path, input(index), spec->text));
      case Source::Image:
        return imageSample(model_.path, input(index), spec->path, spec->image);
      case Source::Audio:
        return take(index, audioSample(model_.path, input(index), spec->path));
      default:
        if (!spec->shape) return {};
        const Shape shape = plainShape(input(index), *spec->shape, false);
        InputSizes(sizes_).bind(input(index), shape);  // Before a mistyped shape takes the memory.
        if (spec->source == Source::Default) return defaultInput(model_, ids_[index], shape, index);
        return randomInput(model_, ids_[index], shape, spec->text, spec->seed);
    }
  }

  /// The mask that goes with a text or a sound.
  Tensor paddingMask(size_t index) {
    const std::string name = lowerCase(input(index).name);
    if (specs_[index] != nullptr || name.find("mask") == std::string::npos) return {};
    for (size_t data = 0; data < ids_.size(); ++data) {
      const Tensor& isReal = realSteps_[data];
      if (isReal.defined() && isMaskOf(name, lowerCase(input(data).name)) &&
          sizes_.suits(input(index), isReal.shape())) {
        return maskInput(model_, ids_[index], isReal);
      }
    }
    return {};
  }

  Tensor example(size_t index) {
    const auto found = model_.exampleInputs.find(input(index).name);
    if (found == model_.exampleInputs.end() || !sizes_.suits(input(index), found->second.shape())) return {};
    const InputSpec* const random = specs_[index];
    // The example's mask hides the example's padding, which says nothing of the user's own data.
    if (random == nullptr && isMask(input(index)) && isLedByUser())
      return defaultInput(model_, ids_[index], found->second.shape(), index);
    if (random == nullptr) return found->second;
    return randomInput(model_, ids_[index], found->second.shape(), random->text, random->seed);
  }

  Tensor generated(size_t index) {
    const Shape shape = sizes_.choose(input(index));
    const InputSpec* const random = specs_[index];
    if (random == nullptr) return defaultInput(model_, ids_[index], shape, index);
    return randomInput(model_, ids_[index], shape, random->text, random->seed);
  }

  const Model& model_;
  const std::vector<ValueId>& ids_;
  std::vector<const InputSpec*> specs_;
  Tensors tensors_;
  Tensors realSteps_;  ///< By input: defined for a text or a sound.
  InputSizes sizes_;
};

}  // namespace

Tensor readInputFile(const InputSpec& spec, const Value& input) {
  int64_t columns = 0;
  if (input.shape && input.shape->size() < 2) columns = 1;
  if (input.shape && input.shape->size() >= 2 && !input.shape->back().isDynamic()) columns = input.shape->back().size;
  StoredTensor stored = readArray(spec.path, spec.key, columns);
  if (stored.decodesInPlace()) stored.bytes = Bytes::from(std::string(stored.bytes.view()));
  return stored.decode();
}

Tensors resolveInputs(const Model& model, const std::vector<InputSpec>& specs) {
  return Resolver(model, specs).resolve();
}

}  // namespace hookscope
