#include "core/amp/autocast_lists.h"

#include <initializer_list>
#include <unordered_map>

#include "core/base/text.h"

namespace hookscope {
namespace {

using Table = std::unordered_map<std::string_view, AutocastList>;

// An op that PyTorch does not list but builds from listed ones (einsum on the CPU) is listed here, as are
// Paddle's fused ops.
constexpr std::string_view kLowOnBoth =
    "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d conv_tbc _convolution linear matmul mm "
    "bmm addmm addbmm baddbmm einsum linalg_vecdot prelu scaled_dot_product_attention fused_attention "
    "fused_feedforward";
constexpr std::string_view kLosses =
    "binary_cross_entropy_with_logits cosine_embedding_loss cross_entropy_loss hinge_embedding_loss huber_loss kl_div "
    "l1_loss margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss nll_loss nll_loss2d nll_loss_nd "
    "poisson_nll_loss smooth_l1_loss soft_margin_loss triplet_margin_loss";

Table makeTable(std::initializer_list<std::pair<AutocastList, std::string_view>> lists) {
  Table table;
  for (const auto& [list, names] : lists) {
    for (const std::string_view name : split(names, ' ')) table[name] = list;
  }
  return table;
}

const Table& cudaTable() {
  static const Table table = makeTable({
      {AutocastList::Low, kLowOnBoth},
      {AutocastList::Low,
       "convolution mv addmv addr chain_matmul linalg_multi_dot lstm gru rnn_tanh rnn_relu lstm_cell gru_cell "
       "rnn_tanh_cell rnn_relu_cell"},
      {AutocastList::Float32, kLosses},
      {AutocastList::Float32,
       "acos asin cosh sinh tan erfinv exp expm1 log log2 log10 log1p reciprocal rsqrt pow square softplus layer_norm "
       "native_layer_norm group_norm frobenius_norm nuclear_norm cosine_similarity dist pdist cdist renorm logsumexp "
       "upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d "
       "_upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d _upsample_bilinear2d_aa upsample_trilinear3d "
       "upsample_bicubic2d _upsample_bicubic2d_aa"},
      {AutocastList::Float32UnlessTyped,
       "softmax log_softmax sum prod cumsum cumprod norm linalg_vector_norm linalg_matrix_norm linalg_norm"},
      {AutocastList::Widest,
       "addcdiv addcmul atan2 bilinear cross dot vdot grid_sampler index_put scatter_add tensordot"},
      {AutocastList::Refused, "binary_cross_entropy"},
  });
  return table;
}

const Table& cpuTable() {
  static const Table table = makeTable({
      {AutocastList::Low, kLowOnBoth},
      {AutocastList::Low, "_native_multi_head_attention mkldnn_rnn_layer lstm"},
      {AutocastList::Float32, kLosses},
      {AutocastList::Float32,
       "binary_cross_entropy ctc_loss avg_pool3d max_pool3d adaptive_avg_pool3d _adaptive_avg_pool3d "
       "adaptive_max_pool3d fractional_max_pool2d fractional_max_pool3d max_unpool2d max_unpool3d reflection_pad1d "
       "reflection_pad2d replication_pad1d replication_pad2d replication_pad3d grid_sampler grid_sampler_2d "
       "grid_sampler_3d prod quantile nanquantile cdist trace stft polar view_as_complex"},
      {AutocastList::Widest, "cat stack index_copy"},
  });
  return table;
}

}  // namespace

AutocastList autocastListOf(std::string_view op, bool onCpu) {
  const Table& table = onCpu ? cpuTable() : cudaTable();
  const auto found = table.find(op);
  return found == table.end() ? AutocastList::Unlisted : found->second;
}

}  // namespace hookscope
