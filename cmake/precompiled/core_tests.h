#include <gmock/gmock.h>

#include "core.h"
