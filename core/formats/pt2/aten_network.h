#pragma once

#include "core/formats/pt2/aten.h"

/// The families that make up addNetworkOps().
namespace hookscope::pt2 {

void addProducts(AtenTable& table);
void addConvolutions(AtenTable& table);
void addPooling(AtenTable& table);
void addNormalizations(AtenTable& table);
void addResizing(AtenTable& table);
void addLosses(AtenTable& table);

}  // namespace hookscope::pt2
