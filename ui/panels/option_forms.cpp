#include "ui/panels/option_forms.h"

#include <QCheckBox>
#include <QComboBox>
#include <QFormLayout>
#include <QLabel>
#include <cmath>

#include "core/base/text.h"
#include "ui/models/input_text.h"
#include "ui/state/workspace.h"
#include "ui/theme/theme.h"
#include "ui/widgets/code_edit.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

/// Fields that edit one table of the session, and show only while it has that table.
template <class Table>
class OptionForm : public QWidget {
 public:
  /// `tableOf` gives null where the session has none.
  OptionForm(Workspace& workspace, Table* (*tableOf)(Session&))
      : workspace_(workspace), tableOf_(tableOf), form_(compactForm()) {
    setLayout(form_);
    hide();
    connect(&workspace_, &Workspace::sessionChanged, this, [this] {
      Session session = workspace_.session();
      const Table* table = tableOf_(session);
      setVisible(table != nullptr);
      if (!table) return;
      for (const auto& refresh : refreshers_) refresh(*table);
    });
  }

  QFormLayout& form() { return *form_; }

  /// `parse` throws an Error for text that the session cannot hold, which then stays in the field alone.
  template <class Field, class Parse, class Format>
  void addText(const QString& key, const QString& label, const QString& placeholder, Field Table::* member, Parse parse,
               Format format) {
    auto* edit = new CodeEdit(key, placeholder);
    edit->leaveUndoToWindow();
    form_->addRow(label, edit->withErrorLine());
    connect(edit, &CodeEdit::edited, this, [=, this] {
      edit->setError(errorOf([&] { change(key, [&](Table& table) { table.*member = parse(edit->value()); }); }));
    });
    refreshers_.push_back([=](const Table& table) {
      bool isShown = false;
      errorOf([&] { isShown = parse(edit->value()) == table.*member; });
      if (isShown) return;
      edit->setValue(format(table.*member));
      edit->setError(std::nullopt);
    });
  }

  void addFlag(const QString& key, const QString& label, bool Table::* member) {
    auto* box = new QCheckBox(label);
    box->setObjectName(key);
    form_->addRow(box);
    connect(box, &QCheckBox::clicked, this,
            [=, this](bool isOn) { change(key, [&](Table& table) { table.*member = isOn; }); });
    refreshers_.push_back([=](const Table& table) { box->setChecked(table.*member); });
  }

  /// `names` are in the order of the enumerators.
  template <class Enum>
  void addChoice(const QString& key, const QString& label, const QStringList& names, Enum Table::* member) {
    QComboBox* box = choiceBox(key, names);
    form_->addRow(label, box);
    connect(box, &QComboBox::activated, this,
            [=, this](int index) { change(key, [&](Table& table) { table.*member = static_cast<Enum>(index); }); });
    refreshers_.push_back([=](const Table& table) { box->setCurrentIndex(static_cast<int>(table.*member)); });
  }

  /// Keeps the table consistent after each change.
  void setRule(std::function<void(Table&)> rule) { rule_ = std::move(rule); }
  void onRefresh(std::function<void(const Table&)> refresh) { refreshers_.push_back(std::move(refresh)); }

 private:
  void change(const QString& key, const std::function<void(Table&)>& changeTable) {
    const auto changeSession = [&](Session& session) {
      changeTable(*tableOf_(session));
      if (rule_) rule_(*tableOf_(session));
    };
    workspace_.document().edit(QObject::tr("Change %1").arg(key), changeSession, key);
  }

  Workspace& workspace_;
  Table* (*tableOf_)(Session&);
  QFormLayout* form_;
  std::function<void(Table&)> rule_;
  std::vector<std::function<void(const Table&)>> refreshers_;
};

int64_t parseCount(const std::string& text) {
  const int count = toQt(text).toInt();
  if (count < 1 || count > 100'000'000) throw Error("it takes a whole number from 1 to 100,000,000");
  return count;
}

double parseRate(const std::string& text) {
  bool isNumber = false;
  const double rate = toQt(text).toDouble(&isNumber);
  if (!isNumber || !std::isfinite(rate) || rate < 0) throw Error("it takes a number, 0 or more, such as 1e-4");
  return rate;
}

/// Blank text stands for the field's zero value.
template <class Field, class Parse>
auto orBlank(Parse parse) {
  return [parse](const std::string& text) { return trimmed(text).empty() ? Field{} : Field(parse(text)); };
}

std::string textOfNumber(double number) { return fmt::format("{}", number); }
std::string blankIfZero(double number) { return number == 0 ? "" : textOfNumber(number); }

QWidget* makeTrainingFields(Workspace& workspace) {
  auto* fields =
      new OptionForm<TrainSpec>(workspace, [](Session& session) { return session.train ? &*session.train : nullptr; });
  fields->addText("steps", QObject::tr("Steps"), {}, &TrainSpec::steps, parseCount, textOfNumber);
  fields->addText("batch_size", QObject::tr("Batch size"), QObject::tr("all rows"), &TrainSpec::batchSize,
                  orBlank<int64_t>(parseCount), blankIfZero);
  fields->addChoice("optimizer", QObject::tr("Optimizer"), {"sgd", "adamw"}, &TrainSpec::optimizer);
  fields->addText("lr", QObject::tr("Learning rate"), {}, &TrainSpec::learningRate, parseRate, textOfNumber);
  fields->addText("weight_decay", QObject::tr("Weight decay"), QObject::tr("default"), &TrainSpec::weightDecay,
                  orBlank<std::optional<double>>(parseRate),
                  [](std::optional<double> decay) { return decay ? textOfNumber(*decay) : ""; });
  fields->addText("momentum", QObject::tr("Momentum"), "0", &TrainSpec::momentum, orBlank<double>(parseRate),
                  blankIfZero);
  fields->addFlag("scaler", QObject::tr("Dynamic loss scale"), &TrainSpec::scaler);
  fields->setRule([](TrainSpec& train) {
    if (train.optimizer != OptimizerKind::Sgd) train.momentum = 0;
  });
  fields->onRefresh([momentum = fields->findChild<CodeEdit*>("momentum")](const TrainSpec& train) {
    momentum->setEnabled(train.optimizer == OptimizerKind::Sgd);
  });
  return fields;
}

}  // namespace

QWidget* makeTrainingForm(Workspace& workspace) {
  auto* section = new QWidget;
  auto* isOn = new QCheckBox(QObject::tr("Training steps"));
  isOn->setObjectName("train");
  isOn->setFont(strongFont());
  QFormLayout* column = compactForm();
  column->addRow(isOn);
  column->addRow(makeTrainingFields(workspace));
  section->setLayout(column);

  QObject::connect(isOn, &QCheckBox::clicked, section, [&workspace](bool trains) {
    workspace.document().edit(QObject::tr("Toggle training"), [&](Session& session) {
      session.train.reset();
      if (!trains) return;
      session.train = TrainSpec{.steps = 20, .optimizer = OptimizerKind::AdamW, .learningRate = 1e-4};
      if (!session.backward) session.backward = {.loss = defaultLoss(workspace.model()->graph)};
    });
  });
  QObject::connect(&workspace, &Workspace::sessionChanged, isOn,
                   [&workspace, isOn] { isOn->setChecked(workspace.session().train.has_value()); });
  return section;
}

QWidget* makePaddleForm(Workspace& workspace) {
  auto* fields = new OptionForm<PrecisionSpec>(workspace, [](Session& session) {
    return session.precision.policy == Policy::Paddle ? &session.precision : nullptr;
  });
  const auto joined = [](const std::vector<std::string>& names) { return join(names, ", "); };
  fields->form().addRow(heading(QObject::tr("Paddle AMP")));
  fields->addChoice("level", QObject::tr("Level"), {"OD", "O1", "O2"}, &PrecisionSpec::level);
  fields->addText("custom_white_list", QObject::tr("White list"), "layer_norm, gelu", &PrecisionSpec::customWhiteList,
                  parseList, joined);
  fields->addText("custom_black_list", QObject::tr("Black list"), "matmul_v2", &PrecisionSpec::customBlackList,
                  parseList, joined);
  fields->addFlag("use_promote", QObject::tr("Promote mixed inputs to float32"), &PrecisionSpec::usePromote);
  fields->addFlag("master_weight", QObject::tr("Master weights in float32"), &PrecisionSpec::masterWeights);
  return fields;
}

}  // namespace hookscope::ui
