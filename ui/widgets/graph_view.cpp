#include "ui/widgets/graph_view.h"

#include <QMouseEvent>
#include <QPainter>
#include <QScopedValueRollback>
#include <QToolTip>
#include <algorithm>
#include <cmath>

#include "ui/models/cast_model.h"
#include "ui/state/discard.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"

namespace hookscope::ui {
namespace {

using Kind = Diagram::Kind;

constexpr double kMargin = 14;
constexpr double kKeyPan = 60;
constexpr double kLeastFittedScale = 0.68;
constexpr double kReadingScale = 0.9;

/// How far to move [low, high] so that it lies within [0, room]; one that cannot shows its start.
double shiftInto(double low, double high, double room) {
  if (low < kMargin || high - low > room - 2 * kMargin) return kMargin - low;
  return std::min(0.0, room - kMargin - high);
}

/// All of a short path. Of a long one its start and its end, and the modules between them stay folded.
std::vector<SiteId> sitesToOpen(const Finding* finding) {
  constexpr size_t kMostOpened = 12;
  constexpr size_t kStart = 4;
  std::vector<SiteId> sites = finding ? finding->path : std::vector<SiteId>();
  if (sites.size() > kMostOpened) sites.erase(sites.begin() + kStart, sites.end() - 1);
  return sites;
}

/// An open box stands where its header does.
QPointF anchorOf(const Diagram::Box& box) {
  return box.kind == Kind::Open ? QPointF(box.rect.center().x(), box.rect.top()) : box.rect.center();
}

}  // namespace

GraphView::GraphView(ViewState& state, QWidget* parent)
    : QWidget(parent),
      state_(state),
      overview_(Overview::of(state)),
      spotlight_(Spotlight::of(state)),
      note_(new EmptyNote(*this)),
      layout_([this](const QString& why) { note_->setText("The graph cannot be laid out: " + why); }) {
  setAccessibleName("Graph");
  setFocusPolicy(Qt::StrongFocus);
  setMouseTracking(true);
  setAttribute(Qt::WA_OpaquePaintEvent);
  setMinimumSize(200, 120);
  note_->setText("Open a model, or drop one on the window, to see its graph.");
  connect(&overview_, &Overview::outlineChanged, this, &GraphView::showModel);
  connect(&overview_, &Overview::changed, this, &GraphView::redraw);
  connect(&state, &ViewState::selectionChanged, this, &GraphView::revealSelection);
  connect(&spotlight_, &Spotlight::changed, this, &GraphView::revealPath);
  if (state.model()) showModel();
}

DiagramPainter GraphView::painterOf() const {
  DiagramPainter painter{diagram_, *flow_, overview_, *state_.trace(), spotlight_, kNone, hovered_};
  painter.selected = painter.boxOf(current_);
  return painter;
}

QRectF GraphView::rectOf(ItemId item) const {
  const Diagram::Box* box = diagram_.find(item);
  return box ? QRectF(box->rect.topLeft() * scale_ + offset_, box->rect.size() * scale_) : QRectF();
}

std::vector<const CastEvent*> GraphView::castsInto(ItemId item) const {
  std::vector<const CastEvent*> casts;
  for (const Diagram::Edge& edge : diagram_.edges) {
    if (edge.to != item) continue;
    for (const CastEvent* cast : painterOf().castsOn(edge)) casts.push_back(cast);
  }
  return casts;
}

void GraphView::showModel() {
  discard(std::exchange(flow_, nullptr));
  diagram_ = {};
  current_ = hovered_ = kNone;
  note_->setText("Laying out the graph…");
  layout_.start([this, model = state_.model(), outline = overview_.outline()] {
    return [this, flow = std::make_shared<Flow>(model->graph, outline)] { showFlow(flow); };
  });
}

void GraphView::showFlow(std::shared_ptr<const Flow> flow) {
  flow_ = std::move(flow);
  showOverview();
  revealSelection();
}

void GraphView::showOverview() {
  if (!flow_) return;
  opened_ = firstOpenItems(*flow_);
  revealed_.clear();
  camera_ = Camera::Legible;
  layOutAgain();
}

std::set<ItemId> GraphView::foldedAround(const std::vector<SiteId>& sites) const {
  std::set<ItemId> around;
  for (const SiteId site : sites) {
    for (ItemId item = flow_->nearestDrawn(site); item != kNone && (item = flow_->parentOf(item)) > kRootSite;) {
      if (!opened_.contains(item)) around.insert(item);
    }
  }
  return around;
}

void GraphView::revealPath() {
  revealSelection();
  if (!spotlight_.finding()) return;
  camera_ = Camera::Legible;
  placeCamera();
  redraw();
}

void GraphView::revealSelection() {
  if (isChoosing_ || !flow_) return;
  const SiteId site = state_.selection().site;
  current_ = flow_->outline->isSite(site) ? flow_->nearestDrawn(site) : kNone;
  std::vector<SiteId> shown = sitesToOpen(spotlight_.finding());
  if (current_ != kNone) shown.push_back(current_);
  const std::set<ItemId> around = foldedAround(shown);
  if (std::exchange(revealed_, around) != around) layOutAgain();
  bringIntoView(current_);
  redraw();
}

void GraphView::choose(ItemId item) {
  const QScopedValueRollback choosing(isChoosing_, true);
  current_ = item;
  const SiteId site = item == flow_->outputs ? kRootSite : item;
  if (flow_->outline->isSite(site) && site != state_.selection().site) state_.select({site});
  redraw();
}

void GraphView::toggle(ItemId item) {
  if (item <= kRootSite || flow_->children[item].empty()) return;
  opened_.merge(revealed_);
  revealed_.clear();
  if (opened_.erase(item) == 0) opened_.insert(item);
  choose(item);
  layOutAgain();
}

void GraphView::step(const QPointF& direction) {
  const Diagram::Box* from = diagram_.find(painterOf().selected);
  const Diagram::Box* nearest = from || diagram_.boxes.empty() ? nullptr : &diagram_.boxes.front();
  double least = INFINITY;
  for (const Diagram::Box& box : diagram_.boxes) {
    if (!from || box.kind == Kind::Port) continue;
    const QPointF way = anchorOf(box) - anchorOf(*from);
    const double ahead = QPointF::dotProduct(way, direction);
    const double aside = (way - ahead * direction).manhattanLength();
    // Rows are close together and wide, so a step down must not skip one for a box that is better aligned.
    const double cost = ahead + aside * (direction.x() == 0 ? 0.2 : 8);
    if (ahead > 1 && cost < least) {
      least = cost;
      nearest = &box;
    }
  }
  if (!nearest) return;
  choose(nearest->item);
  bringIntoView(current_);
}

void GraphView::layOutAgain() {
  std::set<ItemId> open = opened_;
  open.insert(revealed_.begin(), revealed_.end());
  layout_.start([this, flow = flow_, open] {
    return [this, diagram = layOut(*flow, open)]() mutable { showDiagram(std::move(diagram)); };
  });
}

void GraphView::showDiagram(Diagram diagram) {
  const QRectF before = rectOf(current_);
  diagram_ = std::move(diagram);
  note_->setText({});
  // What was opened or folded stays under the mouse.
  const QRectF after = rectOf(current_);
  if (!before.isEmpty() && !after.isEmpty()) {
    offset_ += QPointF(before.center().x() - after.center().x(), before.top() - after.top());
  }
  placeCamera();
  bringIntoView(current_);
  redraw();
}

void GraphView::placeCamera() {
  if (camera_ == Camera::Manual || diagram_.boxes.empty()) return;
  const QSizeF room = QSizeF(size()) - QSizeF(2 * kMargin, 2 * kMargin);
  const double byWidth = std::min(room.width() / diagram_.size.width(), 1.1);
  scale_ = std::min(byWidth, room.height() / diagram_.size.height());
  const bool isCropped = camera_ == Camera::Legible && scale_ < kLeastFittedScale;
  if (isCropped) scale_ = std::clamp(byWidth, kLeastFittedScale, kReadingScale);
  const QSizeF spare = QSizeF(size()) - diagram_.size * scale_;
  offset_ = {spare.width() / 2, std::max(spare.height() / 2, kMargin)};
  const QRectF focus = rectOf(painterOf().selected);
  if (isCropped && !focus.isEmpty()) {
    const QPointF centred = offset_ + QRectF(rect()).center() - focus.center();
    if (spare.width() < 0) offset_.setX(std::clamp(centred.x(), spare.width() - kMargin, kMargin));
    if (spare.height() < 0) offset_.setY(std::clamp(centred.y(), spare.height() - kMargin, kMargin));
    bringIntoView(current_);
  }
}

void GraphView::bringIntoView(ItemId item) {
  const QRectF box = rectOf(item);
  if (box.isEmpty() || QRectF(rect()).contains(box)) return;
  offset_ += QPointF(shiftInto(box.left(), box.right(), width()), shiftInto(box.top(), box.bottom(), height()));
}

void GraphView::fit() {
  camera_ = Camera::Whole;
  placeCamera();
  redraw();
}

void GraphView::zoomAround(double factor, const QPointF& point) {
  const QPointF fixed = toScene(point);
  scale_ = std::clamp(scale_ * factor, std::min(scale_, 0.05), 3.0);
  offset_ = point - fixed * scale_;
  camera_ = Camera::Manual;
  redraw();
}

QString GraphView::describeAt(const QPointF& point) const {
  QStringList lines;
  for (const Diagram::Edge& edge : diagram_.edges) {
    const bool isNear = edge.path.controlPointRect().adjusted(-6, -6, 6, 6).contains(point);
    if (!isNear || QLineF(DiagramPainter::castMarkOf(edge), point).length() > 6) continue;
    for (const CastEvent* cast : painterOf().castsOn(edge)) {
      lines << describe(*cast)
            << troubleOfCast(*cast, findCall(*state_.trace(), cast->place.site, cast->place.call)).text;
    }
  }
  lines.removeAll(QString());
  lines.removeDuplicates();
  if (!lines.empty()) return lines.mid(0, 10).join('\n');
  const Diagram::Box* box = diagram_.at(point);
  if (!box || (box->kind == Kind::Open && point.y() > box->rect.top() + Diagram::kHeaderHeight)) return {};
  if (box->kind == Kind::Port) return "From " + flow_->outline->fullName(box->item);
  return overview_.describe(box->kind == Kind::Outputs ? kRootSite : box->item) +
         (box->kind == Kind::Folded ? "\nDouble-click to open" : "");
}

bool GraphView::event(QEvent* event) {
  if (event->type() == QEvent::Leave && std::exchange(hovered_, kNone) != kNone) redraw();
  if (event->type() == QEvent::PaletteChange) redraw();
  if (event->type() != QEvent::ToolTip || !flow_) return QWidget::event(event);
  const auto& help = static_cast<const QHelpEvent&>(*event);
  QToolTip::showText(help.globalPos(), plainTooltip(describeAt(toScene(help.pos()))), this);
  return true;
}

void GraphView::redraw() {
  pictureOffset_.reset();
  update();
}

void GraphView::pan(const QPointF& by) {
  // By whole pixels of the screen, so that the last picture still serves.
  offset_ += QPointF((by * devicePixelRatioF()).toPoint()) / devicePixelRatioF();
  camera_ = Camera::Manual;
  update();
}

void GraphView::updatePicture() {
  constexpr int kPanReserve = 200;
  const double ratio = devicePixelRatioF();
  if (pictureOffset_ && picture_.devicePixelRatio() == ratio) {
    const QRectF covered(offset_ - *pictureOffset_, picture_.deviceIndependentSize());
    if (covered.adjusted(-0.5, -0.5, 0.5, 0.5).contains(rect())) return;
  }
  // Only a pan leaves a picture that is up to date, and it is likely to go on.
  const int reserve = pictureOffset_ ? kPanReserve : 0;
  const QRect area = rect().adjusted(-reserve, -reserve, reserve, reserve);
  if (picture_.size() != area.size() * ratio) picture_ = QPixmap(area.size() * ratio);
  picture_.setDevicePixelRatio(ratio);
  picture_.fill(colours().base);
  pictureOffset_ = offset_ - area.topLeft();
  if (!flow_) return;
  QPainter painter(&picture_);
  painter.translate(*pictureOffset_);
  painter.scale(scale_, scale_);
  painterOf().paint(painter, {toScene(area.topLeft()), toScene(QRectF(area).bottomRight())});
}

void GraphView::paintEvent(QPaintEvent* /*event*/) {
  updatePicture();
  QPainter(this).drawPixmap(offset_ - *pictureOffset_, picture_);
}

void GraphView::resizeEvent(QResizeEvent* /*event*/) {
  placeCamera();
  redraw();
}

void GraphView::wheelEvent(QWheelEvent* event) {
  // Two fingers on a touchpad pan; a wheel zooms.
  if (event->phase() != Qt::NoScrollPhase && !event->modifiers().testFlag(Qt::ControlModifier)) {
    pan(event->pixelDelta());
  } else {
    zoomAround(std::pow(1.2, event->angleDelta().y() / 120.0), event->position());
  }
}

void GraphView::mousePressEvent(QMouseEvent* event) {
  lastMouse_ = event->position();
  isDragging_ = false;
}

void GraphView::mouseMoveEvent(QMouseEvent* event) {
  if (event->buttons().testAnyFlags(Qt::LeftButton | Qt::MiddleButton)) {
    isDragging_ = isDragging_ || (event->position() - lastMouse_).manhattanLength() > 4;
    if (!isDragging_) return;
    const QPointF before = offset_;
    pan(event->position() - lastMouse_);
    lastMouse_ += offset_ - before;
    return setCursor(Qt::ClosedHandCursor);
  }
  const Diagram::Box* box = diagram_.at(toScene(event->position()));
  const ItemId item = box ? box->item : kNone;
  if (std::exchange(hovered_, item) != item) redraw();
}

void GraphView::mouseReleaseEvent(QMouseEvent* event) {
  unsetCursor();
  if (event->button() != Qt::LeftButton || isDragging_) return;
  if (const Diagram::Box* box = diagram_.at(toScene(event->position()))) choose(box->item);
}

void GraphView::mouseDoubleClickEvent(QMouseEvent* event) {
  if (event->button() != Qt::LeftButton) return;
  isDragging_ = true;  // Its release must not choose whatever the new layout puts there.
  const Diagram::Box* box = diagram_.at(toScene(event->position()));
  if (!box) {
    fit();
  } else if (box->kind != Kind::Port) {
    toggle(box->item);
  }
}

void GraphView::keyPressEvent(QKeyEvent* event) {
  const ItemId item = flow_ ? painterOf().selected : kNone;
  const auto go = [&](const QPointF& direction) {
    event->modifiers().testFlag(Qt::ShiftModifier) ? pan(-kKeyPan * direction) : step(direction);
  };
  switch (flow_ ? event->key() : 0) {
    case Qt::Key_Left:
      return go({-1, 0});
    case Qt::Key_Right:
      return go({1, 0});
    case Qt::Key_Up:
      return go({0, -1});
    case Qt::Key_Down:
      return go({0, 1});
    case Qt::Key_Return:
    case Qt::Key_Enter:
    case Qt::Key_Space:
      return toggle(item);
    case Qt::Key_Backspace:
      return toggle(item == kNone ? kNone : flow_->parentOf(item));
    case Qt::Key_Plus:
    case Qt::Key_Equal:
      return zoomBy(1.25);
    case Qt::Key_Minus:
      return zoomBy(0.8);
    case Qt::Key_Escape:
      return spotlight_.clear();
    case Qt::Key_0:
      return fit();
    default:
      QWidget::keyPressEvent(event);
  }
}

void GraphView::contextMenuEvent(QContextMenuEvent* event) {
  if (!flow_) return;
  QPoint where = event->globalPos();
  if (event->reason() == QContextMenuEvent::Mouse) {
    const Diagram::Box* box = diagram_.at(toScene(event->pos()));
    choose(box ? box->item : kRootSite);
  } else if (const QRectF box = rectOf(painterOf().selected) & QRectF(rect()); !box.isEmpty()) {
    where = mapToGlobal(box.center().toPoint());
  }
  const bool isGroup = current_ != flow_->outputs && !flow_->outline->isSite(current_);
  if (!isGroup) emit state_.siteMenuRequested(state_.selection().site, where);
}

}  // namespace hookscope::ui
