#pragma once

#include <QString>
#include <vector>

#include "ui/models/outline.h"

namespace hookscope::ui {

/// The part of an outline that a search leaves, as the rows of a tree. Any thread may make one.
class SiteSearch {
 public:
  SiteSearch() = default;
  /// Keeps the items whose name, class or type holds every word, with what they hold and what holds them.
  /// `*` stands for any text, and an empty search keeps all.
  SiteSearch(const Outline& outline, const QString& text);

  /// The outermost items that were found, in order.
  const std::vector<ItemId>& matches() const { return matches_; }
  /// The site that the text names in full, else the first whose own label it is, else the first match; or kNone.
  ItemId bestMatch() const { return bestMatch_; }

  /// Among its siblings; -1 for an item that is hidden.
  int rowOf(ItemId item) const { return item >= 0 && item < std::ssize(rows_) ? rows_[item].row : -1; }
  int childCount(ItemId item) const { return rows_[item].childCount; }
  ItemId child(ItemId item, int row) const { return children_[rows_[item].firstChild + row]; }

 private:
  class Words;
  struct Row {
    int row = -1;
    int firstChild = 0;
    int childCount = 0;
  };

  void keep(const Outline& outline, const Words& words, ItemId item, bool isFound);
  ItemId findBest(const Outline& outline, const QString& text) const;

  std::vector<Row> rows_;
  std::vector<ItemId> children_;
  std::vector<ItemId> matches_;
  ItemId bestMatch_ = kNone;
};

}  // namespace hookscope::ui
