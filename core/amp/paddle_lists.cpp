#include "core/amp/paddle_lists.h"

#include <algorithm>

#include "core/base/text.h"

namespace hookscope {
namespace {

constexpr std::string_view kWhite =
    "conv2d einsum flash_attn fused_gemm_epilogue fused_rotary_position_embedding linear_v2 matmul matmul_v2 "
    "max_pool2d_with_index mul";
constexpr std::string_view kWhiteInFloat16 =
    "fake_quantize_dequantize_abs_max fake_quantize_dequantize_moving_average_abs_max fused_attention "
    "fused_feedforward";
constexpr std::string_view kBlackAtO1 =
    "acos asin atanh c_softmax_with_cross_entropy c_softmax_with_multi_label_cross_entropy cosh cross_entropy "
    "cross_entropy2 cumprod cumsum dist erfinv exp expm1 frobenius_norm group_norm hsigmoid_loss huber_loss "
    "layer_norm log log10 log2 log_loss log_softmax margin_cross_entropy mean nll_loss pnorm pow reciprocal "
    "reduce_mean reduce_prod reduce_sum renorm rsqrt sigmoid_cross_entropy_with_logits sinh softmax "
    "softmax_with_cross_entropy softmin softplus square tan tanh_shrink triplet_margin_loss";
constexpr std::string_view kBlackAtO1AndO2 =
    "bicubic_interp_v2 bilinear_interp_v2 linear_interp_v2 lookup_table lookup_table_v2 nearest_interp_v2 scatter "
    "trilinear_interp_v2";

// In these tables an entry is `from,from=to,to`. An op without one keeps its name.
constexpr std::string_view kPirToLegacy =
    "add=elementwise_add add_n=sum all=reduce_all amax=reduce_amax amin=reduce_amin any=reduce_any arange=range "
    "argmax=arg_max argmin=arg_min bicubic_interp=bicubic_interp_v2 bilinear=bilinear_tensor_product "
    "bilinear_interp=bilinear_interp_v2 crop=crop_tensor cross_entropy_with_softmax=softmax_with_cross_entropy "
    "det=determinant diag=diag_v2 divide=elementwise_div embedding=lookup_table_v2 expand=expand_v2 "
    "expand_as=expand_as_v2 flatten=flatten_contiguous_range floor_divide=elementwise_floordiv fmax=elementwise_fmax "
    "fmin=elementwise_fmin full=fill_constant full_like=fill_any_like grid_sample=grid_sampler "
    "hardshrink=hard_shrink hardsigmoid=hard_sigmoid hardswish=hard_swish hardtanh=brelu "
    "heaviside=elementwise_heaviside isfinite=isfinite_v2 isinf=isinf_v2 isnan=isnan_v2 legacy_matmul=matmul "
    "linear_interp=linear_interp_v2 matmul=matmul_v2 matmul_with_flatten=mul max=reduce_max maximum=elementwise_max "
    "mean=reduce_mean mean_all=mean min=reduce_min minimum=elementwise_min multiply=elementwise_mul "
    "nearest_interp=nearest_interp_v2 nonzero=where_index numel=size one_hot=one_hot_v2 prod=reduce_prod "
    "remainder=elementwise_mod squeeze=squeeze2 subtract=elementwise_sub sum=reduce_sum topk=top_k_v2 "
    "transpose=transpose2 trilinear_interp=trilinear_interp_v2 unsqueeze=unsqueeze2";
// Only where PyTorch's name is not PIR's.
constexpr std::string_view kCanonicalToPir =
    "linear,addmm=linear_v2,matmul mm,mv,bmm,baddbmm,tensordot=matmul conv1d,convolution,_convolution=conv2d "
    "conv_transpose1d,conv_transpose2d=conv2d_transpose conv_transpose3d=conv3d_transpose "
    "scaled_dot_product_attention=flash_attn lstm,gru,rnn_tanh,rnn_relu=rnn sub,rsub=subtract mul=multiply "
    "div,true_divide=divide neg=scale native_layer_norm=layer_norm native_group_norm=group_norm "
    "native_batch_norm,_native_batch_norm_legit,_native_batch_norm_legit_no_training,"
    "_native_batch_norm_legit_functional=batch_norm _softmax,_safe_softmax=softmax _log_softmax=log_softmax "
    "cross_entropy_loss=cross_entropy_with_softmax nll_loss2d,nll_loss_nd,nll_loss_forward=nll_loss "
    "binary_cross_entropy=bce_loss binary_cross_entropy_with_logits=sigmoid_cross_entropy_with_logits "
    "smooth_l1_loss=huber_loss mse_loss=square,mean l1_loss=mean,abs kl_div=kldiv_loss "
    "norm,linalg_vector_norm,linalg_norm=p_norm tanhshrink=tanh_shrink silu=silu,swish "
    "view,_unsafe_view,reshape,unflatten,view_as,reshape_as=reshape,reshape2 permute,t=transpose cat=concat "
    "select,narrow=slice chunk,split_with_sizes=split clamp,clamp_min,clamp_max=clip masked_fill=where repeat=tile "
    "native_dropout=dropout pad,constant_pad_nd=pad3d,pad index_copy=scatter scatter,scatter_add=put_along_axis "
    "gather=take_along_axis zeros_like,ones_like=full_like "
    "max_pool1d,max_pool2d,avg_pool1d,avg_pool2d,adaptive_avg_pool1d,adaptive_avg_pool2d=pool2d "
    "max_pool3d,avg_pool3d,adaptive_avg_pool3d=pool3d "
    "max_pool2d_with_indices,adaptive_max_pool1d,adaptive_max_pool2d=max_pool2d_with_index "
    "upsample_nearest1d,upsample_nearest2d,upsample_nearest3d,_upsample_nearest_exact1d,_upsample_nearest_exact2d,"
    "_upsample_nearest_exact3d=nearest_interp upsample_linear1d=linear_interp "
    "upsample_bilinear2d,_upsample_bilinear2d_aa=bilinear_interp upsample_trilinear3d=trilinear_interp "
    "upsample_bicubic2d,_upsample_bicubic2d_aa=bicubic_interp";

std::vector<std::string_view> translate(std::string_view name, std::string_view table) {
  for (const std::string_view entry : split(table, ' ')) {
    const size_t equals = entry.find('=');
    if (isAmong(name, entry.substr(0, equals), ',')) return split(entry.substr(equals + 1), ',');
  }
  return {name};
}

}  // namespace

std::string legacyNameOfPirOp(std::string_view type) { return std::string(translate(type, kPirToLegacy).front()); }

LegacyNames legacyNamesOfCanonicalOp(std::string_view canonical) {
  LegacyNames names;
  for (const std::string_view type : translate(canonical, kCanonicalToPir)) names.push_back(legacyNameOfPirOp(type));
  return names;
}

PaddleList defaultPaddleList(std::string_view name, PrecisionSpec::Level level, DType low) {
  using Level = PrecisionSpec::Level;
  if (isAmong(name, kWhite) || (low == DType::Float16 && isAmong(name, kWhiteInFloat16))) return PaddleList::White;
  const bool isBlack =
      (level == Level::O1 && isAmong(name, kBlackAtO1)) || (level != Level::OD && isAmong(name, kBlackAtO1AndO2));
  return isBlack ? PaddleList::Black : PaddleList::Neither;
}

bool lacksPaddleKernel(std::string_view name, DType low) {
  return name == "rnn" || (low == DType::BFloat16 && isAmong(name, "fused_attention fused_feedforward"));
}

LegacyNames wellKnownLegacyNames() {
  LegacyNames names;
  for (const std::string_view list : {kWhite, kWhiteInFloat16, kBlackAtO1, kBlackAtO1AndO2, kPirToLegacy}) {
    for (const std::string_view entry : split(list, ' ')) names.emplace_back(split(entry, '=').back());
  }
  return names;
}

}  // namespace hookscope
