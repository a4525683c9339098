#include "ui.h"

#include <QTest>
