#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "core/tensor/tensor.h"

namespace hookscope {

/// A Python value that is no tensor. std::monostate is `None`.
using Constant = std::variant<std::monostate, bool, int64_t, double, std::string, DType>;
/// As Python prints it.
std::string toString(const Constant& constant);

enum class TreeKind : uint8_t { Constant, Leaf, List, Dict };

/// What Python passes around: constants and leaves, nested in lists and dicts. The default is `None`.
template <class Leaf>
struct Tree {
  TreeKind kind = TreeKind::Constant;
  Leaf leaf{};
  Constant constant;
  std::vector<Tree> items;
  std::vector<std::string> keys;  ///< One for each item of a dict. A list has them if its items have names too.

  static Tree of(Leaf value) { return {.kind = TreeKind::Leaf, .leaf = std::move(value)}; }
  static Tree literal(Constant value) { return {.constant = std::move(value)}; }
  static Tree list(std::vector<Tree> values = {}) { return {.kind = TreeKind::List, .items = std::move(values)}; }
  static Tree listOf(const std::vector<Leaf>& leaves) {
    Tree result = list();
    for (const Leaf& value : leaves) result.items.push_back(of(value));
    return result;
  }
  static Tree dict() { return {.kind = TreeKind::Dict}; }

  bool isLeaf() const { return kind == TreeKind::Leaf; }
  bool isConstant() const { return kind == TreeKind::Constant; }
  bool isNone() const { return isConstant() && constant.index() == 0; }

  void add(std::string key, Tree value) {
    keys.push_back(std::move(key));
    items.push_back(std::move(value));
  }
  const Tree* find(std::string_view key) const {
    for (size_t i = 0; i < keys.size(); ++i) {
      if (keys[i] == key) return &items[i];
    }
    return nullptr;
  }
  Tree* find(std::string_view key) { return const_cast<Tree*>(static_cast<const Tree*>(this)->find(key)); }

  /// In the framework's flattening order.
  template <class Visit>
  void forEachLeaf(const Visit& visit) const {
    if (isLeaf()) visit(leaf);
    for (const Tree& item : items) item.forEachLeaf(visit);
  }
  template <class Visit>
  void forEachLeaf(const Visit& visit) {
    if (isLeaf()) visit(leaf);
    for (Tree& item : items) item.forEachLeaf(visit);
  }
  std::vector<Leaf> leaves() const {
    std::vector<Leaf> result;
    forEachLeaf([&](const Leaf& value) { result.push_back(value); });
    return result;
  }

  /// The same structure with other leaves.
  template <class Map>
  auto map(const Map& mapLeaf) const -> Tree<std::decay_t<decltype(mapLeaf(leaf))>> {
    Tree<std::decay_t<decltype(mapLeaf(leaf))>> result{.kind = kind, .constant = constant, .keys = keys};
    if (isLeaf()) result.leaf = mapLeaf(leaf);
    result.items.reserve(items.size());
    for (const Tree& item : items) result.items.push_back(item.map(mapLeaf));
    return result;
  }
};

/// A value while the model runs.
using Object = Tree<Tensor>;

}  // namespace hookscope
