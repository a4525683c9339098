#pragma once

#include "core/ops/window.h"

/// Ops that only move the elements of images, shaped [batch, channels, sizes…].
namespace hookscope::ops {

/// im2col: [batch, channels × taps, places], with zeros from the padding. The window is completed, and takes
/// `places` along each axis, which may reach past its padding.
Tensor unfoldPatches(const Tensor& x, const Window& window, const Shape& places);
/// col2im, the transpose of that: patches are summed into images of `sizes`.
Tensor foldPatches(const Tensor& patches, const Window& window, const Shape& places, const Shape& sizes);
/// Patches of float32 images as a matrix, [batch × places, taps × channels], without a gradient.
Tensor patchRows(const Tensor& x, const Window& window, const Shape& places);

/// The order in which a channel number holds the output channel and the position within a block.
enum class BlockOrder { ChannelFirst, BlockFirst };
/// […, C r², H, W] to […, C, H r, W r], and back.
Tensor pixelShuffle(const Tensor& x, int64_t factor, BlockOrder order = BlockOrder::ChannelFirst);
Tensor pixelUnshuffle(const Tensor& x, int64_t factor, BlockOrder order = BlockOrder::ChannelFirst);
Tensor channelShuffle(const Tensor& x, int64_t groups);

}  // namespace hookscope::ops
