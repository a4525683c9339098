#pragma once

#include <QString>
#include <optional>
#include <vector>

#include "core/formats/export_facts.h"
#include "ui/state/session_check.h"

namespace hookscope::ui {

/// An argument of a module that was no tensor at export.
struct BakedArgument {
  QString name;        ///< Digits for one that was passed by position.
  QStringList values;  ///< As Python writes them; several if the calls differ.
};
/// Of the modules that an `at` pattern matches, kwargs first.
std::vector<BakedArgument> bakedArguments(const Graph& graph, const QString& pattern);

/// Another value for one of them.
struct Setting {
  QString pattern;
  QString argument;
  QString value;

  QString target() const { return (pattern == "." ? "" : pattern + ".") + argument; }
};
/// A number, `True`, `False`, `None`, text in quotes, or a tuple of those: what `--set` takes.
bool isLiteral(const QString& text);
ExportOrigin withSetting(ExportOrigin origin, const Setting& setting);
/// The Python that exports the user's own model so.
QString exportScript(const ExportOrigin& origin, const Path& file);

/// A hook's statement that assigns to such an argument, and so cannot run.
struct BakedEdit {
  HookId hook = 0;
  Setting wanted;  ///< Its value is empty unless it is a literal.
  QStringList values;
  QString otherStatements;
};
std::optional<BakedEdit> findBakedEdit(const Graph& graph, const Session& session, const SessionCheck& check);

}  // namespace hookscope::ui
