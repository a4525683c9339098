#pragma once

#include <QString>
#include <QStringList>
#include <string>

#include "core/graph/graph.h"
#include "ui/theme/format.h"

namespace hookscope::ui {

/// `['mask']`, as an expression spells it.
QString subscript(const std::string& key);

/// `batch×8×32`. A size that can vary and has no name that a user knows is given as it was at export, or as `?`.
QString declaredShapeText(const Value& value);

/// A tree that holds no tensor, as Python prints it.
template <class Leaf>
QString constantText(const Tree<Leaf>& tree) {
  if (tree.isConstant()) return toQt(toString(tree.constant));
  const bool isDict = tree.kind == TreeKind::Dict;
  QStringList items;
  for (size_t i = 0; i < tree.items.size(); ++i) {
    items << (isDict ? "'" + toQt(tree.keys[i]) + "': " : QString()) + constantText(tree.items[i]);
  }
  return (isDict ? "{" : "[") + items.join(", ") + (isDict ? "}" : "]");
}

}  // namespace hookscope::ui
