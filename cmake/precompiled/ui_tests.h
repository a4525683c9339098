#include <gmock/gmock.h>

#include <QTest>

#include "ui.h"
