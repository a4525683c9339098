#include <QBoxLayout>
#include <QCheckBox>
#include <QCoreApplication>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QScrollBar>
#include <QSpinBox>
#include <QTextEdit>
#include <algorithm>

#include "core/formats/export_facts.h"
#include "ui/features/features.h"
#include "ui/theme/theme.h"
#include "ui/widgets/code_edit.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

constexpr const char* kPanel = "generation-panel";
constexpr int kMostTokens = 100'000;

/// A prompt, and the text that a decode step makes of it, token by token.
class GenerationPanel : public QWidget {
  Q_DECLARE_TR_FUNCTIONS(GenerationPanel)

 public:
  GenerationPanel(Workspace& workspace, Workbench& workbench) : workspace_(workspace), workbench_(workbench) {
    layOut();
    connect(start_, &QPushButton::clicked, this, [this] { isGenerating() ? workspace_.cancel() : generate(); });
    connect(prompt_, &CodeEdit::submitted, this, [this] { generate(); });
    connect(once_, &QPushButton::clicked, this, [this] {
      workspace_.document().edit(tr("Run one step"), [](Session& session) { session.generate.reset(); });
    });
    connect(&workspace, &Workspace::opened, this, [this] { adoptModel(); });
    connect(&workspace, &Workspace::sessionChanged, this, [this] { followSession(); });
    connect(&workspace.runs(), &RunController::stateChanged, this, [this] { followRun(); });
    connect(&workspace.view(), &ViewState::traceReset, this, [this] { followRun(); });
    connect(&workspace.view(), &ViewState::traceGrew, this, [this] { followRun(); });
  }

 protected:
  void changeEvent(QEvent* event) override {
    if (event->type() == QEvent::PaletteChange) {
      shown_ = 0;
      followRun();
    }
    QWidget::changeEvent(event);
  }

 private:
  void layOut() {
    prompt_->allowSeveralLines();
    prompt_->setAccessibleName(tr("Prompt"));
    count_->setObjectName("generate-count");
    count_->setAccessibleName(tr("Tokens to generate"));
    count_->setRange(1, kMostTokens);
    count_->setSuffix(tr(" tokens"));
    stopsAtEnd_->setObjectName("generate-stop-at-end");
    stopsAtEnd_->setToolTip(tr("Stop when the model gives the token that ends a text"));
    start_->setObjectName("generate");
    start_->setToolTip(tr("Pick the likeliest token, again and again (Ctrl+Enter in the prompt)"));
    once_->setObjectName("generate-once");
    once_->setToolTip(tr("Take generation out of the session, so that a run is one pass over the prompt"));
    text_->setObjectName("generated-text");
    text_->setAccessibleName(tr("Generated text"));
    text_->setReadOnly(true);
    text_->setFrameShape(QFrame::NoFrame);
    text_->setTabChangesFocus(true);
    text_->document()->setDocumentMargin(10);

    QVBoxLayout* layout = panelLayout(*this);
    addBar(*layout)->addWidget(prompt_);
    QHBoxLayout* bar = addBar(*layout);
    for (QWidget* control : std::initializer_list<QWidget*>{start_, count_, stopsAtEnd_}) bar->addWidget(control);
    bar->addWidget(status_, 100);
    bar->addStretch(1);
    bar->addWidget(once_);
    layout->addWidget(text_, 1);
  }

  void adoptModel() {
    step_.reset();
    if (workspace_.hasRunnableModel()) errorOf([this] { step_ = decodeStepOf(*workspace_.model()); });
    workbench_.offerPanel(kPanel, step_.has_value());
    if (!step_) return;
    const Graph& graph = workspace_.model()->graph;
    const Value& tokens = graph.values[graph.main.inputs[step_->tokens]];
    // An encoder-decoder model is prompted through its encoder, unless that takes sound or pictures.
    const Value& first = graph.values[graph.main.inputs.front()];
    const Value& prompted = tokens.name.starts_with("decoder_") && first.dtype == tokens.dtype ? first : tokens;
    input_ = prompted.name;
    continuesPrompt_ = &prompted == &tokens;
    followed_.reset();
    followSession();
    followRun();
    workbench_.raisePanel(kPanel);
    if (workspace_.session().generate) workbench_.raisePanel("steps-panel");
  }

  std::string promptOf(const Session& session) const {
    const auto found = std::ranges::find(session.inputs, input_, &InputSpec::name);
    return found != session.inputs.end() && found->source == InputSpec::Source::Text ? found->text : "";
  }

  /// What is being typed stays through changes to the rest of the session.
  void followSession() {
    const Session& session = workspace_.session();
    once_->setVisible(session.generate.has_value());
    const std::pair now(promptOf(session), session.generate.value_or(GenerateSpec()));
    if (std::exchange(followed_, now) == now) return;
    prompt_->setValue(now.first);
    count_->setValue(static_cast<int>(std::min<int64_t>(now.second.tokens, kMostTokens)));
    stopsAtEnd_->setChecked(now.second.stopsAtEnd);
  }

  void generate() {
    workspace_.document().edit(tr("Generate"), [this](Session& session) {
      if (!session.generate && session.hooks.empty()) watchLogits(session);
      session.train.reset();
      session.generate = GenerateSpec{count_->value(), stopsAtEnd_->isChecked()};
      const std::string prompt = prompt_->value();
      if (prompt == promptOf(session)) return;
      std::erase_if(session.inputs, [this](const InputSpec& input) { return input.name == input_; });
      if (!prompt.empty())
        session.inputs.push_back({.name = input_, .source = InputSpec::Source::Text, .text = prompt});
    });
    workspace_.run();
    workbench_.raisePanel("steps-panel");
  }

  /// The Steps plot shows what hooks see, so a first generation brings one.
  void watchLogits(Session& session) const {
    const Graph& graph = workspace_.model()->graph;
    const NodeId node = graph.values[graph.origin(graph.main.outputs[step_->logits])].producer;
    if (node == kNone || graph.nodes[node].site == kNoSite) return;
    const SiteId op = graph.nodes[node].site;
    const SiteId module = moduleOf(*graph.sites, op);
    session.hooks.push_back({.name = "logits", .at = (*graph.sites)[module == kRootSite ? op : module].label()});
  }

  /// The session of the run on show, if it generates.
  const Session* generation() const {
    const Session* last = workspace_.runs().lastSession();
    return step_ && last != nullptr && last->generate ? last : nullptr;
  }
  bool isGenerating() const { return generation() && workspace_.runs().state() != RunController::State::Idle; }

  void followRun() {
    start_->setText(isGenerating() ? tr("Stop") : tr("Generate"));
    start_->setIcon(iconOf(isGenerating() ? Symbol::Cancel : Symbol::Run));
    const Session* session = generation();
    note_->setText(session ? "" : tr("Type a prompt and press Generate. Hooks then fire at each token."));
    const Trace* trace = workspace_.view().trace();
    if (session == nullptr || shown_ == 0 || trace->steps().size() < shown_) {
      shown_ = 0;
      text_->clear();
      if (session && continuesPrompt_) append(promptOf(*session), colours().muted, Qt::transparent, {});
    }
    status_->setLine(session ? statusOf(*trace, *session->generate) : QString());
    for (; session && shown_ < trace->steps().size(); ++shown_) {
      const StepEvent& step = trace->steps()[shown_];
      append(step.tokenText, colours().text, withAlpha(colours().accent, shown_ % 2 == 0 ? 0.22 : 0.08),
             tr("Step %1, token %2").arg(step.step).arg(step.token.value_or(0)));
    }
  }

  QString statusOf(const Trace& trace, const GenerateSpec& spec) const {
    const int64_t done = std::ssize(trace.steps());
    QString count = tr("%1 of %2").arg(formatCount(done), formatCount(spec.tokens, "token"));
    if (trace.currentPause()) return tr("%1, paused").arg(count);
    if (trace.failure()) return tr("%1, then the run failed").arg(count);
    if (!trace.result()) return isGenerating() ? count : tr("%1, stopped").arg(count);
    if (done == spec.tokens) return count;
    const bool hasEnded = done > 0 && std::ranges::count(step_->endTokens, trace.steps().back().token) > 0;
    return (hasEnded ? tr("%1: the text ended") : tr("%1: the model has no more positions")).arg(count);
  }

  void append(const std::string& text, const QColor& ink, const QColor& ground, const QString& tooltip) {
    QTextCharFormat format;
    format.setForeground(ink);
    format.setBackground(ground);
    format.setFontPointSize(font().pointSizeF() * 1.2);
    format.setToolTip(tooltip);
    QScrollBar& bar = *text_->verticalScrollBar();
    const bool isAtEnd = bar.value() == bar.maximum();
    QTextCursor cursor(text_->document());
    cursor.movePosition(QTextCursor::End);
    cursor.insertText(toQt(text), format);
    if (isAtEnd) bar.setValue(bar.maximum());
  }

  Workspace& workspace_;
  Workbench& workbench_;
  std::optional<DecodeStep> step_;
  std::string input_;
  bool continuesPrompt_ = true;
  std::optional<std::pair<std::string, GenerateSpec>> followed_;
  size_t shown_ = 0;

  CodeEdit* prompt_ = new CodeEdit("generate-prompt", tr("A prompt. Left empty, it is the input under Set-up."));
  QSpinBox* count_ = new QSpinBox;
  QCheckBox* stopsAtEnd_ = new QCheckBox(tr("Stop at the end"));
  QPushButton* start_ = new QPushButton;
  QPushButton* once_ = new QPushButton(tr("One step only"));
  ElidedLabel* status_ = new ElidedLabel("generate-status", Qt::ElideRight);
  QTextEdit* text_ = new QTextEdit;
  EmptyNote* note_ = new EmptyNote(*text_);
};

}  // namespace

void addGeneration(const Shell& shell) {
  shell.workbench.addPanel(Workbench::Area::Stage, new GenerationPanel(shell.workspace, shell.workbench), kPanel,
                           GenerationPanel::tr("Generate"));
  shell.workbench.offerPanel(kPanel, false);
}

}  // namespace hookscope::ui
