#include "core/formats/pt2/aten.h"

namespace hookscope::pt2 {

void AtenTable::addOne(std::string_view name, std::function<Tensor(const Arguments&)> run, Traits traits) {
  addMany(name, [run = std::move(run)](const Arguments& arguments) { return Tensors{run(arguments)}; }, traits);
}

void AtenTable::addMany(std::string_view name, std::function<Tensors(const Arguments&)> run, Traits traits) {
  ops_[std::string(name)] = std::make_shared<const Op>(Op{.canonical = std::string(name.substr(0, name.find('.'))),
                                                          .run = std::move(run),
                                                          .isView = traits.isView,
                                                          .hasGradient = traits.hasGradient});
}

std::shared_ptr<const Op> AtenTable::find(const std::string& name, const std::string& overload) const {
  auto found = ops_.find(name + "." + overload);
  if (found == ops_.end()) found = ops_.find(name);
  return found == ops_.end() ? nullptr : found->second;
}

const AtenTable& atenTable() {
  static const AtenTable table = [] {
    AtenTable result;
    addTensorOps(result);
    addNetworkOps(result);
    return result;
  }();
  return table;
}

}  // namespace hookscope::pt2
