#include "ui/panels/views/views_panel.h"

#include <QAbstractButton>
#include <QBoxLayout>
#include <QEvent>
#include <QStackedWidget>
#include <algorithm>

#include "ui/panels/views/output_view.h"
#include "ui/panels/views/tensor_views.h"

namespace hookscope::ui {
namespace {

QStringList viewNames() { return {"Best fit", "Attention", "Feature maps", "Channels", "Top outputs", "Saliency"}; }

}  // namespace

ViewsPanel::ViewsPanel(Workspace& workspace)
    : context_(workspace),
      choice_(new Segments(viewNames())),
      pages_(new QStackedWidget),
      outputs_(new OutputView(context_)),
      note_(new EmptyNote(*pages_)),
      refresh_([this] { refresh(); }) {
  QVBoxLayout* layout = panelLayout(*this);
  QHBoxLayout* bar = addBar(*layout);
  bar->addWidget(choice_);
  bar->addStretch();
  layout->addWidget(pages_, 1);
  // In the order of View. The last one serves two.
  pages_->addWidget(new AttentionView(context_));
  pages_->addWidget(new FeatureView(context_));
  pages_->addWidget(new ChannelView(context_));
  pages_->addWidget(outputs_);
  // A panel that is not on show must not widen the stage.
  pages_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
  setMinimumWidth(200);

  ViewState& view = workspace.view();
  connect(choice_, &Segments::chosen, this, [this] { refresh_.now(); });
  connect(outputs_, &OutputView::explanationWanted, this, [this] {
    choice_->setCurrent(Saliency);
    refresh_.now();
  });
  connect(&view, &ViewState::selectionChanged, this, [this] { refresh_.now(); });
  connect(&view, &ViewState::traceReset, this, [this] { refresh_.soon(); });
  connect(&workspace.runs(), &RunController::paused, this, [this] { refresh_.now(); });
  connect(&workspace.runs(), &RunController::finished, this, [this] { refresh_.now(); });
}

bool ViewsPanel::event(QEvent* event) {
  if (event->type() == QEvent::Show) refresh_.now();
  if (event->type() == QEvent::PaletteChange) refresh_.soon();
  return QWidget::event(event);
}

ViewsPanel::View ViewsPanel::bestFit() {
  const SiteId site = context_.selection().site;
  const views::Structure& structure = context_.structure();
  const Graph& graph = context_.workspace.model()->graph;
  if (site == kRootSite && OutputView::scoresOutput(context_)) return TopOutputs;
  const auto isSelected = [&](const views::Source& source) { return graph.values[source.input].site == site; };
  if (std::ranges::any_of(structure.sources, isSelected)) return Saliency;
  if (!views::attentionsAt(structure, context_.trace().sites(), site).empty()) return Attention;
  const auto isMaps = [](const CallEntry& entry) {
    const Shape& shape = entry.tensor->shape;
    return entry.label.startsWith("output") && FeatureView::fits(*entry.tensor, true) && shape[2] > 1;
  };
  return context_.takesPicture() && std::ranges::any_of(context_.tensors(), isMaps) ? FeatureMaps : Channels;
}

void ViewsPanel::refresh() {
  if (!isVisible()) return;
  const bool hasModel = context_.workspace.hasRunnableModel();
  note_->setText(hasModel ? "" : "Open a model to see its attention, feature maps, top outputs and saliency.");
  if (!hasModel) return;
  const View best = bestFit();
  const View shown = choice_->current() == BestFit ? best : static_cast<View>(choice_->current());
  const QList<QAbstractButton*> buttons = choice_->findChildren<QAbstractButton*>();
  for (int view = Attention; view <= Saliency; ++view) {
    buttons[view]->setText(viewNames()[view] + (view == best ? " •" : ""));
    buttons[view]->setToolTip(view == best ? "This view fits the selection" : "");
  }
  outputs_->setExplains(shown == Saliency);
  pages_->setCurrentIndex(std::min(shown, TopOutputs) - Attention);
  static_cast<DataView*>(pages_->currentWidget())->refresh();
}

}  // namespace hookscope::ui
