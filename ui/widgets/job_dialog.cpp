#include "ui/widgets/job_dialog.h"

#include <QDateTime>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QHeaderView>
#include <QLineEdit>
#include <QPushButton>
#include <QTreeWidget>
#include <algorithm>

#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

constexpr int kLookMilliseconds = 1000;

QString startOf(const live::JobInfo& job) {
  if (!(job.started > 0 && job.started < 1e11)) return {};
  const QDateTime time = QDateTime::fromSecsSinceEpoch(static_cast<qint64>(job.started));
  return time.toString(time.date() == QDate::currentDate() ? "HH:mm" : "d MMM HH:mm");
}

}  // namespace

JobDialog::JobDialog(QWidget* parent)
    : QDialog(parent),
      list_(new QTreeWidget),
      note_(new EmptyNote(*list_)),
      socket_(new QLineEdit),
      looking_([this](const QString& cause) { showJobs({}, cause); }) {
  setObjectName("job-dialog");
  setWindowTitle(tr("Connect to a running job"));
  resize(660, 330);
  list_->setObjectName("job-list");
  list_->setAccessibleName(tr("Running jobs"));
  list_->setHeaderLabels({tr("Script"), tr("Model"), tr("Framework"), tr("Ranks"), tr("Process"), tr("Started")});
  list_->setRootIsDecorated(false);
  list_->setAllColumnsShowFocus(true);
  list_->setItemDelegate(new RowDelegate(list_));
  list_->header()->setStretchLastSection(false);
  list_->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
  for (const int column : {0, 1}) list_->header()->setSectionResizeMode(column, QHeaderView::Stretch);
  socket_->setObjectName("job-socket");
  socket_->setPlaceholderText(tr("A job's socket, or this end of an ssh -L forward"));
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
  QPushButton* connects = buttons->addButton(tr("Connect"), QDialogButtonBox::AcceptRole);
  connects->setObjectName("job-connect");
  connects->setDefault(true);
  connects->setEnabled(false);

  QFormLayout* form = compactForm();
  form->addRow(tr("&Socket"), socket_);
  auto* column = new QVBoxLayout(this);
  column->addWidget(list_, 1);
  column->addLayout(form);
  column->addWidget(buttons);

  connect(list_, &QTreeWidget::currentItemChanged, this, [this](const QTreeWidgetItem* row) {
    if (row) socket_->setText(row->data(0, Qt::UserRole).toString());
  });
  connect(list_, &QTreeWidget::itemDoubleClicked, connects, &QPushButton::click);
  connect(socket_, &QLineEdit::textChanged, connects, [this, connects] { connects->setEnabled(!socket().empty()); });
  connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
  connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
  auto* again = new QTimer(this);
  connect(again, &QTimer::timeout, this, &JobDialog::look);
  again->start(kLookMilliseconds);
  look();
}

Path JobDialog::socket() const { return socket_->text().trimmed().toStdString(); }

void JobDialog::look() {
  looking_.start([this]() -> LatestJob::Delivery {
    return [this, jobs = live::findJobs()] {
      showJobs(
          jobs,
          tr("No job is running. Put hookscope.attach(model) into a PyTorch or Paddle script, and it shows here."));
    };
  });
}

void JobDialog::showJobs(const std::vector<live::RunningJob>& jobs, const QString& whyNone) {
  note_->setText(jobs.empty() ? whyNone : QString());
  QStringList sockets;
  for (const live::RunningJob& job : jobs) sockets << toQt(job.socket.string());
  if (sockets == listed_) return;
  const bool isTyped = !socket().empty() && !listed_.contains(socket_->text());
  const qsizetype chosen = std::max<qsizetype>(sockets.indexOf(socket_->text()), 0);
  listed_ = sockets;
  list_->clear();
  for (const auto& [job, path] : jobs) {
    auto* row = new QTreeWidgetItem(list_, {toQt(job.name), toQt(job.model), toQt(job.framework),
                                            QString::number(job.ranks), QString::number(job.pid), startOf(job)});
    row->setData(0, Qt::UserRole, toQt(path.string()));
  }
  if (isTyped) return;
  socket_->clear();
  list_->setCurrentItem(list_->topLevelItem(static_cast<int>(chosen)));
}

}  // namespace hookscope::ui
