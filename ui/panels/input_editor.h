#pragma once

#include <QTimer>
#include <QWidget>
#include <optional>
#include <vector>

#include "ui/state/workspace.h"
#include "ui/widgets/latest_job.h"

class QComboBox;
class QLabel;
class QSpinBox;

namespace hookscope::ui {

class CodeEdit;
class ImageSettingsForm;

/// Where one of the model's inputs comes from. A choice reaches the session only once it has been read and fits.
class InputEditor : public QWidget {
  Q_OBJECT

 public:
  /// `input` is null for an array that the model does not take.
  InputEditor(Workspace& workspace, std::string name, const Value* input);

  /// Whether the source suits this input.
  bool offers(InputSpec::Source source) const;
  /// Whether the session gives this input by that source.
  bool uses(InputSpec::Source source) const { return shown_ && shown_->source == source; }
  /// As if the user had chosen that image or sound here.
  void takeMedia(InputSpec::Source source, const Path& file);

 private:
  bool isOwn(const InputSpec& spec) const;
  QWidget* makeDeclaration(const Value* input);
  void makeFields();
  QWidget* makeFilePage();
  QWidget* makeMediaPage();
  QWidget* makeRandomPage();
  /// Nothing for the default.
  std::optional<InputSpec::Source> chosenSource() const;
  void showSource(std::optional<InputSpec::Source> source);
  /// The field that the chosen source cannot do without, or null.
  CodeEdit* mainField() const;
  void choose();
  void showPage();
  void browse();
  /// What the fields say; nothing for the default.
  std::optional<InputSpec> typedSpec() const;
  void tryFields();
  void commit(const std::optional<InputSpec>& spec);
  void showKeys(const QStringList& keys, const std::string& chosen);
  void followSession();

  Workspace& workspace_;
  std::string name_;
  bool isExtra_;
  QString usualShape_;
  std::vector<InputSpec::Source> offered_;
  std::optional<InputSpec> shown_;
  QComboBox* source_;
  // Null until a source is chosen: they are slow to make, and a model may have dozens of inputs.
  CodeEdit* values_ = nullptr;
  CodeEdit* text_ = nullptr;
  CodeEdit* path_ = nullptr;
  CodeEdit* mediaPath_ = nullptr;
  QComboBox* key_ = nullptr;
  QComboBox* distribution_ = nullptr;
  QSpinBox* seed_ = nullptr;
  CodeEdit* shape_ = nullptr;
  QWidget* filePage_ = nullptr;
  QWidget* mediaPage_ = nullptr;
  QWidget* randomPage_ = nullptr;
  ImageSettingsForm* imageSettings_ = nullptr;
  QLabel* error_;
  QTimer typingDelay_;
  LatestJob reading_;
};

}  // namespace hookscope::ui
