#include "ui/shell/model_locating.h"

#include <QFileDialog>

#include "core/base/text.h"
#include "core/formats/load_model.h"
#include "ui/state/workspace.h"
#include "ui/widgets/banner.h"

namespace hookscope::ui {

void offerToLocateModel(Banner& banner, Workspace& workspace, const Path& file, const Path& model) {
  banner.offer(QObject::tr("Locate the model…"), [&banner, &workspace, file, name = model.filename()] {
    const QString found = QFileDialog::getOpenFileName(
        banner.window(), QObject::tr("Where is %1?").arg(toQt(name.string())), toQt(file.parent_path().string()),
        QObject::tr("Models (*%1);;All files (*)").arg(toQt(join(modelExtensions(), " *"))));
    if (!found.isEmpty()) workspace.openOn(file, found.toStdString());
  });
}

}  // namespace hookscope::ui
