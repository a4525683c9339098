#include "core/inputs/sizes.h"

#include <algorithm>

namespace hookscope {
namespace {

std::string describeBounds(const Dimension& dimension) {
  if (dimension.most == INT64_MAX) return fmt::format("at least {}", dimension.least);
  if (dimension.least <= 1) return fmt::format("at most {}", dimension.most);
  return fmt::format("from {} to {}", dimension.least, dimension.most);
}

/// For a file that remembers no size: one sample, of a length or picture size that most models accept.
int64_t usualSize(size_t axis, size_t rank) {
  constexpr int64_t kLength = 16;
  constexpr int64_t kPictureSide = 224;
  constexpr int64_t kColours = 3;
  if (axis == 0) return 1;
  if (rank != 4) return kLength;
  return axis == 1 ? kColours : kPictureSide;
}

/// With axes of size 1 put in front or taken away.
std::optional<Shape> withRank(Shape shape, size_t rank) {
  while (shape.size() > rank && shape.front() == 1) shape.erase(shape.begin());
  if (shape.size() > rank) return std::nullopt;
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

/// `rows` samples, if the model fixes the shape of one.
std::optional<Shape> samples(const std::vector<Dimension>& declared, int64_t rows) {
  if (declared.empty() || !std::all_of(declared.begin() + 1, declared.end(), isFixed)) return std::nullopt;
  Shape shape{rows};
  for (size_t axis = 1; axis < declared.size(); ++axis) shape.push_back(declared[axis].size);
  return shape;
}

}  // namespace

std::optional<Error> InputSizes::objection(const Value& input, const Shape& shape) const {
  if (input.isNumber && !shape.empty()) return error("the model takes one number, not shape {}", toString(shape));
  if (!input.shape) return std::nullopt;
  const auto mismatch = [&](const std::string& cause) {
    return error("shape {} does not fit the model's {}: {}", toString(shape), declaredShape(input), cause);
  };
  if (shape.size() != input.shape->size()) {
    return mismatch(fmt::format("it must have {} {}", input.shape->size(), input.shape->size() == 1 ? "axis" : "axes"));
  }
  Bindings bindings = bySymbol_;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dimension& dimension = (*input.shape)[axis];
    if (isFixed(dimension) && shape[axis] != dimension.size) {
      return mismatch(fmt::format("axis {} must be {}, not {}", axis, dimension.size, shape[axis]))
          .withHint("The model file fixes this size. Change the input, or export the model with another size.");
    }
    if (!dimension.isDynamic()) continue;
    if (shape[axis] < dimension.least || shape[axis] > dimension.most) {
      return mismatch(fmt::format("axis {} must be {}, not {}", axis, describeBounds(dimension), shape[axis]));
    }
    const Binding& bound = bindings.try_emplace(dimension.symbol, Binding{shape[axis], input.name, axis}).first->second;
    if (bound.size != shape[axis]) {
      return mismatch(fmt::format("axis {} is {}, but must equal axis {} of \"{}\", which is {}", axis, shape[axis],
                                  bound.axis, bound.input, bound.size));
    }
  }
  return std::nullopt;
}

void InputSizes::bind(const Value& input, const Shape& shape) {
  if (const std::optional<Error> failure = objection(input, shape)) throw Error(*failure);
  for (size_t axis = 0; input.shape && axis < shape.size(); ++axis) {
    const Dimension& dimension = (*input.shape)[axis];
    if (dimension.isDynamic()) bySymbol_.try_emplace(dimension.symbol, Binding{shape[axis], input.name, axis});
  }
}

void InputSizes::lead(const Value& input, const Shape& shape) {
  if (input.shape) leaders_.emplace_back(&input, shape);
}

std::optional<int64_t> InputSizes::followedSize(const Value& input, size_t axis) const {
  const Dimension& dimension = (*input.shape)[axis];
  if (!dimension.isDynamic() || bySymbol_.contains(dimension.symbol)) return std::nullopt;
  std::optional<int64_t> onAnotherAxis;
  for (const auto& [leader, shape] : leaders_) {
    for (size_t other = 0; other < shape.size(); ++other) {
      const Dimension& declared = (*leader->shape)[other];
      if (!declared.isDynamic() || declared.size != dimension.size || shape[other] < dimension.least ||
          shape[other] > dimension.most) {
        continue;
      }
      const bool isKnown = dimension.size >= 0;
      if (other == axis && (isKnown || axis == 0 || shape.size() == input.shape->size())) return shape[other];
      if (isKnown && !onAnotherAxis) onAnotherAxis = shape[other];
    }
  }
  return onAnotherAxis;
}

bool InputSizes::suits(const Value& input, const Shape& shape) const {
  if (!fits(input, shape)) return false;
  for (size_t axis = 0; input.shape && axis < shape.size(); ++axis) {
    if (followedSize(input, axis).value_or(shape[axis]) != shape[axis]) return false;
  }
  return true;
}

Shape InputSizes::choose(const Value& input) const {
  if (input.isNumber) return {};
  if (!input.shape) throw error("the model does not declare its shape").withHint("Give it values, a file or a shape.");
  Bindings bindings = bySymbol_;
  Shape shape;
  for (const Dimension& dimension : *input.shape) {
    int64_t size = dimension.size >= 0 ? dimension.size : usualSize(shape.size(), input.shape->size());
    if (dimension.isDynamic()) {
      size = followedSize(input, shape.size()).value_or(std::min(std::max(size, dimension.least), dimension.most));
      size = bindings.try_emplace(dimension.symbol, Binding{size}).first->second.size;
    }
    shape.push_back(size);
  }
  return shape;
}

Shape plainShape(const Value& input, const Shape& given, bool isTable) {
  const int64_t count = elementCount(given);
  if (input.isNumber) return count == 1 ? Shape() : given;
  if (!input.shape || count == 0) return given;
  const std::vector<Dimension>& declared = *input.shape;
  const bool isFlat = given.size() == 1 || (isTable && (given[0] == 1 || given[1] == 1));

  std::vector<std::optional<Shape>> candidates{given};
  if (isTable && declared.size() > 2) candidates.push_back(samples(declared, given[0]));
  if (isTable || given.size() <= declared.size() + 1) candidates.push_back(withRank(given, declared.size()));
  if (isFlat) {
    candidates.push_back(withRank({count}, declared.size()));
    candidates.push_back(samples(declared, count));
    if (!declared.empty()) candidates.push_back(samples(declared, isFixed(declared[0]) ? declared[0].size : 1));
  }
  for (const std::optional<Shape>& shape : candidates) {
    if (shape && elementCount(*shape) == count && InputSizes().fits(input, *shape)) return *shape;
  }
  return given;
}

}  // namespace hookscope
