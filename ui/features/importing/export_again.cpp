#include "ui/features/importing/export_again.h"

#include <QClipboard>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QGuiApplication>
#include <QLabel>
#include <QLineEdit>
#include <QMainWindow>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QRegularExpression>
#include <algorithm>

#include "core/hooks/site_pattern.h"
#include "ui/features/importing/baked_arguments.h"
#include "ui/features/importing/export_dialog.h"
#include "ui/shell/actions.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

/// Which argument of which modules, and its new value.
class SettingForm : public QFormLayout {
  Q_DECLARE_TR_FUNCTIONS(SettingForm)

 public:
  SettingForm(std::shared_ptr<const Model> model, const Setting& first, const QString& introduction)
      : model_(std::move(model)) {
    setContentsMargins(0, 0, 0, 0);
    modules_->setEditable(true);
    modules_->setInsertPolicy(QComboBox::NoInsert);
    modules_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    argument_->setEditable(true);
    argument_->setInsertPolicy(QComboBox::NoInsert);
    value_->setObjectName("setting-value");
    value_->setText(first.value);
    was_->setObjectName("setting-was");
    listModules(first);
    listArguments();
    if (!first.argument.isEmpty()) argument_->setEditText(first.argument);
    addRow(wrappedLabel(introduction));
    addRow(tr("&Modules"), modules_);
    addRow(tr("&Argument"), argument_);
    // Without a label beside it, a form measures wrapped text at no width.
    addRow(new QLabel, was_);
    addRow(tr("&New value"), value_);
    connect(modules_, &QComboBox::editTextChanged, this, [this] {
      listArguments();
      report();
    });
    connect(argument_, &QComboBox::editTextChanged, this, [this] { report(); });
    connect(value_, &QLineEdit::textChanged, this, [this] { report(); });
  }

  /// Called now and after each change, with why the setting cannot be used, if it cannot.
  void watch(std::function<void(const Setting&, const QString&)> watcher) {
    watcher_ = std::move(watcher);
    report();
    value_->setFocus();
  }
  Setting setting() const {
    return {modules_->currentText().trimmed(), argument_->currentText().trimmed(), value_->text().trimmed()};
  }

 private:
  void listModules(const Setting& first) {
    static const QRegularExpression numbers(R"((?<=\.)\d+(?=\.|$))");
    QStringList patterns;
    for (const ModuleCall& call : model_->graph.calls) {
      const auto hasConstant = [](const Operand& part) {
        return std::ranges::any_of(part.items, &Operand::isConstant);
      };
      if (call.site != kNoSite && (hasConstant(call.args) || hasConstant(call.kwargs)))
        patterns << toQt(model_->sites()[call.site].name).replace(numbers, "*");
    }
    if (!bakedArguments(model_->graph, first.pattern).empty() || patterns.isEmpty()) patterns.prepend(first.pattern);
    patterns.removeDuplicates();
    modules_->addItems(patterns);
  }

  void listArguments() {
    baked_ = bakedArguments(model_->graph, setting().pattern);
    const QString chosen = argument_->currentText();
    const QSignalBlocker quiet(argument_);
    argument_->clear();
    for (const BakedArgument& argument : baked_) argument_->addItem(argument.name);
    argument_->setCurrentIndex(std::max(0, argument_->findText(chosen)));
  }

  void report() {
    const Setting now = setting();
    const auto baked = std::ranges::find(baked_, now.argument, &BakedArgument::name);
    was_->setText(baked == baked_.end() ? tr("The file holds no value for it here.")
                                        : tr("It was %1 at export.").arg(baked->values.join(tr(" or "))));
    QString obstacle;
    if (!isLiteral(now.value)) obstacle = tr("Give the new value: a number, True, False, None or text in quotes.");
    if (now.argument.isEmpty()) obstacle = tr("Name the argument.");
    if (const auto cause = errorOf([&] { matchSites(model_->sites(), now.pattern.toStdString()); }))
      obstacle = describe(*cause);
    if (watcher_) watcher_(now, obstacle);
  }

  std::shared_ptr<const Model> model_;
  std::vector<BakedArgument> baked_;
  std::function<void(const Setting&, const QString&)> watcher_;
  QComboBox* modules_ = choiceBox("setting-modules", {});
  QComboBox* argument_ = choiceBox("setting-argument", {});
  QLabel* was_ = wrappedLabel({}, Tone::Muted);
  QLineEdit* value_ = new QLineEdit;
};

class ExportAgain : public QObject {
  Q_DECLARE_TR_FUNCTIONS(ExportAgain)

 public:
  explicit ExportAgain(const Shell& shell) : QObject(&shell.window), shell_(shell), workspace_(shell.workspace) {
    action_ = addCommand(shell.fileMenu, "export-again", tr("Export a&gain with another kwarg…"), {}, [this] {
      const SiteTree& sites = workspace_.model()->sites();
      const SiteId selected = workspace_.view().selection().site;
      open({toQt(sites[selected == kNoSite ? kRootSite : moduleOf(sites, selected)].name), {}, {}});
    });
    shell.fileMenu.insertAction(shell.sourcesEnd, action_);
    action_->setEnabled(false);
    connect(&workspace_, &Workspace::opened, this, [this] {
      origin_.reset();
      if (workspace_.hasRunnableModel()) errorOf([this] { origin_ = originOf(*workspace_.model()); });
      action_->setEnabled(origin_.has_value());
      offered_.clear();
      offer();
    });
    connect(&workspace_, &Workspace::sessionChanged, this, [this] { offer(); });
  }

 private:
  std::optional<BakedEdit> bakedEdit() const {
    return origin_ ? findBakedEdit(workspace_.model()->graph, workspace_.session(), workspace_.check()) : std::nullopt;
  }

  void offer() {
    Banner& banner = shell_.banner;
    const std::optional<BakedEdit> edit = bakedEdit();
    if (!edit) {
      if (!offered_.isEmpty() && banner.text().startsWith(offered_)) banner.hide();
      return offered_.clear();
    }
    const bool isDone = edit->values == QStringList{edit->wanted.value};
    const QString message = (isDone ? tr("%1 is %2 in this export already, so the hook need not set it.")
                                    : tr("%1 was baked in as %2 at export, so no hook can change it."))
                                .arg(edit->wanted.target(), edit->values.join(tr(" or ")));
    // Once dismissed, it stays away.
    if (std::exchange(offered_, message) == message) return;
    banner.say(Tone::Warning, message);
    banner.offer(isDone ? tr("Remove the edit") : tr("Export again…"), [this, isDone] {
      if (const std::optional<BakedEdit> now = bakedEdit()) isDone ? remove(*now) : open(now->wanted);
    });
  }

  void remove(const BakedEdit& edit) {
    workspace_.document().editHook(edit.hook, tr("Remove the edit"),
                                   [&](HookSpec& hook) { hook.edit = edit.otherStatements.toStdString(); });
  }

  void open(const Setting& first) {
    if (origin_) origin_->source.empty() ? showScript(*origin_, first) : offerExport(*origin_, first);
  }

  void offerExport(const ExportOrigin& origin, const Setting& first) {
    const QString file = absolutePath(toQt(workspace_.model()->path.string()));
    auto* form = new SettingForm(workspace_.view().model(), first,
                                 tr("The model file says that it came from %1. A new export from there replaces the "
                                    "file, and the session stays. The value holds for every call of these modules.")
                                     .arg(toQt(origin.source)));
    auto* dialog = new ExportDialog(&shell_.window, tr("Export again"), form, shell_.settings);
    form->watch([dialog, origin, file](const Setting& setting, const QString& obstacle) {
      dialog->setRequest({withSetting(origin, setting), file, tr("Export again"), obstacle});
    });
    connect(dialog, &QDialog::accepted, this, [this, form] {
      const std::optional<BakedEdit> edit = bakedEdit();
      if (edit && edit->wanted.target() == form->setting().target()) remove(*edit);
      workspace_.reloadModel();
    });
    dialog->open();
  }

  void showScript(const ExportOrigin& origin, const Setting& first) {
    auto* dialog = new QDialog(&shell_.window);
    dialog->setObjectName("export-script-dialog");
    dialog->setWindowTitle(tr("Export again"));
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setMinimumWidth(640);
    auto* form = new SettingForm(workspace_.view().model(), first,
                                 tr("A script exported this model. Put this call in the place of its export, and run "
                                    "it. The window then offers to reload the model, and the session stays."));
    QPlainTextEdit* script = codeView("export-script", 10);
    form->addRow(tr("&Python"), script);
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
    QPushButton* copy = buttons->addButton(tr("&Copy"), QDialogButtonBox::ActionRole);
    copy->setObjectName("export-script-copy");
    auto* column = new QVBoxLayout(dialog);
    column->addLayout(form);
    column->addWidget(buttons);
    copy->setDefault(true);
    const Path file = absolutePath(toQt(workspace_.model()->path.string())).toStdString();
    form->watch([=](const Setting& setting, const QString& obstacle) {
      script->setPlaceholderText(obstacle);
      script->setPlainText(obstacle.isEmpty() ? exportScript(withSetting(origin, setting), file) : QString());
      copy->setEnabled(obstacle.isEmpty());
    });
    connect(copy, &QPushButton::clicked, script,
            [script] { QGuiApplication::clipboard()->setText(script->toPlainText()); });
    connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    dialog->open();
  }

  Shell shell_;
  Workspace& workspace_;
  QAction* action_;
  std::optional<ExportOrigin> origin_;
  QString offered_;
};

}  // namespace

void addExportAgain(const Shell& shell) { new ExportAgain(shell); }

}  // namespace hookscope::ui
