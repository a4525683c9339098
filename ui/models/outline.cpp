#include "ui/models/outline.h"

#include <QStringList>
#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "ui/models/value_text.h"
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
  // An ONNX exporter spells out the path of modules, which the tree shows anyway.
  if (site.kind != SiteKind::Module && site.name.starts_with('/') && !site.name.ends_with('/')) {
    return toQt(std::string_view(site.name).substr(site.name.rfind('/') + 1));
  }
  const std::string& outer = sites[site.parent].name;
  const bool isPrefixed = site.name.size() > outer.size() + 1 && site.name.starts_with(outer) &&
                          (site.name[outer.size()] == '.' || site.name[outer.size()] == '/');
  return toQt(std::string_view(site.name).substr(isPrefixed ? outer.size() + 1 : 0));
}

bool givesTensor(const Graph& graph, const Node& node) {
  return std::ranges::any_of(node.outputs,
                             [&](ValueId output) { return output != kNone && !graph.values[output].isNumber; });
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
  declare(model_->graph);
  findOriginals(model_->graph);
  for (SiteId site = 0; isSite(site); ++site) arrangeChildren(site);
  for (ItemId item = size() - 1; item >= 0; --item) {
    if (items_[item].children.size() > kMostSiblings && !is(item, SiteKind::Op)) divideChildren(item);
  }
}

std::shared_ptr<const Outline> Outline::of(const std::shared_ptr<const Model>& model) {
  static std::mutex mutex;
  static std::weak_ptr<const Outline> newest;
  std::unique_lock lock(mutex);
  if (auto held = newest.lock(); held && held->model_ == model) return held;
  lock.unlock();
  auto made = std::make_shared<const Outline>(model);
  lock.lock();
  newest = made;
  return made;
}

ItemId Outline::addGroup(Group kind, QString label, std::vector<ItemId> members) {
  items_.push_back({.label = std::move(label), .group = kind});
  adopt(size() - 1, std::move(members));
  return size() - 1;
}

void Outline::adopt(ItemId parent, std::vector<ItemId> children) {
  for (const ItemId child : children) items_[child].parent = parent;
  std::erase_if(children, [this](ItemId child) { return items_[child].isMerged; });
  items_[parent].children = std::move(children);
}

void Outline::arrangeChildren(SiteId site) {
  const std::vector<SiteId>& all = sites()[site].children;
  if (all.empty()) return;
  const auto isValue = [this](SiteId child) { return is(child, SiteKind::Value); };
  if (is(site, SiteKind::Op) && std::ranges::count_if(all, isValue) == 1) {
    const SiteId value = *std::ranges::find_if(all, isValue);
    items_[value].isMerged = sites()[value].name == sites()[site].name;
  }
  std::vector<ItemId> children;
  std::vector<ItemId> bookkeeping;
  for (const SiteId child : all) (items_[child].isBookkeeping ? bookkeeping : children).push_back(child);
  children = foldRuns(site, foldRepeats(children));
  if (!bookkeeping.empty()) {
    const QString label = formatCount(std::ssize(bookkeeping), "size op");
    children.push_back(addGroup(Group::Bookkeeping, label, std::move(bookkeeping)));
  }
  adopt(site, std::move(children));
}

std::vector<ItemId> Outline::foldRepeats(const std::vector<ItemId>& children) {
  std::map<SiteId, std::vector<ItemId>> byOriginal;
  for (const ItemId child : children) {
    if (items_[child].original != kNoSite) byOriginal[items_[child].original].push_back(child);
  }
  std::vector<ItemId> folded;
  for (const ItemId child : children) {
    const auto alike = byOriginal.find(items_[child].original);
    if (alike == byOriginal.end() || alike->second.size() == 1) {
      folded.push_back(child);
    } else if (child == alike->second.front()) {
      const QString label = toQt(sites()[child].plainType) + " ×" + formatCount(std::ssize(alike->second));
      folded.push_back(addGroup(Group::Repeats, label, alike->second));
    }
  }
  return folded;
}

std::vector<ItemId> Outline::foldRuns(SiteId site, const std::vector<ItemId>& children) {
  const auto isOp = [this](ItemId child) { return is(child, SiteKind::Op); };
  const auto isConstant = [this](ItemId child) {
    return is(child, SiteKind::Value) && sites()[child].role == ValueRole::Constant;
  };
  const bool holdsModules = std::ranges::any_of(children, [this](ItemId child) { return is(child, SiteKind::Module); });
  const size_t shortestGroup = items_[site].block == kNoSite ? kShortestGroup : kShortestGroupInBlock;
  std::vector<ItemId> folded;
  for (auto first = children.begin(); first != children.end();) {
    const bool areOps = isOp(*first);
    const auto isAlike = [&](ItemId other) { return areOps ? isOp(other) : isConstant(other); };
    const auto end = std::max(first + 1, std::find_if_not(first, children.end(), isAlike));
    const size_t length = end - first;
    if (areOps ? holdsModules && length >= shortestGroup : length >= kFewestFoldedConstants) {
      folded.push_back(addGroup(Group::Run, formatCount(end - first, areOps ? "op" : "constant"), {first, end}));
    } else {
      folded.insert(folded.end(), first, end);
    }
    first = end;
  }
  return folded;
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
    items_.push_back({.parent = parent, .label = labelOfPart(part, firstNumber + first), .group = Group::Run});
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
    if (node.site == kNoSite) continue;
    Item& item = items_[node.site];
    item.isUnknown = node.kind == Node::Kind::Plain && !node.op;
    item.isBookkeeping = !item.isUnknown && !givesTensor(graph, node);
  }
  for (const ModuleCall& call : graph.calls) call.result.forEachLeaf([&](ValueId value) { give(call.site, value); });
}

void Outline::findOriginals(const Graph& graph) {
  std::vector<int> callsOf(siteCount_);
  for (const ModuleCall& call : graph.calls) {
    if (call.site != kNoSite) ++callsOf[call.site];
  }
  // An op's place in a call is its type, and how many of that type came before it.
  std::vector<std::map<std::string_view, int>> openCalls(1);
  std::map<std::tuple<SiteId, std::string_view, int>, SiteId> originals;
  forEachStep(graph, graph.main, [&](const Step& step) {
    if (step.kind == Step::Kind::Enter) openCalls.emplace_back();
    if (step.kind == Step::Kind::Leave) openCalls.pop_back();
    const SiteId op = step.kind == Step::Kind::Run ? graph.nodes[step.index].site : kNoSite;
    if (op == kNoSite || callsOf[sites()[op].parent] < 2 || items_[op].isBookkeeping) return;
    const Site& site = sites()[op];
    items_[op].original =
        originals.try_emplace({site.parent, site.type, openCalls.back()[site.type]++}, op).first->second;
  });
}

const Value* Outline::declared(ItemId item) const {
  const Value* value = items_[item].value == kNone ? nullptr : &model_->graph.values[items_[item].value];
  return value && !value->isNumber ? value : nullptr;
}

QString Outline::declaredShape(ItemId item) const {
  const Value* value = declared(item);
  return value && value->shape ? declaredShapeText(*value) : QString();
}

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
    return first == last ? title(first) : title(first) + " … " + title(last);
  }
  if (item == kRootSite) return "the whole model";
  constexpr std::array kRoles{"value", "input", "parameter", "buffer", "constant"};
  const Site& site = sites()[item];
  return site.kind == SiteKind::Value ? kRoles[static_cast<size_t>(site.role)] : toQt(site.type);
}

QString Outline::gloss(ItemId item) const {
  const Group group = items_[item].group;
  if (item == kRootSite || group == Group::Repeats || group == Group::Bookkeeping) return {};
  if (!is(item, SiteKind::Op)) return kindText(item);
  const QString type = toQt(sites()[item].plainType);
  return items_[item].label.contains(type, Qt::CaseInsensitive) ? QString() : type;
}

}  // namespace hookscope::ui
