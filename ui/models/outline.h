#pragma once

#include <QString>
#include <memory>
#include <span>
#include <vector>

#include "core/graph/model.h"

namespace hookscope::ui {

/// A site's id; or, past the last site, a group.
using ItemId = int32_t;

/// The sites as the tree and the graph arrange them. A long run of loose ops between modules, such as the one
/// that builds an attention mask, folds into a group, as do constants. An op's only value is shown as the op.
/// A module that is called several times has one group for each of its ops, and ops that give no tensor fold into one.
/// Hundreds of siblings fold into nested groups, so that no view has to lay out more than a few hundred at once.
class Outline {
 public:
  enum class Group : uint8_t { None, Run, Repeats, Bookkeeping };

  struct Item {
    ItemId parent = kNone;
    std::vector<ItemId> children;
    QString label;  ///< Relative to its parent.
    /// The innermost block that holds it: one layer of a stack, or a part outside any stack.
    SiteId block = kNoSite;
    bool isLeafModule = false;
    bool isMerged = false;  ///< A value that its op stands for.
    bool isUnknown = false;
    bool isBookkeeping = false;  ///< An op that only computes a size or checks something.
    Group group = Group::None;
    /// In a module that is called several times, the op that first took this one's place in a call.
    SiteId original = kNoSite;
    ValueId value = kNone;  ///< The value itself, or the first that the site gives out.
  };

  explicit Outline(std::shared_ptr<const Model> model);
  /// The last one that was made here, if it is this model's and is still held; so a worker can make it ahead.
  static std::shared_ptr<const Outline> of(const std::shared_ptr<const Model>& model);

  const SiteTree& sites() const { return model_->sites(); }
  int size() const { return static_cast<int>(items_.size()); }
  const Item& operator[](ItemId item) const { return items_[item]; }

  bool isSite(ItemId item) const { return item >= 0 && item < siteCount_; }
  bool is(ItemId item, SiteKind kind) const { return isSite(item) && sites()[item].kind == kind; }
  /// False for groups and for modules such as a ModuleList.
  bool runsItself(ItemId item) const { return isSite(item) && sites()[item].isCalled; }
  bool isWeight(ItemId item) const;
  bool holds(ItemId ancestor, ItemId item) const;
  ItemId shownAs(SiteId site) const { return items_[site].isMerged ? items_[site].parent : site; }
  /// The tensor that the item is or first gives out, as the file declares it; or null.
  const Value* declared(ItemId item) const;
  QString declaredShape(ItemId item) const;
  /// Its label, with its parent's if that is a bare number: `layer.3`.
  QString title(ItemId item) const;
  /// The whole name, as `at` spells it; the model's class for the root.
  QString fullName(ItemId item) const;
  /// A class, an op's type or a value's role.
  QString kindText(ItemId item) const;
  /// What to write after its label: its kind, or nothing if the label says that already.
  QString gloss(ItemId item) const;

 private:
  ItemId addGroup(Group kind, QString label, std::vector<ItemId> members);
  void adopt(ItemId parent, std::vector<ItemId> children);
  void arrangeChildren(SiteId site);
  std::vector<ItemId> foldRepeats(const std::vector<ItemId>& children);
  std::vector<ItemId> foldRuns(SiteId site, const std::vector<ItemId>& children);
  void divideChildren(ItemId parent);
  std::vector<ItemId> divide(ItemId parent, std::span<const ItemId> run, size_t firstNumber);
  QString labelOfPart(std::span<const ItemId> part, size_t firstNumber) const;
  void findBlocks();
  void declare(const Graph& graph);
  void findOriginals(const Graph& graph);

  std::shared_ptr<const Model> model_;
  ItemId siteCount_;
  std::vector<Item> items_;
};

}  // namespace hookscope::ui
