#pragma once

#include "core/trace/events.h"

namespace hookscope {

/// A negative number at least this large is taken for a mask's.
constexpr double kSmallestMaskFill = 1e4;

/// True for zeros and one large negative number, and for anything that holds its dtype's lowest value.
bool looksMasked(const TensorRecord& record);
/// Whether a tensor could have these. Plots rely on it, so those from a file or a job are checked.
bool arePossible(const Statistics& statistics);
/// Adds a tensor to `all` as if they were one: its counts, its norm, and in `max` its largest magnitude.
void addMagnitudes(Statistics& all, const Statistics& one);
double rootMeanSquare(const Statistics& statistics);

}  // namespace hookscope
