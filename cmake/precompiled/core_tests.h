#include "core.h"

#include <gmock/gmock.h>
