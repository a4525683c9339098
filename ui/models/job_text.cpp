#include "ui/models/job_text.h"

#include <QObject>
#include <QStringList>
#include <algorithm>

#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

using Link = live::JobSnapshot::Link;

QString stateOfLink(const live::JobSnapshot& job) {
  if (job.fractionRead < 1) return QObject::tr("Reading the recording…");
  if (job.failure) return QObject::tr("Stopped reading");
  if (job.link == Link::Recording) {
    return job.hasEnded() ? QObject::tr("Recording") : QObject::tr("Recording of a job that still runs, or was killed");
  }
  if (job.hasEnded()) return QObject::tr("The job has ended");
  if (job.link == Link::Disconnected) return QObject::tr("Disconnected");
  if (hasDied(job)) return QObject::tr("The job is gone");
  const bool isPaused = std::ranges::any_of(job.ranks, [](const auto& rank) { return rank.second.pause != nullptr; });
  return isPaused ? QObject::tr("Paused") : QObject::tr("Running");
}

/// Null while the window follows the newest.
const StepEvent* earlierStepOnShow(const live::JobSnapshot& job, int newest) {
  if (!job.query.step || !job.shown || job.shown->step >= newest) return nullptr;
  for (const EventPtr& event : job.shown->events) {
    if (const auto* step = std::get_if<StepEvent>(event.get())) return step;
  }
  return nullptr;
}

}  // namespace

bool hasDied(const live::JobSnapshot& job) { return job.link == Link::Closed && !job.failure && !job.hasEnded(); }

QString titleOf(const live::JobInfo& job) {
  QStringList parts{toQt(job.name), toQt(job.model), toQt(job.framework)};
  if (job.ranks > 1) parts << formatCount(job.ranks, "rank");
  parts.removeAll(QString());
  return parts.join(" · ").simplified();
}

QString describe(const live::JobSnapshot& job) {
  QStringList parts{stateOfLink(job)};
  const StepCurves& curves = job.ranks.at(job.shown ? job.shown->rank : job.ranks.begin()->first).curves;
  const StepEvent* earlier = earlierStepOnShow(job, curves.last.step);
  const StepEvent& step = earlier ? *earlier : curves.last;
  parts << (curves.steps > 0 ? QObject::tr("step %1").arg(formatCount(step.step)) : QObject::tr("no step yet"));
  if (earlier) parts.last() += QObject::tr(" (the newest is %1)").arg(formatCount(curves.last.step));
  if (curves.steps > 0 && step.hasLoss) parts << QObject::tr("loss %1").arg(formatNumber(step.loss));
  if (job.dropped() > 0) parts << QObject::tr("%1 dropped").arg(formatCount(job.dropped(), "sample"));
  const auto lost = std::ranges::count_if(job.ranks, [](const auto& rank) { return rank.second.isLost; });
  if (lost > 0 && !hasDied(job)) parts << QObject::tr("%1 gone").arg(formatCount(lost, "rank"));
  if (std::ssize(job.ranks) < job.info.ranks) {
    parts << QObject::tr("%1 of %2 ranks are here").arg(job.ranks.size()).arg(job.info.ranks);
  }
  return parts.join(" · ");
}

QString stateOf(const live::JobSnapshot& job, const live::RankStatus& rank) {
  if (rank.hasEnded) return QObject::tr("ended");
  if (rank.isLost) return QObject::tr("gone");
  if (rank.pause) return QObject::tr("paused");
  if (job.link == Link::Connected) return QObject::tr("running");
  return hasDied(job) ? QObject::tr("gone") : QObject::tr("unknown");
}

QString describe(const live::Fault& fault, const SiteTree& sites) {
  using What = live::Fault::What;
  QString text = fault.what == What::Loss       ? QObject::tr("the loss is not finite")
                 : fault.what == What::Gradient ? QObject::tr("a gradient is not finite")
                                                : QObject::tr("the output holds NaN");
  if (!fault.isOwn) return text + QObject::tr(", by way of another rank");
  return fault.site > kRootSite ? text + QObject::tr(", first at %1").arg(toQt(sites[fault.site].label())) : text;
}

QString firstFaultOf(const live::JobSnapshot& job) {
  const std::vector<int> first = job.firstWrongRanks();
  if (first.empty()) return {};
  const live::Fault& fault = *job.ranks.at(first.front()).fault;
  const QString step = formatCount(fault.step);
  const QString how = describe(fault, job.model->sites());
  if (job.info.ranks == 1) return QObject::tr("Step %1 went wrong: %2").arg(step, how);
  if (first.size() == 1 && !fault.isOwn) {
    return QObject::tr("Step %1 went wrong on rank %2: %3").arg(step, QString::number(first.front()), how);
  }
  QStringList ranks;
  for (const int rank : first) ranks << QString::number(rank);
  return (first.size() == 1 ? QObject::tr("Rank %1 went wrong first, in step %2: %3")
                            : QObject::tr("Ranks %1 went wrong together, in step %2: %3"))
      .arg(ranks.join(", "), step, how);
}

}  // namespace hookscope::ui
