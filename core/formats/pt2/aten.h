#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/graph/op.h"

namespace hookscope::pt2 {

/// PyTorch's ops, each spelt in terms of core/ops. Arguments have their ATen schema's names, and the file leaves
/// defaults out. The reader finds `add_` under `add` and `view_copy` under `view`, so neither is listed.
class AtenTable {
 public:
  struct Traits {
    bool isView = false;
    bool hasGradient = true;
  };
  static constexpr Traits kView{true, true};
  static constexpr Traits kNoGradient{false, false};

  /// `name` is `softmax` for all its overloads, or `max.dim` for one, which then wins. Python's own operators on
  /// sizes go by their whole target, such as `_operator.mul`. `run` returns a Tensor or Tensors.
  template <class Run>
  void add(std::string_view name, Run run, Traits traits = {false, true}) {
    if constexpr (std::is_same_v<std::invoke_result_t<Run, const Arguments&>, Tensors>) {
      addMany(name, run, traits);
    } else {
      addOne(name, run, traits);
    }
  }
  template <class Run>
  void add(std::initializer_list<std::string_view> names, Run run, Traits traits = {false, true}) {
    for (const std::string_view name : names) add(name, run, traits);
  }

  /// Null if there is none.
  std::shared_ptr<const Op> find(const std::string& name, const std::string& overload) const;
  const auto& all() const { return ops_; }

 private:
  void addOne(std::string_view name, std::function<Tensor(const Arguments&)> run, Traits traits);
  void addMany(std::string_view name, std::function<Tensors(const Arguments&)> run, Traits traits);

  std::map<std::string, std::shared_ptr<const Op>, std::less<>> ops_;
};

const AtenTable& atenTable();

/// Element-wise ops, reductions, layout, indexing, creation, casts and arithmetic on sizes.
void addTensorOps(AtenTable& table);
/// Matrix products, convolution, pooling, norms, softmax, dropout, resizing and losses.
void addNetworkOps(AtenTable& table);

}  // namespace hookscope::pt2
