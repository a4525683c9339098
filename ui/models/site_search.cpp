#include "ui/models/site_search.h"

#include <QStringList>
#include <algorithm>

#include "ui/theme/format.h"

namespace hookscope::ui {

class SiteSearch::Words {
 public:
  explicit Words(const QString& text) {
    for (const QString& word : text.split(' ', Qt::SkipEmptyParts)) {
      words_.push_back({word.split('*', Qt::SkipEmptyParts), word.contains(':')});
    }
  }

  bool isEmpty() const { return words_.empty(); }
  bool match(const Site& site) const {
    return std::ranges::all_of(words_, [&](const Word& word) { return word.matches(site); });
  }

 private:
  struct Word {
    QStringList parts;
    /// Every op's label starts with "op:", which a search for "op" or "value" does not mean.
    bool hasPrefix = false;

    bool isIn(const std::string& source) const {
      const QString text = toQt(source);
      qsizetype from = 0;
      for (const QString& part : parts) {
        from = text.indexOf(part, from, Qt::CaseInsensitive);
        if (from < 0) return false;
        from += part.size();
      }
      return true;
    }

    bool matches(const Site& site) const {
      if (std::ranges::any_of(site.aliases, [this](const std::string& alias) { return isIn(alias); })) return true;
      if (!hasPrefix) return isIn(site.name) || isIn(site.type) || isIn(site.plainType);
      return isIn(site.label()) || isIn(site.kind == SiteKind::Module ? "class:" + site.type : site.type) ||
             (site.kind == SiteKind::Op && isIn("type:" + site.plainType));
    }
  };

  std::vector<Word> words_;
};

SiteSearch::SiteSearch(const Outline& outline, const QString& text) : rows_(outline.size()) {
  const Words words(text);
  keep(outline, words, kRootSite, words.isEmpty());
  if (!matches_.empty()) bestMatch_ = findBest(outline, text);
}

void SiteSearch::keep(const Outline& outline, const Words& words, ItemId item, bool isFound) {
  if (!isFound && item != kRootSite && outline.isSite(item) && words.match(outline.sites()[item])) {
    matches_.push_back(item);
    isFound = true;
  }
  for (const ItemId child : outline[item].children) keep(outline, words, child, isFound);

  Row& own = rows_[item];
  own.firstChild = static_cast<int>(children_.size());
  for (const ItemId child : outline[item].children) {
    if (rows_[child].row < 0) continue;
    rows_[child].row = own.childCount++;
    children_.push_back(child);
  }
  if (isFound || own.childCount > 0) own.row = 0;  // Until its parent numbers it.
}

ItemId SiteSearch::findBest(const Outline& outline, const QString& text) const {
  const std::string name = text.toStdString();
  ItemId labelled = kNone;
  for (SiteId id = kRootSite + 1; outline.isSite(id); ++id) {
    if (rows_[id].row < 0) continue;
    const Site& site = outline.sites()[id];
    if (site.name == name || (name.ends_with(site.name) && site.label() == name)) return id;
    if (labelled == kNone && outline[id].label == text) labelled = id;
  }
  return labelled == kNone ? matches_.front() : labelled;
}

}  // namespace hookscope::ui
