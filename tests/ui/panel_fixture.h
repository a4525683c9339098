#pragma once

#include <gmock/gmock.h>

#include <QAbstractItemView>
#include <QWidget>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "ui/state/view_state.h"

namespace hookscope::ui {

/// A ViewState that real runs feed, for one panel at a time. By default the model is the bundled example.
class PanelFixture : public testing::Test {
 protected:
  PanelFixture();
  ~PanelFixture() override;

  void open(const std::string& model);
  /// The events of a watched run of a session with this text.
  std::vector<EventPtr> eventsOf(const std::string& session = {});
  void run(const std::string& session = {});
  /// Until no background work or delayed redraw is left.
  static void settle();

  template <class Panel>
  Panel& show(QSize size = {700, 420}) {
    panel = std::make_unique<Panel>(state);
    present(size);
    return static_cast<Panel&>(*panel);
  }
  template <class Widget>
  Widget& find(const QString& name = {}) const {
    auto* found = panel->findChild<Widget*>(name);
    if (!found) throw std::runtime_error("the panel has no " + name.toStdString());
    return *found;
  }
  /// What the notes that cover empty parts say.
  std::string note() const;

  SiteId site(const std::string& label) const;
  std::string selected() const { return state.trace()->sites().at(state.selection().site).label(); }
  void click(const QString& button) const;
  static void clickRow(QAbstractItemView& view, const QModelIndex& index);
  static void rightClick(QWidget& widget, const QPoint& point);
  static void pressMenuKey(QWidget& widget);
  static void turnWheel(QWidget& widget, const QPoint& point, int notches);

  ViewState state;
  std::unique_ptr<QWidget> panel;
  std::vector<SiteId> menusRequested;

 private:
  void present(QSize size);

  PrecisionSpec precision_;
};

/// With statistics and values.
TensorRecord recordOf(const std::vector<double>& values, const Shape& shape, DType dtype = DType::Float32);

template <class Kind>
EventPtr eventOf(Kind event) {
  return std::make_shared<const Event>(std::move(event));
}

inline const std::string kHalfPrecision = "[precision]\npolicy = 'torch-cuda'\ndtype = 'float16'\n";
inline const std::string kTraining =
    "[backward]\nloss = 'mean(outputs[0] ** 2)'\n[train]\nsteps = 3\noptimizer = 'sgd'\nlr = 0.01\n";
/// The norm's output is scaled until the linear layer after it overflows float16.
inline const std::string kOverflow =
    "[[hook]]\nname = 'grow'\nkind = 'pre'\nat = 'blocks.1.mlp.0'\nedit = 'args[0] = args[0] * 1e6'\n" + kHalfPrecision;

}  // namespace hookscope::ui
