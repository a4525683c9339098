#include <gtest/gtest.h>

#include <cstdlib>
#include <set>

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/formats/onnx/table.h"
#include "core/formats/paddle/op_table.h"
#include "core/formats/pt2/aten.h"
#include "core/formats/recurrent.h"

namespace hookscope {
namespace {

constexpr const char* kPage = "docs/ops.md";

constexpr const char* kIntroduction = R"(# Ops by format

Every op that Hookscope runs, in rows by the name that precision policies know it under: PyTorch's, if it has one.
`hookscope inspect MODEL` lists the ops of a model that are not here.

- † marks an op without a gradient.
- ‡ marks a composite op, whose inner ops are `op:NAME/INNER`.
- In `.pt2`, an op's in-place form (`add_`) and a view's copying form (`view_copy`) run too.

This page is generated from the readers' tables, and a test fails when it is out of date. To write it again:

    HOOKSCOPE_WRITE_DOCS=1 build/release/bin/formats_tests --gtest_filter='OpList.*'

)";

class OpList {
 public:
  void beginFormat(const std::string& title) { formats_.push_back(title); }

  void add(const std::string& canonical, const std::string& name, bool hasGradient = true, bool isComposite = false) {
    rows_[canonical][formats_.back()].insert(
        fmt::format("`{}`{}{}", name, hasGradient ? "" : " †", isComposite ? " ‡" : ""));
  }

  std::string markdown() const {
    std::string text = "| Op |";
    for (const std::string& format : formats_) text += " " + format + " |";
    text += "\n| --- |";
    for (size_t i = 0; i < formats_.size(); ++i) text += " --- |";
    for (auto [canonical, cells] : rows_) {
      text += fmt::format("\n| {0}{1}{0} |", canonical.starts_with('(') ? "" : "`", canonical);
      for (const std::string& format : formats_)
        text += " " + join({cells[format].begin(), cells[format].end()}, ", ") + " |";
    }
    return text + "\n";
  }

 private:
  std::vector<std::string> formats_;
  std::map<std::string, std::map<std::string, std::set<std::string>>> rows_;
};

void addPyTorch(OpList& list) {
  list.beginFormat("`.pt2`");
  for (const auto& [name, op] : pt2::atenTable().all()) {
    const bool isPython = name.starts_with("_operator.") || name.starts_with("math.") || name.starts_with("torch.");
    list.add(isPython ? "(arithmetic on sizes)" : op->canonical, name, op->hasGradient);
  }
  for (const std::string_view name : kRecurrentOps) list.add(std::string(name), std::string(name), true, true);
  list.add("scaled_dot_product_attention", "scaled_dot_product_attention", true, true);
  list.add("cond", "cond");
  list.add("while_loop", "while_loop");
}

/// A composite op gets its name for precision policies when it gets its body.
std::string canonicalOf(const std::function<void(Node&, GraphBuilder&)>& expand) {
  GraphBuilder builder;
  Node node;
  expand(node, builder);
  return node.op->canonical;
}

void addOnnx(OpList& list) {
  list.beginFormat("ONNX");
  for (const auto& [type, spec] : onnx::opTable().all()) {
    list.add(spec.expand ? canonicalOf(spec.expand) : spec.canonical, type, spec.trait != onnx::kNoGradient,
             spec.expand != nullptr);
  }
  list.add("(a stored tensor)", "Constant");
  list.add("cond", "If");
  list.add("while_loop", "Loop");
  list.add("while_loop", "Scan");
}

void addPaddle(OpList& list, bool isLegacy) {
  list.beginFormat(isLegacy ? "Paddle `.pdmodel`" : "Paddle `.json`");
  for (const auto& [name, spelling] : isLegacy ? paddle::opTable().legacyOps() : paddle::opTable().pirOps()) {
    if (!name.empty()) list.add(spelling->op->canonical, name, spelling->op->hasGradient, spelling->expand != nullptr);
  }
  list.add("cond", isLegacy ? "conditional_block" : "if");
  list.add("while_loop", "while");
  if (isLegacy) list.add("while_loop", "recurrent");
}

TEST(OpList, InTheDocsIsCurrent) {
  OpList list;
  addPyTorch(list);
  addOnnx(list);
  addPaddle(list, false);
  addPaddle(list, true);
  const std::string page = kIntroduction + list.markdown();
  if (std::getenv("HOOKSCOPE_WRITE_DOCS") != nullptr) writeFileAtomically(kPage, page);
  EXPECT_TRUE(readFile(kPage) == page) << kPage << " is out of date. Run this test with HOOKSCOPE_WRITE_DOCS=1.";
}

}  // namespace
}  // namespace hookscope
