#include "core/ops/onednn.h"

#include <map>
#include <mutex>
#include <oneapi/dnnl/dnnl.hpp>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/threads.h"
#include "core/ops/layout.h"
#include "core/tensor/weight_cache.h"

namespace hookscope::ops::onednn {
namespace {

using Layout = dnnl::memory::desc;
using Dims = dnnl::memory::dims;
using Buffers = std::unordered_map<int, dnnl::memory>;

constexpr auto kFloat = dnnl::memory::data_type::f32;
constexpr size_t kMostPlans = 2048;

enum class Pass { Forward, ForwardWithBias, InputGradient, WeightGradient };

const dnnl::engine& cpu() {
  static const auto* const engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);  // Cached plans outlive statics.
  return *engine;
}

dnnl::stream& stream() {
  thread_local dnnl::stream instance(cpu());
  return instance;
}

Dims dimsOf(const Ints& values) { return {values.begin(), values.end()}; }

Layout imageLayout(const Shape& shape) {
  using Tag = dnnl::memory::format_tag;
  constexpr Tag kByRank[] = {Tag::nwc, Tag::nhwc, Tag::ndhwc};
  return {dimsOf(shape), kFloat, kByRank[shape.size() - 3]};
}

/// oneDNN gives the groups an axis of their own.
Dims groupedSizes(const Shape& weight, int64_t groups) {
  Dims sizes = dimsOf(weight);
  if (groups == 1) return sizes;
  sizes[0] /= groups;
  sizes.insert(sizes.begin(), groups);
  return sizes;
}

Layout weightLayout(const Tensor& weight, int64_t groups) {
  const Dims sizes = groupedSizes(weight.shape(), groups);
  Dims strides = dimsOf(weight.strides());
  if (groups > 1) strides.insert(strides.begin(), strides[0] * sizes[1]);
  // The stride of an axis of size 1 is arbitrary here, but oneDNN checks it for overlap.
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) strides[axis] = weight.count();
  }
  return {sizes, kFloat, strides};
}

dnnl::memory wrap(const Layout& layout, const void* data) { return {layout, cpu(), const_cast<void*>(data)}; }

void reorder(dnnl::memory from, dnnl::memory to) {
  dnnl::reorder(from, to).execute(stream(), from, to);
  stream().wait();
}

/// A compiled kernel. It owns no scratch memory, so threads may share it.
struct Plan {
  dnnl::primitive primitive;
  Layout input, weight, bias, output, scratch;

  void run(Buffers buffers) const {
    const std::shared_ptr<void> block = allocateBlock(scratch.get_size());
    buffers[DNNL_ARG_SCRATCHPAD] = wrap(scratch, block.get());
    primitive.execute(stream(), buffers);
    stream().wait();
  }
};

template <class Primitive, class... Settings>
typename Primitive::primitive_desc describe(const dnnl::convolution_forward::primitive_desc* forward,
                                            const Settings&... settings) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  constexpr bool kIsForward = std::is_same_v<Primitive, dnnl::convolution_forward>;
#if DNNL_VERSION_MAJOR >= 3
  if constexpr (kIsForward) {
    return {cpu(), settings..., attributes};
  } else {
    return {cpu(), settings..., *forward, attributes};
  }
#else
  const typename Primitive::desc operation(settings...);
  if constexpr (kIsForward) {
    return {operation, attributes, cpu()};
  } else {
    return {operation, attributes, cpu(), *forward};
  }
#endif
}

Plan makePlan(const Convolution& convolution, Pass pass) {
  // Winograd's algorithm would round differently, and spread an infinity over its tile.
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  Plan plan{.input = imageLayout(convolution.input), .output = imageLayout(convolution.output)};
  if (pass == Pass::ForwardWithBias) plan.bias = Layout({convolution.output[1]}, kFloat, dnnl::memory::format_tag::a);
  const Layout anyWeight(groupedSizes(convolution.weight, convolution.groups), kFloat, dnnl::memory::format_tag::any);
  const Dims stride = dimsOf(convolution.window.stride);
  const Dims before = dimsOf(convolution.window.padBefore);
  const Dims after = dimsOf(convolution.window.padAfter);
  Dims gaps = dimsOf(convolution.window.dilation);
  for (auto& gap : gaps) --gap;

  const auto adopt = [&](const dnnl::primitive_desc& description, const Layout& weight) {
    plan.primitive = dnnl::primitive(description);
    plan.weight = weight;
    plan.scratch = description.scratchpad_desc();
    return plan;
  };
  const bool isForward = pass == Pass::Forward || pass == Pass::ForwardWithBias;
  const auto forward = describe<dnnl::convolution_forward>(
      nullptr, isForward ? dnnl::prop_kind::forward_inference : dnnl::prop_kind::forward_training, kDirect, plan.input,
      anyWeight, plan.bias, plan.output, stride, gaps, before, after);
  if (isForward) return adopt(forward, forward.weights_desc());
  if (pass == Pass::InputGradient) {
    const auto backward = describe<dnnl::convolution_backward_data>(&forward, kDirect, plan.input, anyWeight,
                                                                    plan.output, stride, gaps, before, after);
    return adopt(backward, backward.weights_desc());
  }
  const auto backward = describe<dnnl::convolution_backward_weights>(&forward, kDirect, plan.input, anyWeight,
                                                                     plan.output, stride, gaps, before, after);
  return adopt(backward, backward.diff_weights_desc());
}

std::shared_ptr<const Plan> planFor(const Convolution& convolution, Pass pass) {
  const Window& window = convolution.window;
  Ints key{static_cast<int64_t>(pass), threadCount(), convolution.groups};
  for (const Ints* part : {&convolution.input, &convolution.weight, &convolution.output, &window.stride,
                           &window.dilation, &window.padBefore, &window.padAfter}) {
    key.insert(key.end(), part->begin(), part->end());
  }
  static std::mutex mutex;
  static auto& plans = *new std::map<Ints, std::shared_ptr<const Plan>>;
  const std::lock_guard lock(mutex);
  if (const auto found = plans.find(key); found != plans.end()) return found->second;
  if (plans.size() >= kMostPlans) plans.clear();
  try {
    return plans[key] = std::make_shared<const Plan>(makePlan(convolution, pass));
  } catch (const dnnl::error& failure) {
    fail("oneDNN cannot convolve {} with a weight of {}: {}", toString(convolution.input), toString(convolution.weight),
         failure.what());
  }
}

struct PackedWeight {
  Layout layout;
  std::shared_ptr<void> block;
};

std::shared_ptr<const PackedWeight> packOnce(const Convolution& convolution, const Tensor& weight, const Layout& layout,
                                             Pass pass) {
  const size_t bytes = layout.get_size();
  const WeightCache cache(weight, pass == Pass::InputGradient ? "packed for the gradient" : "packed", bytes);
  // Another input size may choose another kernel, and so another layout.
  if (auto packed = cache.find<PackedWeight>(); packed && packed->layout == layout) return packed;
  const std::shared_ptr<void> block = cache.keeps() ? allocateLasting(bytes) : allocateBlock(bytes);
  const Tensor shaped = reshape(weight.detached(), convolution.weight);
  const Tensor dense = shaped.isDense() ? shaped : shaped.contiguous();
  reorder(wrap(weightLayout(dense, convolution.groups), dense.data<float>()), wrap(layout, block.get()));
  return cache.offer(PackedWeight{layout, block});
}

Tensor emptyImage(const Shape& shape) { return Tensor::empty(DType::Float32, shape, channelsLastStrides(shape)); }

}  // namespace

void multiply(Matrix a, Matrix b, float* out, int64_t rows, int64_t columns, int64_t depth, bool accumulate) {
  if (dnnl_sgemm(a.isTransposed ? 'T' : 'N', b.isTransposed ? 'T' : 'N', rows, columns, depth, 1, a.data, a.pitch,
                 b.data, b.pitch, accumulate ? 1 : 0, out, columns) != dnnl_success) {
    fail("oneDNN cannot multiply [{}, {}] by [{}, {}]", rows, depth, depth, columns);
  }
}

bool isSlowOnWideWindows() {
  static const dnnl::cpu_isa isa = dnnl::get_effective_cpu_isa();
  return isa == dnnl::cpu_isa::avx2 || isa == dnnl::cpu_isa::avx2_vnni;
}

Tensor multiplyByWeight(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const int64_t rows = x.size(0);
  const int64_t depth = x.size(1);
  const int64_t columns = weight.size(0);
  const Convolution convolution{{1, depth, rows}, {columns, depth, 1}, {1, columns, rows}, Window{}.completed(1)};
  const Tensor image = x.viewAs(convolution.input, {x.count(), x.strides()[1], x.strides()[0]}, x.offset());
  return convolve(convolution, image, weight, bias).viewAs({rows, columns}, {columns, 1}, 0);
}

Tensor convolve(const Convolution& convolution, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const auto plan = planFor(convolution, bias.defined() ? Pass::ForwardWithBias : Pass::Forward);
  const auto packed = packOnce(convolution, weight, plan->weight, Pass::Forward);
  const Tensor image = toChannelsLast(x);
  const Tensor offsets = bias.defined() ? bias.contiguous() : bias;
  Tensor result = emptyImage(convolution.output);
  Buffers buffers{{DNNL_ARG_SRC, wrap(plan->input, image.data<float>())},
                  {DNNL_ARG_WEIGHTS, wrap(plan->weight, packed->block.get())},
                  {DNNL_ARG_DST, wrap(plan->output, result.data<float>())}};
  if (offsets.defined()) buffers[DNNL_ARG_BIAS] = wrap(plan->bias, offsets.data<float>());
  plan->run(std::move(buffers));
  return result;
}

Tensor inputGradient(const Convolution& convolution, const Tensor& grad, const Tensor& weight) {
  const auto plan = planFor(convolution, Pass::InputGradient);
  const auto packed = packOnce(convolution, weight, plan->weight, Pass::InputGradient);
  const Tensor image = toChannelsLast(grad);
  Tensor result = emptyImage(convolution.input);
  plan->run({{DNNL_ARG_DIFF_DST, wrap(plan->output, image.data<float>())},
             {DNNL_ARG_WEIGHTS, wrap(plan->weight, packed->block.get())},
             {DNNL_ARG_DIFF_SRC, wrap(plan->input, result.data<float>())}});
  return result;
}

Tensor weightGradient(const Convolution& convolution, const Tensor& grad, const Tensor& x) {
  const auto plan = planFor(convolution, Pass::WeightGradient);
  const Tensor image = toChannelsLast(x);
  const Tensor gradImage = toChannelsLast(grad);
  const std::shared_ptr<void> packed = allocateBlock(plan->weight.get_size());
  plan->run({{DNNL_ARG_SRC, wrap(plan->input, image.data<float>())},
             {DNNL_ARG_DIFF_DST, wrap(plan->output, gradImage.data<float>())},
             {DNNL_ARG_DIFF_WEIGHTS, wrap(plan->weight, packed.get())}});
  Tensor result = Tensor::empty(DType::Float32, convolution.weight);
  reorder(wrap(plan->weight, packed.get()), wrap(weightLayout(result, convolution.groups), result.data<float>()));
  return result;
}

}  // namespace hookscope::ops::onednn
