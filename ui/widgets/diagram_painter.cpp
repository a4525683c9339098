#include "ui/widgets/diagram_painter.h"

#include <QPainter>
#include <algorithm>
#include <cmath>

#include "ui/models/placement.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/trouble_sign.h"

namespace hookscope::ui {
namespace {

using Kind = Diagram::Kind;

constexpr double kSmallestLegibleScale = 0.3;
constexpr size_t kMostBadges = 5;
constexpr double kOpacityOffPath = 0.45;

QFont sceneFont(int pixels, QFont::Weight weight = QFont::Normal) {
  QFont font;
  font.setPixelSize(pixels);
  font.setWeight(weight);
  font.setHintingPreference(QFont::PreferNoHinting);
  return font;
}

/// Takes the room that it used from one side of `line`.
void write(QPainter& painter, QRectF& line, const QString& text, const QColor& colour,
           Qt::Alignment side = Qt::AlignLeft) {
  if (text.isEmpty() || line.width() < 14) return;
  const QFontMetricsF metrics(painter.font());
  const QString shown = metrics.elidedText(text, Qt::ElideMiddle, line.width());
  painter.setPen(colour);
  painter.drawText(line, static_cast<int>(side | Qt::AlignVCenter) | Qt::TextSingleLine | Qt::TextDontClip, shown);
  const double used = metrics.horizontalAdvance(shown) + 4;
  line.adjust(side == Qt::AlignLeft ? used : 0, 0, side == Qt::AlignLeft ? 0 : -used, 0);
}

QColor colourOr(const std::optional<DType>& dtype) { return dtype ? colourOf(*dtype) : colours().muted; }

}  // namespace

ItemId DiagramPainter::boxOf(ItemId item) const {
  while (item != kNone && !diagram.find(item)) item = flow.parentOf(item);
  return item;
}

std::set<ItemId> DiagramPainter::boxesOnPath() const {
  std::set<ItemId> boxes;
  for (const SiteId site : spotlight.sites()) boxes.insert(boxOf(site));
  return boxes;
}

bool DiagramPainter::isOnPath(const Diagram::Edge& edge) const {
  const std::set<SiteId>& path = spotlight.sites();
  // A path that goes through a composite op may name only the ops inside it.
  const auto isPassed = [&](ItemId item) {
    if (path.contains(item)) return true;
    return std::ranges::any_of(flow.children[item], [&](ItemId inner) { return path.contains(inner); });
  };
  return !path.empty() && std::ranges::any_of(edge.links, [&](int index) {
    const Flow::Link& link = flow.links[index];
    return isPassed(link.from) && (link.to == flow.outputs || isPassed(link.to));
  });
}

QColor DiagramPainter::pathColour() const {
  return spotlight.finding()->severity == Finding::Severity::Error ? colours().danger : colours().warning;
}

void DiagramPainter::paintPathEnds(QPainter& painter) const {
  const Finding& finding = *spotlight.finding();
  if (!finding.path.empty() && boxOf(finding.path.back()) != boxOf(finding.place.site))
    paintTag(painter, finding.path.back(), "shows here");
  paintTag(painter, finding.place.site, "starts here");
}

void DiagramPainter::paintTag(QPainter& painter, SiteId site, const QString& text) const {
  const Diagram::Box* box = diagram.find(boxOf(site));
  if (!box) return;
  painter.setFont(sceneFont(9, QFont::DemiBold));
  const QRectF tag(box->rect.left() + 2, box->rect.bottom() - 3, painter.fontMetrics().horizontalAdvance(text) + 10,
                   13);
  painter.setPen(Qt::NoPen);
  painter.setBrush(pathColour());
  painter.drawRoundedRect(tag, 6, 6);
  painter.setPen(colours().base);
  painter.drawText(tag, Qt::AlignCenter, text);
}

void DiagramPainter::paint(QPainter& painter, const QRectF& visible) const {
  painter.setRenderHint(QPainter::Antialiasing);
  const QRectF reach = visible.adjusted(-20, -20, 20, 20);
  const auto isVisible = [&](const Diagram::Edge& edge) {
    return edge.path.controlPointRect().adjusted(-1, -1, 1, 1).intersects(reach);
  };
  for (const Diagram::Box& box : diagram.boxes) {
    if (box.kind != Kind::Open || !box.rect.intersects(reach)) continue;
    // An open module can be many screens tall, and Qt would work out all of its outline.
    Diagram::Box inReach = box;
    inReach.rect &= reach;
    paintFrame(painter, inReach);
  }
  for (const Diagram::Edge& edge : diagram.edges) {
    if (isVisible(edge)) paintEdge(painter, edge);
  }
  if (const Diagram::Box* box = diagram.find(boxOf(overview.pausedItem()))) {
    painter.setPen(QPen(colours().paused, 2.5));
    painter.setBrush(Qt::NoBrush);
    painter.drawRoundedRect(box->rect.adjusted(-3, -3, 3, 3), 8, 8);
    paintMark(painter, box->rect.topLeft() + QPointF(-11, 12), Mark::Paused);
  }
  const std::set<ItemId> onPath = boxesOnPath();
  for (const Diagram::Box& box : diagram.boxes) {
    if (!box.rect.intersects(reach)) continue;
    const bool isAside = !onPath.empty() && !onPath.contains(box.item) && box.item != selected;
    painter.setOpacity(isAside && box.kind != Kind::Open && box.kind != Kind::Outputs ? kOpacityOffPath : 1);
    if (box.kind == Kind::Port || box.kind == Kind::Outputs) {
      paintEnd(painter, box);
      continue;
    }
    if (onPath.contains(box.item) && box.kind != Kind::Open) {
      painter.setPen(Qt::NoPen);
      painter.setBrush(withAlpha(pathColour(), 0.3));
      painter.drawRoundedRect(box.rect.adjusted(-3.5, -3.5, 3.5, 3.5), 8, 8);
    }
    if (box.kind != Kind::Open) paintFrame(painter, box);
    if (painter.transform().m11() >= kSmallestLegibleScale) paintText(painter, box);
    paintHooks(painter, box);
  }
  painter.setOpacity(1);
  for (const Diagram::Edge& edge : diagram.edges) {
    if (isVisible(edge)) paintCasts(painter, edge);
  }
  if (spotlight.finding()) paintPathEnds(painter);
}

void DiagramPainter::paintEdge(QPainter& painter, const Diagram::Edge& edge) const {
  // Of all that it carries, a float says the most.
  std::optional<DType> dtype;
  for (const int link : edge.links) {
    dtype = overview.summary(flow.links[link].value).dtype;
    if (dtype && isFloat(*dtype)) break;
  }
  const bool isLit = selected != kNone && (edge.from == selected || edge.to == selected);
  const double fade = spotlight.finding() ? 0.65 : 0.35;
  QPen pen(blend(colourOr(dtype), colours().base, isLit ? 0 : fade), isLit ? 1.8 : 1.2);
  if (isOnPath(edge)) pen = QPen(pathColour(), 2.4);
  const QPointF end = edge.path.currentPosition();
  // Only what a later call reads flows upwards.
  if (end.y() < edge.path.elementAt(0).y - 1) pen.setStyle(Qt::DashLine);
  painter.strokePath(edge.path, pen);

  int before = edge.path.elementCount() - 1;
  while (before > 0 && QLineF(edge.path.elementAt(before), end).length() < 0.5) --before;
  const QLineF last(edge.path.elementAt(before), end);
  if (last.length() == 0) return;
  const QPointF along = QPointF(last.dx(), last.dy()) / last.length();
  const QPointF across(-along.y() * 3, along.x() * 3);
  painter.setPen(Qt::NoPen);
  painter.setBrush(pen.color());
  painter.drawPolygon(QPolygonF({end + along * kArrowHead, end + across - along, end - across - along}));
}

std::vector<const CastEvent*> DiagramPainter::castsOn(const Diagram::Edge& edge) const {
  std::vector<const CastEvent*> casts;
  if (!edge.showsCasts || edge.to == flow.outputs || overview.castsWithin(edge.to) == 0) return casts;
  for (const int index : edge.links) {
    const Flow::Link& link = flow.links[index];
    for (const CastEvent* cast : trace.at(link.to).casts) {
      const bool isCarried = std::find(link.names.begin(), link.names.end(), cast->value) != link.names.end();
      if (isCarried && cast->place.phase == Phase::Forward) casts.push_back(cast);
    }
  }
  return casts;
}

QPointF DiagramPainter::castMarkOf(const Diagram::Edge& edge) {
  return edge.path.pointAtPercent(edge.path.percentAtLength(std::max(edge.path.length() - 9, 0.0)));
}

void DiagramPainter::paintCasts(QPainter& painter, const Diagram::Edge& edge) const {
  const std::vector<const CastEvent*> casts = castsOn(edge);
  if (casts.empty()) return;
  Mark worst = Mark::None;
  for (const CastEvent* cast : casts) {
    if (!cast->loss.any()) continue;
    worst = std::max(worst, troubleOfCast(*cast, findCall(trace, cast->place.site, cast->place.call)).mark);
  }
  if (worst == Mark::None) {
    paintMark(painter, castMarkOf(edge), Mark::Cast, colourOf(casts.front()->to));
  } else {
    paintMark(painter, castMarkOf(edge), worst);
  }
}

void DiagramPainter::paintFrame(QPainter& painter, const Diagram::Box& box) const {
  const Colours& c = colours();
  const bool isOpen = box.kind == Kind::Open;
  const Summary summary = overview.summary(box.item);
  // It takes its colour once it has run.
  const QColor tint = summary.hasRun ? colourOr(summary.dtype) : c.muted;
  QPen pen(isOpen ? c.line : blend(tint, c.base, box.item == hovered ? 0 : 0.5), 1);
  const Trouble& trouble = overview.trouble(box.item, true);
  if (!isOpen && trouble.isAlarm() && !trouble.isOfGradient) pen = QPen(c.danger, 1.4);
  if (box.item == selected) pen = QPen(c.accent, 2.2);
  if (!isOpen && !flow.outline->isSite(box.item)) pen.setStyle(Qt::DashLine);
  painter.setPen(pen);
  painter.setBrush(isOpen ? blend(c.base, c.muted, box.depth % 2 == 0 ? 0.06 : 0.01)
                          : blend(c.base, tint, box.kind == Kind::Folded ? 0.13 : 0.04));
  const double radius = flow.outline->is(box.item, SiteKind::Value) ? 12 : (isOpen ? 7 : 5);
  painter.drawRoundedRect(box.rect, radius, radius);
}

void DiagramPainter::paintText(QPainter& painter, const Diagram::Box& box) const {
  const Colours& c = colours();
  const bool isOpen = box.kind == Kind::Open;
  const Summary summary = overview.summary(box.item);
  QRectF title(box.rect.left() + 7, box.rect.top() + (isOpen ? 4 : 3), box.rect.width() - 14, 17);
  if (box.kind != Kind::Plain) {
    painter.setPen(QPen(c.muted, 1.3, Qt::SolidLine, Qt::RoundCap, Qt::RoundJoin));
    const QPolygonF chevron =
        isOpen ? QPolygonF({{-3, -1.5}, {0, 1.5}, {3, -1.5}}) : QPolygonF({{-2, -3}, {1, 0}, {-2, 3}});
    painter.drawPolyline(chevron.translated(title.left() + 3, title.center().y()));
    title.setLeft(title.left() + 10);
  }
  const Trouble& trouble = overview.trouble(box.item, !isOpen);
  paintSign(painter, {title.right() + 3, title.center().y()}, trouble, sceneFont(10));
  title.setRight(title.right() - widthOfSign(trouble, sceneFont(10)));
  const QString time = summary.seconds ? formatSeconds(*summary.seconds) : QString();
  painter.setFont(sceneFont(12, flow.outline->is(box.item, SiteKind::Module) ? QFont::DemiBold : QFont::Normal));
  write(painter, title, flow.outline->title(box.item), c.text);
  painter.setFont(sceneFont(10));
  const QString gloss = flow.outline->gloss(box.item);
  if (painter.fontMetrics().horizontalAdvance(gloss) < title.width()) write(painter, title, gloss, c.muted);
  if (isOpen) {
    write(painter, title, time.isEmpty() ? time : "· " + time, c.muted);
    return;
  }

  QRectF facts(box.rect.left() + 7, box.rect.top() + 20, box.rect.width() - 14, 14);
  write(painter, facts, time, c.muted, Qt::AlignRight);
  painter.setFont(sceneFont(10, QFont::DemiBold));
  if (summary.dtype) {
    write(painter, facts, shortName(*summary.dtype),
          summary.hasRun ? blend(colourOf(*summary.dtype), c.text, 0.15) : c.muted);
  }
  painter.setFont(sceneFont(10));
  write(painter, facts, summary.shape, blend(c.muted, c.text, 0.3));
}

void DiagramPainter::paintHooks(QPainter& painter, const Diagram::Box& box) const {
  QPointF centre = box.rect.topRight() + QPointF(-12, -2);
  const std::vector<HookMark>& hooks = overview.hooksAt(box.item);
  for (size_t i = std::min(hooks.size(), kMostBadges); i-- > 0;) {
    paintHookBadge(painter, centre, hooks[i].kind, hooks[i].enabled, hooks[i].edits, hooks[i].pauses);
    centre.rx() -= kBadgeSize + 2;
  }
  if (box.kind == Kind::Open) return;
  painter.setPen(colours().base);
  for (const HookMark& hook : overview.hooksInside(box.item)) {
    painter.setBrush(colourOf(hook.kind));
    painter.drawEllipse(centre + QPointF(2, 2), 4, 4);
    centre.rx() -= 10;
  }
}

void DiagramPainter::paintEnd(QPainter& painter, const Diagram::Box& box) const {
  const bool isPort = box.kind == Kind::Port;
  painter.setPen(!isPort && selected == box.item ? QPen(colours().accent, 2.2) : QPen(colours().line));
  painter.setBrush(colours().base);
  painter.drawRoundedRect(box.rect, box.rect.height() / 2, box.rect.height() / 2);
  painter.setFont(sceneFont(isPort ? 10 : 11));
  QRectF line = box.rect.adjusted(6, 0, -6, 0);
  write(painter, line, isPort ? flow.outline->title(box.item) : formatCount(flow.outputCount, "output"),
        colours().muted, Qt::AlignHCenter);
}

}  // namespace hookscope::ui
