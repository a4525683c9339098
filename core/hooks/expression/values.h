#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/graph/tree.h"

/// How an expression's values are read as numbers, tensors and truth values.
namespace hookscope::expression {

/// The engine may hand over an absent tensor, which Python calls `None`.
Object present(Object value);

/// For messages: `a float32 tensor of shape [2, 3]`, `a list of 2 items`, `None`.
std::string describe(const Object& value);

/// A Python bool, int or float.
bool isPythonNumber(const Object& value);
/// A Python number, or a tensor without axes.
bool isScalar(const Object& value);
bool truthOf(const Object& value);
int64_t toInteger(const Object& value, std::string_view role);
double toNumber(const Object& value, std::string_view role);
DType toDType(const Object& value);
/// The only element of a tensor, as a Python number.
Object itemOf(const Tensor& tensor);

/// A list of numbers takes the dtype of the tensor `beside` it where that is of its kind, so that it widens nothing.
Tensor toTensor(const Object& value, const Object& beside = {});

/// `inf`, `nan`, `pi` and the dtypes: what a name means when the scope lacks it.
std::optional<Constant> builtinNamed(std::string_view name);

/// Runs one op, and rounds its result and that result's gradient to its dtype, as the engine does for a node.
Tensor rounded(const std::function<Tensor()>& op);

}  // namespace hookscope::expression
