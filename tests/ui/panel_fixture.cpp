#include "tests/ui/panel_fixture.h"

#include <QAbstractButton>
#include <QApplication>
#include <QContextMenuEvent>
#include <QTest>
#include <QThreadPool>
#include <QTimer>
#include <algorithm>

#include "core/engine/engine.h"
#include "core/formats/load_model.h"
#include "core/session/session_file.h"
#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"

namespace hookscope::ui {

PanelFixture::PanelFixture() {
  applyTheme(*qApp, ColourScheme::Light);
  open("resources/examples/tiny-transformer.pt2");
  QObject::connect(&state, &ViewState::siteMenuRequested, [this](SiteId at) { menusRequested.push_back(at); });
}

PanelFixture::~PanelFixture() { QThreadPool::globalInstance()->waitForDone(); }

void PanelFixture::open(const std::string& model) { state.setModel(loadModel(std::filesystem::absolute(model))); }

std::vector<EventPtr> PanelFixture::eventsOf(const std::string& text) {
  const Path& model = state.model()->path;
  const Session session =
      parseSession("model = '" + model.filename().string() + "'\n" + text, model.parent_path() / "test.hooks.toml");
  precision_ = session.precision;
  std::vector<EventPtr> events;
  Engine(state.model()).run(session, {.watch = true}, [&](const EventPtr& event) { events.push_back(event); });
  return events;
}

void PanelFixture::run(const std::string& session) {
  const std::vector<EventPtr> events = eventsOf(session);
  state.beginRun(precision_);
  state.addEvents(events);
  settle();
}

void PanelFixture::settle() {
  for (int round = 0; round < 4; ++round) {
    QThreadPool::globalInstance()->waitForDone();
    QCoreApplication::processEvents();
  }
}

void PanelFixture::present(QSize size) {
  panel->resize(size);
  panel->show();
  ASSERT_TRUE(QTest::qWaitForWindowActive(panel.get()));
  settle();
}

std::string PanelFixture::note() const {
  QString text;
  for (const EmptyNote* one : panel->findChildren<EmptyNote*>()) text += one->text();
  return text.toStdString();
}

SiteId PanelFixture::site(const std::string& label) const {
  const SiteTree& sites = state.trace()->sites();
  const auto found = std::find_if(sites.begin(), sites.end(), [&](const Site& one) { return one.label() == label; });
  if (found == sites.end()) throw std::runtime_error("the model has no " + label);
  return static_cast<SiteId>(found - sites.begin());
}

void PanelFixture::click(const QString& button) const {
  ASSERT_TRUE(find<QAbstractButton>(button).isVisible()) << button.toStdString();
  QTest::mouseClick(&find<QAbstractButton>(button), Qt::LeftButton);
  settle();
}

void PanelFixture::clickRow(QAbstractItemView& view, const QModelIndex& index) {
  view.scrollTo(index);
  QTest::mouseClick(view.viewport(), Qt::LeftButton, {}, view.visualRect(index).center());
  settle();
}

void PanelFixture::rightClick(QWidget& widget, const QPoint& point) {
  QContextMenuEvent event(QContextMenuEvent::Mouse, point, widget.mapToGlobal(point));
  QApplication::sendEvent(&widget, &event);
}

void PanelFixture::pressMenuKey(QWidget& widget) {
  QContextMenuEvent event(QContextMenuEvent::Keyboard, {}, widget.mapToGlobal(QPoint()));
  QApplication::sendEvent(&widget, &event);
}

void PanelFixture::turnWheel(QWidget& widget, const QPoint& point, int notches) {
  QWheelEvent event(point, widget.mapToGlobal(point), {}, {0, 120 * notches}, {}, {}, Qt::NoScrollPhase, false);
  QApplication::sendEvent(&widget, &event);
}

TensorRecord recordOf(const std::vector<double>& values, const Shape& shape, DType dtype) {
  const Tensor tensor = Tensor::fromValues(values, shape, dtype);
  static TensorKeeper keeper(size_t{1} << 20);
  return {.dtype = dtype, .shape = shape, .statistics = statisticsOf(tensor), .values = keeper.keep(tensor)};
}

}  // namespace hookscope::ui
