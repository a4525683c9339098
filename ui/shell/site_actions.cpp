#include "ui/shell/site_actions.h"

#include <QClipboard>
#include <QGuiApplication>
#include <algorithm>
#include <array>

#include "ui/shell/actions.h"
#include "ui/theme/marks.h"
#include "ui/theme/theme.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

struct Offer {
  Attachment attachment;
  const char* name;
  const char* text;
  const char* keys;
  const char* familyKeys;
};
constexpr std::array<Offer, 7> kOffers{{
    {Attachment::Pre, "pre", "&Pre hook", "Ctrl+1", "Alt+1"},
    {Attachment::PreWithKwargs, "kwargs", "Pre hook with &kwargs", "Ctrl+2", "Alt+2"},
    {Attachment::Forward, "forward", "&Forward hook", "Ctrl+3", "Alt+3"},
    {Attachment::Gradient, "gradient", "&Gradient hook", "Ctrl+4", "Alt+4"},
    {Attachment::StateDict, "state_dict", "&State-dict hook", "Ctrl+5", "Alt+5"},
    {Attachment::Float32, "float32", "Keep in float&32", "Ctrl+6", "Alt+6"},
    {Attachment::Breakpoint, "breakpoint", "&Breakpoint", "F9", "Shift+F9"},
}};

QIcon iconOfOffer(Attachment attachment) {
  if (attachment == Attachment::Pre || attachment == Attachment::PreWithKwargs) return iconOf(HookKind::Pre);
  if (attachment == Attachment::Forward) return iconOf(HookKind::Forward);
  if (attachment == Attachment::StateDict) return iconOf(HookKind::StateDict);
  if (attachment == Attachment::Gradient) return iconOf(HookKind::Gradient);
  return iconOf(attachment == Attachment::Breakpoint ? Mark::Paused : Mark::Cast);
}

bool isPossible(Workspace& workspace, SiteId site, Attachment attachment) {
  // A job runs in the precision that its script chose.
  if (site == kNoSite || (attachment == Attachment::Float32 && workspace.view().isJob())) return false;
  return canAttach(workspace.model()->sites()[site], attachment);
}

QString captionOf(const QMenu& menu, const std::string& text) {
  constexpr int kWidest = 340;
  return plainCaption(menu.fontMetrics().elidedText(toQt(text).simplified(), Qt::ElideMiddle, kWidest));
}

}  // namespace

SiteActions::SiteActions(Workspace& workspace, QMenu& menu)
    : QObject(&menu), workspace_(workspace), window_(menu.parentWidget()->window()) {
  auto* alike = new QMenu(tr("To &all like the selection"), &menu);
  for (const Offer& offer : kOffers) {
    const auto attachTo = [this, offer](bool isToFamily) {
      const SiteId site = workspace_.view().selection().site;
      const SiteTree& sites = workspace_.model()->sites();
      const std::vector<SiteFamily> families = isToFamily ? familiesOf(sites, site) : std::vector<SiteFamily>();
      workspace_.attach(offer.attachment, site, families.empty() ? sites[site].label() : families.front().pattern);
    };
    toSelection_.push_back(addCommand(menu, QString("attach-") + offer.name, tr(offer.text), QKeySequence(offer.keys),
                                      [attachTo] { attachTo(false); }));
    toFamily_.push_back(addCommand(*alike, QString("attach-all-") + offer.name, tr(offer.text),
                                   QKeySequence(offer.familyKeys), [attachTo] { attachTo(true); }));
    toSelection_.back()->setIcon(iconOfOffer(offer.attachment));
    toFamily_.back()->setIcon(iconOfOffer(offer.attachment));
  }
  menu.addSeparator();
  menu.addMenu(alike);
  connect(&workspace_.view(), &ViewState::selectionChanged, this, &SiteActions::refresh);
  connect(&workspace_.view(), &ViewState::siteMenuRequested, this, &SiteActions::popUp);
  refresh();
}

void SiteActions::refresh() {
  const SiteId site = workspace_.view().selection().site;
  for (size_t i = 0; i < kOffers.size(); ++i) {
    const bool isOffered = isPossible(workspace_, site, kOffers[i].attachment);
    toSelection_[i]->setEnabled(isOffered);
    toFamily_[i]->setEnabled(isOffered);
  }
}

void SiteActions::fill(QMenu& menu, SiteId site, const std::string& at, bool showsKeys) {
  for (const Offer& offer : kOffers) {
    if (!isPossible(workspace_, site, offer.attachment)) continue;
    QString text = tr(offer.text);
    if (isAttached(workspace_.session(), offer.attachment, at)) {
      text = offer.attachment == Attachment::Breakpoint ? tr("Remove the &breakpoint") : tr("Stop keeping in float&32");
    }
    if (showsKeys) text += QString("\t") + offer.keys;
    menu.addAction(iconOfOffer(offer.attachment), text, this,
                   [this, offer, site, at] { workspace_.attach(offer.attachment, site, at); })
        ->setObjectName(offer.name);
  }
}

void SiteActions::popUp(SiteId site, const QPoint& position) {
  const SiteTree& sites = workspace_.model()->sites();
  const std::string label = sites[site].label();
  auto* menu = new QMenu(window_);
  menu->setObjectName("site-menu");
  menu->setAttribute(Qt::WA_DeleteOnClose);
  connect(&workspace_.view(), &ViewState::modelChanged, menu, &QMenu::close);
  QAction* title = menu->addAction(site == kRootSite ? tr("The whole model") : captionOf(*menu, label));
  title->setFont(strongFont());
  title->setEnabled(false);
  menu->addSeparator();

  if (sites[site].isCalled) {
    fill(*menu, site, label, true);
    menu->addSeparator();
    for (const auto& [pattern, count] : familiesOf(sites, site)) {
      fill(*menu->addMenu(tr("All %1 at %2").arg(count).arg(captionOf(*menu, pattern))), site, pattern, false);
    }
  } else if (const auto member = std::ranges::find_if(
                 sites[site].children,
                 [&](SiteId child) { return sites[child].kind == SiteKind::Module && sites[child].isCalled; });
             member != sites[site].children.end()) {
    // A list of modules is never called itself, so its members are what the user means.
    menu->addAction(tr("On each of its members:"))->setEnabled(false);
    fill(*menu, *member, label + ".*", false);
  }
  menu->addSeparator();
  menu->addAction(tr("&Copy its name"), this, [label] { QGuiApplication::clipboard()->setText(toQt(label)); });
  menu->popup(position);
}

}  // namespace hookscope::ui
