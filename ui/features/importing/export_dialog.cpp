#include "ui/features/importing/export_dialog.h"

#include <QDialogButtonBox>
#include <QEvent>
#include <QFormLayout>
#include <QLabel>
#include <QPlainTextEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QRegularExpression>
#include <QScrollBar>
#include <algorithm>

#include "ui/theme/theme.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

constexpr int kWidth = 680;
constexpr int kLongestCause = 400;

}  // namespace

QPlainTextEdit* codeView(const QString& name, int lines) {
  auto* view = new QPlainTextEdit;
  view->setObjectName(name);
  view->setReadOnly(true);
  view->setFont(codeFont());
  view->setTabChangesFocus(true);
  view->setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
  // It can give up a line, since a form with wrapped text in it asks for a little less room than it takes.
  const int line = view->fontMetrics().lineSpacing();
  view->setMaximumHeight(line * lines + 16);
  view->setMinimumHeight(view->maximumHeight() - line);
  return view;
}

ExportDialog::ExportDialog(QWidget* window, const QString& title, QFormLayout* fields, QSettings* settings)
    : QDialog(window),
      python_(new PythonPicker(settings)),
      command_(codeView("export-command", 4)),
      progress_(new QProgressBar),
      status_(wrappedLabel()),
      log_(codeView("export-log", 7)) {
  setObjectName("export-dialog");
  setWindowTitle(title);
  setAttribute(Qt::WA_DeleteOnClose);
  command_->setAccessibleName(tr("The command that will run"));
  log_->setAccessibleName(tr("Log"));
  status_->setObjectName("export-status");
  progress_->setObjectName("export-progress");
  auto* environment = new QPushButton(tr("Make an en&vironment…"));
  environment->setObjectName("make-environment");
  environment->setAutoDefault(false);
  environment->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
  fields->addRow(tr("&Python"), python_);
  fields->addRow(QString(), environment);
  fields->addRow(tr("Will run"), command_);
  choices_->setLayout(fields);

  auto* buttons = new QDialogButtonBox;
  start_ = buttons->addButton(QString(), QDialogButtonBox::AcceptRole);
  start_->setObjectName("export-start");
  cancel_ = buttons->addButton(tr("Close"), QDialogButtonBox::RejectRole);
  cancel_->setObjectName("export-cancel");
  auto* column = new QVBoxLayout(this);
  column->setSizeConstraint(QLayout::SetNoConstraint);
  for (QWidget* part : std::initializer_list<QWidget*>{choices_, progress_, status_, log_, buttons})
    column->addWidget(part);
  for (QWidget* part : std::initializer_list<QWidget*>{progress_, status_, log_}) part->hide();
  start_->setDefault(true);

  python_->onChange = [this] { refresh(); };
  job_.onOutput = [this] { showProgress(); };
  connect(start_, &QPushButton::clicked, this, [this] { startExport(); });
  connect(cancel_, &QPushButton::clicked, this, &ExportDialog::reject);
  connect(environment, &QPushButton::clicked, this, [this] {
    python_->offerEnvironment([this](const QList<Command>& commands, const QString& made) {
      run(commands, {}, tr("The environment could not be made: %1"), [this, made] { python_->choose(made); });
    });
  });
}

bool ExportDialog::event(QEvent* event) {
  // A layout's own hint guesses too high for text that wraps.
  if (event->type() == QEvent::LayoutRequest || event->type() == QEvent::Show)
    setFixedSize(kWidth, std::max(layout()->totalHeightForWidth(kWidth), layout()->totalMinimumSize().height()));
  return QDialog::event(event);
}

void ExportDialog::setRequest(Request request) {
  request_ = std::move(request);
  refresh();
}

Command ExportDialog::command() const {
  // Each value is joined to its option and the source follows `--`, so that none can be read as an option.
  const ExportOrigin& origin = request_.origin;
  QStringList arguments{"export", "--out=" + request_.output};
  if (!origin.attention.empty()) arguments << "--attention=" + toQt(origin.attention);
  if (origin.isDecodeStep) arguments << "--decode";
  if (origin.isTraining) arguments << "--train";
  if (!origin.hasHead) arguments << "--no-head";
  for (const std::string& setting : origin.settings) arguments << "--set=" + toQt(setting);
  return helperCommand(python_->python(), arguments << "--" << toQt(origin.source));
}

void ExportDialog::refresh() {
  const bool lacksPython = request_.obstacle.isEmpty() && python_->python().isEmpty();
  const QString obstacle = lacksPython ? tr("Choose a Python.") : request_.obstacle;
  command_->setPlaceholderText(obstacle);
  command_->setPlainText(obstacle.isEmpty() ? command().shown() : QString());
  choices_->setEnabled(!isBusy_);
  start_->setText(request_.button);
  start_->setEnabled(!isBusy_ && obstacle.isEmpty());
  cancel_->setText(isBusy_ ? tr("Cancel") : tr("Close"));
  progress_->setVisible(isBusy_);
}

void ExportDialog::startExport() {
  python_->keepChoice();
  run({command()}, request_.output, tr("The export failed: %1"), [this] {
    python_->remember();
    accept();
  });
}

void ExportDialog::run(const QList<Command>& commands, const QString& output, const QString& failure,
                       std::function<void()> then) {
  job_.onEnd = [this, failure, then = std::move(then)](CommandJob::Outcome outcome) {
    showProgress();
    isBusy_ = false;
    refresh();
    const bool hasFailed = outcome == CommandJob::Outcome::Failed;
    setTone(*status_, hasFailed ? Tone::Danger : Tone::Muted);
    if (outcome == CommandJob::Outcome::Done) {
      status_->hide();
      return then();
    }
    showText(*status_, hasFailed ? failure.arg(job_.cause().left(kLongestCause)) : tr("Cancelled."));
  };
  isBusy_ = true;
  progress_->setRange(0, 0);
  setTone(*status_, Tone::Muted);
  showText(*status_, output.isEmpty() ? tr("Making the environment") : tr("Starting Python"));
  log_->clear();
  log_->show();
  refresh();
  cancel_->setFocus();
  job_.start(commands, output);
}

void ExportDialog::showProgress() {
  static const QRegularExpression stages(R"(^\[(\d+)/(\d+)\] (.*)$)", QRegularExpression::MultilineOption);
  const QString log = job_.log();
  QScrollBar& bar = *log_->verticalScrollBar();
  const int position = bar.value() == bar.maximum() ? INT_MAX : bar.value();
  log_->setPlainText(log);
  bar.setValue(position);
  if (QRegularExpressionMatch stage; log.lastIndexOf(stages, &stage) >= 0) {
    progress_->setRange(0, stage.captured(2).toInt());
    progress_->setValue(stage.captured(1).toInt() - 1);
    status_->setText(stage.captured(3));
  }
}

void ExportDialog::reject() { job_.isRunning() ? job_.cancel() : QDialog::reject(); }

}  // namespace hookscope::ui
