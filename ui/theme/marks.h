#pragma once

#include <QColor>
#include <QIcon>
#include <QRectF>

#include "core/hooks/hook.h"
#include "core/tensor/dtype.h"

class QPainter;

namespace hookscope::ui {

/// Each has a shape of its own, so that none is told by colour alone. The first are ordered by how grave they are.
enum class Mark : uint8_t { None, Zero, Flush, NearLimit, Unknown, Infinity, Overflow, Nan, Failure, Cast, Paused };

QColor colourOf(Mark mark);
/// Fills a square of about 10 pixels. An invalid colour stands for the mark's own.
void paintMark(QPainter& painter, const QPointF& centre, Mark mark, const QColor& colour = {});
QIcon iconOf(Mark mark);

constexpr int kBadgeSize = 14;
/// `P`, `F`, `G`, `S`
QString glyphOf(HookKind kind);
/// Round if the hook only watches and square if it edits; hollow when it is off; with a dot if it can pause.
void paintHookBadge(QPainter& painter, const QPointF& centre, HookKind kind, bool enabled = true, bool edits = false,
                    bool pauses = false);
QIcon iconOf(HookKind kind);

constexpr int kChipWidth = 29;
/// The dtype's short name on its colour.
void paintDTypeChip(QPainter& painter, const QPointF& centre, DType dtype);

}  // namespace hookscope::ui
