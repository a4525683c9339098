#include "ui/models/outline.h"

#include <QStringList>
#include <algorithm>
#include <array>
#include <utility>

#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

constexpr size_t kShortestGroup = 5;
// A block's own ops are what one opens it to see.
constexpr size_t kShortestGroupInBlock = 24;
constexpr size_t kFewestFoldedConstants = 2;
constexpr size_t kMostSiblings = 200;
constexpr size_t kSmallestPart = 100;
constexpr size_t kMostParts = 30;

bool isIndex(const QString& label) {
  return !label.isEmpty() && std::all_of(label.begin(), label.end(), [](QChar c) { return c.isDigit(); });
}

QString labelOf(const SiteTree& sites, const Site& site) {
  if (site.parent == kNoSite) return site.type.empty() ? "model" : toQt(site.type);
  const std::string& outer = sites[site.parent].name;
  const bool isPrefixed = site.name.size() > outer.size() + 1 && site.name.starts_with(outer) &&
                          (site.name[outer.size()] == '.' || site.name[outer.size()] == '/');
  return toQt(std::string_view(site.name).substr(isPrefixed ? outer.size() + 1 : 0));
}

QString shapeOf(const Value& value) {
  if (!value.shape) return {};
  QStringList sizes;
  for (const Dimension& size : *value.shape) {
    // PyTorch's own symbols, such as s43, tell the user nothing.
    const bool isGenerated = size.symbol.size() > 1 && size.symbol[0] == 's' && QChar(size.symbol[1]).isDigit();
    sizes << (size.isDynamic() ? (isGenerated ? "?" : toQt(size.symbol)) : QString::number(size.size));
  }
  return sizes.empty() ? "scalar" : sizes.join(u'×');
}

}  // namespace

Outline::Outline(std::shared_ptr<const Model> model)
    : model_(std::move(model)), siteCount_(static_cast<ItemId>(sites().size())) {
  items_.reserve(siteCount_ + siteCount_ / 2);
  items_.resize(siteCount_);
  for (SiteId site = 0; isSite(site); ++site) {
    const std::vector<SiteId>& children = sites()[site].children;
    const auto isModule = [this](SiteId other) { return is(other, SiteKind::Module); };
    items_[site].label = labelOf(sites(), sites()[site]);
    items_[site].isLeafModule = isModule(site) && runsItself(site) && std::ranges::none_of(children, isModule);
  }
  findBlocks();
  for (SiteId site = 0; isSite(site); ++site) arrangeChildren(site);
  for (ItemId item = size() - 1; item >= 0; --item) {
    if (items_[item].children.size() > kMostSiblings && !is(item, SiteKind::Op)) divideChildren(item);
  }
  declare(model_->graph);
}

void Outline::arrangeChildren(SiteId site) {
  const std::vector<SiteId>& children = sites()[site].children;
  const auto count = [&](SiteKind kind) {
    return std::count_if(children.begin(), children.end(), [&](SiteId child) { return is(child, kind); });
  };
  const bool holdsModules = count(SiteKind::Module) > 0;
  const bool hasOneValue = is(site, SiteKind::Op) && count(SiteKind::Value) == 1;
  const size_t shortestGroup = items_[site].block == kNoSite ? kShortestGroup : kShortestGroupInBlock;

  const auto isConstant = [this](SiteId child) {
    return is(child, SiteKind::Value) && sites()[child].role == ValueRole::Constant;
  };
  const auto adopt = [this](ItemId parent, ItemId child) {
    items_[child].parent = parent;
    if (!items_[child].isMerged) items_[parent].children.push_back(child);
  };
  for (size_t first = 0; first < children.size();) {
    size_t end = first + 1;
    const bool areOps = is(children[first], SiteKind::Op);
    const auto isAlike = [&](SiteId other) { return areOps ? is(other, SiteKind::Op) : isConstant(other); };
    if (isAlike(children[first])) {
      while (end < children.size() && isAlike(children[end])) ++end;
    }
    ItemId parent = site;
    if (areOps ? holdsModules && end - first >= shortestGroup : end - first >= kFewestFoldedConstants) {
      parent = size();
      items_.push_back({.label = formatCount(static_cast<int64_t>(end - first), areOps ? "op" : "constant")});
      adopt(site, parent);
    }
    for (; first < end; ++first) {
      const SiteId child = children[first];
      items_[child].isMerged = hasOneValue && is(child, SiteKind::Value) && sites()[child].name == sites()[site].name;
      adopt(parent, child);
    }
  }
}

void Outline::divideChildren(ItemId parent) {
  const std::vector<ItemId> all = std::exchange(items_[parent].children, {});
  // Inputs and weights come first, and are kept apart from what runs.
  const auto kindOf = [this](ItemId item) {
    while (!isSite(item)) item = items_[item].children.front();
    return isWeight(item) ? ValueRole::Parameter : sites()[item].role;
  };
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find_if(first, all.end(), [&](ItemId item) { return kindOf(item) != kindOf(*first); });
    const std::vector<ItemId> parts =
        end - first > kMostSiblings ? divide(parent, {first, end}, 1) : std::vector(first, end);
    items_[parent].children.insert(items_[parent].children.end(), parts.begin(), parts.end());
    first = end;
  }
}

std::vector<ItemId> Outline::divide(ItemId parent, std::span<const ItemId> run, size_t firstNumber) {
  if (run.size() <= kSmallestPart) {
    for (const ItemId item : run) items_[item].parent = parent;
    return {run.begin(), run.end()};
  }
  size_t length = kSmallestPart;
  while (length * kMostParts < run.size()) length *= 10;
  std::vector<ItemId> groups;
  for (size_t first = 0; first < run.size(); first += length) {
    const std::span<const ItemId> part = run.subspan(first, std::min(length, run.size() - first));
    const ItemId group = groups.emplace_back(size());
    items_.push_back({.parent = parent, .label = labelOfPart(part, firstNumber + first)});
    std::vector<ItemId> children = divide(group, part, firstNumber + first);
    items_[group].children = std::move(children);
  }
  return groups;
}

QString Outline::labelOfPart(std::span<const ItemId> part, size_t firstNumber) const {
  const QString& first = items_[part.front()].label;
  const QString& last = items_[part.back()].label;
  if (is(part.front(), SiteKind::Module) && isIndex(first) && isIndex(last)) return first + u'–' + last;
  const auto areAll = [&](SiteKind kind) {
    return std::ranges::all_of(part, [&](ItemId item) { return is(item, kind); });
  };
  const QString noun = areAll(SiteKind::Op) ? "ops" : (areAll(SiteKind::Value) ? "tensors" : "parts");
  const auto number = static_cast<int64_t>(firstNumber);
  return noun + ' ' + formatCount(number) + u'–' + formatCount(number + std::ssize(part) - 1);
}

void Outline::findBlocks() {
  // A stack is a numbered list of modules that hold modules themselves.
  std::vector<bool> holdsStack(sites().size());
  for (auto site = static_cast<SiteId>(sites().size()) - 1; site > kRootSite; --site) {
    const bool isLayer = is(site, SiteKind::Module) && isIndex(items_[site].label) && !items_[site].isLeafModule;
    if (isLayer || holdsStack[site]) holdsStack[sites()[site].parent] = true;
  }
  for (SiteId site = kRootSite + 1; isSite(site); ++site) {
    const SiteId outer = items_[sites()[site].parent].block;
    const bool isBlock = outer == kNoSite && is(site, SiteKind::Module) && runsItself(site) && !holdsStack[site];
    items_[site].block = isBlock ? site : outer;
  }
}

void Outline::declare(const Graph& graph) {
  const auto give = [&](SiteId site, ValueId id) {
    if (site != kNoSite && items_[site].value == kNone) items_[site].value = id;
  };
  for (ValueId value = 0; value < static_cast<ValueId>(graph.values.size()); ++value) {
    give(graph.values[value].site, value);
  }
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) give(node.site, output);
    if (node.site != kNoSite) items_[node.site].isUnknown = node.kind == Node::Kind::Plain && !node.op;
  }
  for (const ModuleCall& call : graph.calls) call.result.forEachLeaf([&](ValueId value) { give(call.site, value); });
}

const Value* Outline::declared(ItemId item) const {
  const Value* value = items_[item].value == kNone ? nullptr : &model_->graph.values[items_[item].value];
  return value && !value->isNumber ? value : nullptr;
}

QString Outline::declaredShape(ItemId item) const { return declared(item) ? shapeOf(*declared(item)) : QString(); }

bool Outline::isWeight(ItemId item) const {
  return is(item, SiteKind::Value) && sites()[item].role != ValueRole::Computed &&
         sites()[item].role != ValueRole::Input;
}

bool Outline::holds(ItemId ancestor, ItemId item) const {
  while (item != kNone && item != ancestor) item = items_[item].parent;
  return item != kNone;
}

QString Outline::title(ItemId item) const {
  const QString& label = items_[item].label;
  const SiteId outer = isSite(item) ? sites()[item].parent : kNoSite;
  return isIndex(label) && outer > kRootSite ? items_[outer].label + '.' + label : label;
}

QString Outline::fullName(ItemId item) const {
  return isSite(item) && item != kRootSite ? toQt(sites()[item].label()) : items_[item].label;
}

QString Outline::kindText(ItemId item) const {
  if (!isSite(item)) {
    ItemId first = item;
    ItemId last = item;
    while (!isSite(first)) first = items_[first].children.front();
    while (!isSite(last)) last = items_[last].children.back();
    return title(first) + " … " + title(last);
  }
  if (item == kRootSite) return "the whole model";
  constexpr std::array kRoles{"value", "input", "parameter", "buffer", "constant"};
  const Site& site = sites()[item];
  return site.kind == SiteKind::Value ? kRoles[static_cast<size_t>(site.role)] : toQt(site.type);
}

}  // namespace hookscope::ui
