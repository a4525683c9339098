#pragma once

#include <QString>

#include "core/live/snapshot.h"

namespace hookscope::ui {

/// `train.py · BertModel · torch 2.10.0 · 2 ranks`
QString titleOf(const live::JobInfo& job);
/// `Running · step 412 · loss 2.3 · 7 steps dropped`
QString describe(const live::JobSnapshot& job);
/// One word or two.
QString stateOf(const live::JobSnapshot& job, const live::RankStatus& rank);
/// `the loss is not finite, first at encoder.0`
QString describe(const live::Fault& fault, const SiteTree& sites);
/// Which rank went wrong first, when and how; empty if none did.
QString firstFaultOf(const live::JobSnapshot& job);
/// True if the connection ended without the job's goodbye.
bool hasDied(const live::JobSnapshot& job);

}  // namespace hookscope::ui
