#include "ui/shell/welcome_page.h"

#include <QFileInfo>
#include <QLabel>
#include <QPushButton>
#include <QToolButton>
#include <QVBoxLayout>

#include "core/base/text.h"
#include "core/formats/load_model.h"
#include "ui/shell/file_actions.h"
#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {

QWidget* makeWelcomePage(Workspace& workspace, FileActions& files) {
  auto* page = new QWidget;
  page->setObjectName("welcome");
  page->setBackgroundRole(QPalette::Base);
  page->setAutoFillBackground(true);
  auto* column = new QVBoxLayout(page);
  column->setSpacing(10);
  const auto add = [column](QWidget* widget) { column->addWidget(widget, 0, Qt::AlignHCenter); };

  QLabel* logo = plainLabel();
  logo->setPixmap(iconOf(Symbol::Logo).pixmap(56));
  QLabel* title = heading(QObject::tr("Open a model to look inside it"));
  QFont large = title->font();
  large.setPointSizeF(large.pointSizeF() * 1.6);
  title->setFont(large);
  QLabel* command = plainLabel("python -m hookscope export google-bert/bert-base-uncased --no-head --out bert.pt2");
  command->setFont(codeFont());
  command->setTextInteractionFlags(Qt::TextSelectableByMouse);
  auto* open = new QPushButton(iconOf(Symbol::Open), QObject::tr("Open…"));
  auto* example = new QPushButton(QObject::tr("Open the example"));
  example->setObjectName("welcome-example");
  QObject::connect(open, &QPushButton::clicked, &files, &FileActions::browse);
  QObject::connect(example, &QPushButton::clicked, &files, &FileActions::openExample);
  auto* buttons = new QHBoxLayout;
  buttons->addStretch();
  buttons->addWidget(open);
  buttons->addWidget(example);
  buttons->addStretch();

  column->addStretch(2);
  add(logo);
  add(title);
  add(plainLabel(
      QObject::tr("Drop a model (%1) or a .hooks.toml session here.").arg(toQt(join(modelExtensions(), ", "))),
      Tone::Muted));
  column->addLayout(buttons);
  if (!files.recentFiles().isEmpty()) {
    column->addSpacing(12);
    add(heading(QObject::tr("Recent")));
  }
  for (const QString& file : files.recentFiles().mid(0, 5)) {
    QToolButton* recent = barButton(plainCaption(QFileInfo(file).fileName()), plainTooltip(file), "welcome-recent");
    QObject::connect(recent, &QToolButton::clicked, recent, [&workspace, file] { workspace.open(file.toStdString()); });
    add(recent);
  }
  column->addSpacing(24);
  add(plainLabel(QObject::tr("To make a model file, call hookscope.export(model, path, args) in Python, or run"),
                 Tone::Muted));
  add(command);
  column->addStretch(3);
  return page;
}

}  // namespace hookscope::ui
