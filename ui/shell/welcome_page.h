#pragma once

class QWidget;

namespace hookscope::ui {

class FileActions;
class Workspace;

/// What the window shows until something is open.
QWidget* makeWelcomePage(Workspace& workspace, FileActions& files);

}  // namespace hookscope::ui
