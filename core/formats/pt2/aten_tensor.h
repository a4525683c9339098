#pragma once

#include "core/formats/common_ops.h"
#include "core/formats/pt2/aten.h"

/// The families that make up addTensorOps(), and what they share.
namespace hookscope::pt2 {

void addPointwiseOps(AtenTable& table);
void addActivations(AtenTable& table);
void addReductions(AtenTable& table);
void addOrderingOps(AtenTable& table);
void addViews(AtenTable& table);
void addJoiningOps(AtenTable& table);
void addIndexingOps(AtenTable& table);
void addCreationOps(AtenTable& table);
void addSizeOps(AtenTable& table);

using Names = std::initializer_list<std::string_view>;

/// An op of `self`, and one of `self` and `other`.
void addUnary(AtenTable& table, Names names, UnaryFunction f, AtenTable::Traits traits = {false, true});
void addBinary(AtenTable& table, Names names, BinaryFunction f, AtenTable::Traits traits = {false, true});

/// `self`, cast to `dtype` if the call has one.
Tensor selfAsDType(const Arguments& a);
/// The first of these arguments that the call has: overloads of one op name the same thing differently.
Tensor firstOf(const Arguments& a, Names names);
/// `x` times the call's `alpha`.
Tensor timesAlpha(const Arguments& a, const Tensor& x);
/// `values` in the shape and dtype of `self`, which they replace whole.
Tensor overwrite(const Tensor& self, const Tensor& values);

}  // namespace hookscope::pt2
