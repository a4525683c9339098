#include "ui/panels/views/data_view.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QPushButton>
#include <QSpinBox>
#include <QStackedWidget>
#include <algorithm>

#include "core/base/threads.h"
#include "ui/models/overview.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

/// A quick load replaces the last picture directly.
constexpr int kSlowLoadMilliseconds = 200;

bool isSameTensor(const TensorRecord& a, const TensorRecord& b) {
  const auto keyOf = [](const TensorRecord& record) {
    const Statistics& s = record.statistics;
    return std::tie(record.shape, record.dtype, s.min, s.max, s.mean, s.norm, s.nan, s.inf, s.zeros);
  };
  return keyOf(a) == keyOf(b);
}

Kept capturedValues(const Trace& trace, const TensorRecord& record, SiteId site) {
  for (const HookEvent* event : trace.at(site).hooks) {
    for (const Capture& capture : event->captures) {
      const TensorRecord& seen = capture.edited ? *capture.edited : capture.handed;
      if (seen.values && isSameTensor(seen, record)) return seen.values;
    }
  }
  return nullptr;
}

void keepValues(Workspace& workspace, SiteId id, HookKind kind) {
  const Site& site = workspace.model()->sites()[id];
  const Attachment attachment = kind == HookKind::Pre        ? Attachment::PreWithKwargs
                                : kind == HookKind::Gradient ? Attachment::Gradient
                                                             : Attachment::Forward;
  workspace.document().edit(QObject::tr("Keep values"), [&](Session& session) {
    attach(session, workspace.model()->graph, attachment, site, site.label());
    session.hooks.back().capture = CaptureMode::Tensor;
  });
  workspace.run();
}

}  // namespace

DataView::DataView(ViewContext& context)
    : context_(context),
      controls_(new QWidget),
      bar_(addBar(*panelLayout(*controls_))),
      caption_(new ElidedLabel("viewCaption", Qt::ElideRight)),
      pages_(new QStackedWidget),
      advice_(wrappedLabel({}, Tone::Muted)),
      button_(new QPushButton),
      loading_([this](const QString& why) { showFailure(why); }) {
  QVBoxLayout* layout = panelLayout(*this);
  layout->addWidget(controls_);
  layout->addWidget(caption_);
  layout->addWidget(pages_, 1);
  bar_->setContentsMargins(8, 0, 8, 2);
  bar_->addStretch();
  caption_->setContentsMargins(10, 0, 8, 2);
  setTone(*caption_, Tone::Muted);

  auto* page = new QWidget;
  auto* column = new QVBoxLayout(page);
  column->setContentsMargins(60, 0, 60, 0);
  column->addStretch();
  column->addWidget(advice_);
  column->addWidget(button_, 0, Qt::AlignHCenter);
  column->addStretch();
  pages_->addWidget(page);
  advice_->setObjectName("viewAdvice");
  advice_->setAlignment(Qt::AlignCenter);
  button_->setObjectName("followAdvice");
  // The action may lead to other advice, which replaces it.
  connect(button_, &QPushButton::clicked, this, [this] {
    const std::function<void()> action = action_;
    action();
  });
  slowLoad_.setSingleShot(true);
  connect(&slowLoad_, &QTimer::timeout, this, [this] { cover("Loading…"); });
  connect(&context.workspace.view(), &ViewState::modelChanged, this, [this] { advise({}); });
}

void DataView::setBody(QWidget* body) { pages_->addWidget(body); }

void DataView::addControl(QWidget* control) { bar_->insertWidget(bar_->count() - 1, control); }

QSpinBox* DataView::addIndex(const QString& name, bool refreshes) {
  auto* index = new QSpinBox;
  index->setObjectName(name);
  index->setAccessibleName(name);
  index->setPrefix(name + ' ');
  index->setKeyboardTracking(false);
  addControl(index);
  if (refreshes) connect(index, &QSpinBox::valueChanged, this, [this] { refresh(); });
  return index;
}

QComboBox* DataView::addChoice(const QString& name, const QString& tooltip) {
  auto* box = new QComboBox;
  box->setObjectName(name);
  box->setAccessibleName(tooltip);
  box->setToolTip(tooltip);
  box->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  box->setMinimumWidth(60);
  addControl(box);
  connect(box, &QComboBox::activated, this, [this, box] {
    box->setProperty("chosen", box->currentText());
    refresh();
  });
  return box;
}

void DataView::offer(QSpinBox& index, int64_t count) {
  const QSignalBlocker quiet(index);
  index.setMaximum(static_cast<int>(std::clamp<int64_t>(count - 1, 0, INT_MAX)));
  index.setVisible(count > 1);
}

void DataView::offer(QComboBox& box, const QStringList& choices, int fallback) {
  box.clear();
  box.addItems(choices);
  const auto chosen = static_cast<int>(choices.indexOf(box.property("chosen").toString()));
  box.setCurrentIndex(chosen >= 0 ? chosen : fallback);
  box.setVisible(choices.size() > 1);
}

std::optional<CallEntry> DataView::chooseTensor(QComboBox& box, const std::function<bool(const TensorRecord&)>& fits) {
  std::vector<CallEntry> entries = context_.tensors();
  std::erase_if(entries, [&](const CallEntry& entry) { return !fits(*entry.tensor); });
  QStringList labels;
  for (const CallEntry& entry : entries) labels << entry.label;
  const auto output = std::ranges::find_if(labels, [](const QString& label) { return label.startsWith("output"); });
  offer(box, labels, output == labels.end() ? 0 : static_cast<int>(output - labels.begin()));
  if (entries.empty()) return {};
  return entries[box.currentIndex()];
}

Kept DataView::valuesOf(const TensorRecord& record, SiteId site, HookKind keptBy) {
  if (record.values) return record.values;
  if (Kept captured = capturedValues(context_.trace(), record, site)) return captured;
  advise("The run kept only statistics of this tensor, to save memory.", "Keep it with a hook and run again",
         [this, site, keptBy] { keepValues(context_.workspace, site, keptBy); });
  controls_->show();
  return nullptr;
}

void DataView::load(std::function<LatestJob::Delivery()> work) {
  if (!slowLoad_.isActive()) slowLoad_.start(kSlowLoadMilliseconds);
  loading_.start([work = std::move(work)] {
    adoptThreadCount();
    return work();
  });
}

void DataView::present(const QString& caption) {
  slowLoad_.stop();
  advice_->clear();
  controls_->show();
  caption_->setLine(caption);
  pages_->setCurrentIndex(1);
}

void DataView::cover(const QString& text, const QString& button) {
  advice_->setText(text);
  button_->setText(plainCaption(button));
  button_->setVisible(!button.isEmpty());
  caption_->setLine({});
  pages_->setCurrentIndex(0);
}

void DataView::advise(const QString& text, const QString& button, std::function<void()> action) {
  loading_.cancel();
  slowLoad_.stop();
  cover(text, button);
  controls_->hide();
  action_ = std::move(action);
}

void DataView::showFailure(const QString& why) {
  advise(why);
  controls_->show();
}

void DataView::adviseSelecting(const QString& text, SiteId site) {
  constexpr int kWidestName = 320;
  if (site == kNoSite) return advise(text);
  advise(text, "Select " + fontMetrics().elidedText(context_.outline().fullName(site), Qt::ElideLeft, kWidestName),
         [this, site] { context_.workspace.view().select({site}); });
}

void DataView::adviseRunning() {
  const Trace& trace = context_.trace();
  Workspace& workspace = context_.workspace;
  if (trace.currentPause()) {
    advise("The run is paused before it got this far.", "Go on", [&workspace] { workspace.runs().resume(); });
  } else if (workspace.runs().state() != RunController::State::Idle) {
    advise("The model is running…");
  } else if (trace.failure()) {
    advise("The run failed before it got this far.");
  } else if (trace.result()) {
    advise("This did not run: its branch was not taken.");
  } else {
    advise("The model has not run this far.", "Run", [&workspace] { workspace.run(); });
  }
}

SiteId DataView::firstSiteWith(const std::function<bool(const TensorRecord&)>& fits) const {
  SiteId firstOp = kNoSite;
  for (const CallEvent* call : context_.trace().all().calls) {
    if (!call->output.isLeaf() || !fits(call->output.leaf)) continue;
    const SiteKind kind = context_.trace().sites()[call->place.site].kind;
    if (kind == SiteKind::Module) return call->place.site;
    if (kind == SiteKind::Op && firstOp == kNoSite) firstOp = call->place.site;
  }
  return firstOp;
}

QStringList visibleLabels(const std::vector<std::string>& labels) {
  QStringList result;
  result.reserve(std::ssize(labels));
  for (const std::string& label : labels) {
    QString text = toQt(label).replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t");
    result << (text.trimmed().isEmpty() ? text.replace(' ', u'␣') : text);
  }
  return result;
}

Tensor loaded(const Kept& kept) { return kept ? kept->load() : Tensor(); }

}  // namespace hookscope::ui
