#include "core/formats/onnx/families.h"
#include "core/ops/einsum.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"

namespace hookscope::onnx {
namespace {

Tensor gemm(const Arguments& a) {
  const auto factor = [&](const char* name, const char* flag) {
    const Tensor x = withRank(a[name], 2, name);
    return a.flag(flag, false) ? ops::transpose(x, 0, 1) : x;
  };
  return ops::matmulAdd(factor("A", "transA"), factor("B", "transB"), a.optionalTensor("C"), a.number("alpha", 1.0),
                        a.number("beta", 1.0));
}

}  // namespace

void addProducts(OpTable& table) {
  table.add("Gemm", "addmm", "A B C", gemm);
  table.add("com.microsoft.FusedGemm", "addmm", "A B C", [](const Arguments& a) {
    std::vector<double> alphas = a.numbers("activation_alpha", std::vector<double>());
    std::vector<double> betas =
        a.numbers(a.has("activation_gamma") ? "activation_gamma" : "activation_beta", std::vector<double>());
    return takeActivation(a.text("activation"), alphas, betas)(gemm(a));
  });
  table.add("com.microsoft.FusedMatMul", "matmul", "A B", [](const Arguments& a) {
    const auto factor = [&](const std::string& name) {
      const Tensor x = a.flag("transBatch" + name, false) ? ops::moveAxis(a[name], 0, -2) : a[name];
      return a.flag("trans" + name, false) && x.rank() > 1 ? ops::transpose(x, -1, -2) : x;
    };
    return ops::matmulAdd(factor("A"), factor("B"), {}, a.number("alpha", 1.0));
  });
  table.add("Einsum", "einsum", "", [](const Arguments& a) { return ops::einsum(a.text("equation"), inputsOf(a)); });
}

}  // namespace hookscope::onnx
