#include "ui/features/importing/baked_arguments.h"

#include <QRegularExpression>
#include <algorithm>

#include "core/hooks/site_pattern.h"
#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

void addIfBaked(const QString& name, const Operand& operand, std::vector<BakedArgument>& found) {
  // The export writes an object, such as a cache, as its class in angle brackets.
  const auto* text = std::get_if<std::string>(&operand.constant);
  if (!operand.isConstant() || (text != nullptr && text->starts_with('<'))) return;
  auto known = std::ranges::find(found, name, &BakedArgument::name);
  if (known == found.end()) known = found.insert(known, {name, {}});
  if (const QString value = toQt(toString(operand.constant)); !known->values.contains(value)) known->values << value;
}

QString pythonString(const QString& text) {
  QString spelled;
  for (const char32_t point : text.toUcs4()) {
    if (point == '"' || point == '\\') spelled += '\\';
    spelled += QChar::isPrint(point) ? QString::fromUcs4(&point, 1)
                                     : QString("\\U%1").arg(static_cast<uint>(point), 8, 16, QChar('0'));
  }
  return '"' + spelled + '"';
}

}  // namespace

std::vector<BakedArgument> bakedArguments(const Graph& graph, const QString& pattern) {
  std::vector<bool> isMatched(graph.sites->size());
  errorOf([&] {
    for (const SiteMatch& match : matchSites(*graph.sites, pattern.toStdString())) isMatched[match.site] = true;
  });
  std::vector<BakedArgument> found;
  for (const ModuleCall& call : graph.calls) {
    if (call.site == kNoSite || !isMatched[call.site]) continue;
    for (size_t i = 0; i < call.kwargs.keys.size(); ++i)
      addIfBaked(toQt(call.kwargs.keys[i]), call.kwargs.items[i], found);
    for (size_t i = 0; i < call.args.items.size(); ++i) addIfBaked(QString::number(i), call.args.items[i], found);
  }
  return found;
}

bool isLiteral(const QString& text) {
  static const QString one = R"((?:None|True|False|[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
                             R"(|'(?:[^'\\\p{C}]|\\[^\p{C}])*'|"(?:[^"\\\p{C}]|\\[^\p{C}])*"))";
  static const QRegularExpression literal(
      QString(R"(\A(?:-?inf|nan|%1|\((?:%1, *)*%1?\)|\[(?:%1, *)*%1?\])\z)").arg(one));
  return literal.match(text).hasMatch();
}

ExportOrigin withSetting(ExportOrigin origin, const Setting& setting) {
  const std::string target = setting.target().toStdString() + "=";
  std::erase_if(origin.settings, [&](const std::string& old) { return old.starts_with(target); });
  origin.settings.push_back(target + setting.value.toStdString());
  return origin;
}

QString exportScript(const ExportOrigin& origin, const Path& file) {
  QString values;
  for (const std::string& setting : origin.settings) {
    QString value = toQt(setting).section('=', 1).trimmed();
    if (!isLiteral(value)) continue;  // The file may say anything, and this text is going to be run.
    if (value.endsWith("inf") || value == "nan") value = "float(\"" + value + "\")";
    values += QString("        %1: %2,\n").arg(pythonString(toQt(setting).section('=', 0, 0)), value);
  }
  return QString("hookscope.%1(\n    model,\n    %2,\n%3    set_kwargs={\n%4    },\n)")
      .arg(origin.isDecodeStep ? "export_decode_step" : "export", pythonString(toQt(file.string())),
           origin.isDecodeStep ? "    # tokenizer, past and end_tokens as before\n" : "    args,\n    kwargs,\n",
           values);
}

std::optional<BakedEdit> findBakedEdit(const Graph& graph, const Session& session, const SessionCheck& check) {
  static const QRegularExpression assignment(
      R"((?:^|;)[ \t]*(?:kwargs\[ *['"](\w+)['"] *\]|args\[ *(\d+) *\]) *([-+*/]?)=(?!=)([^;\n]*))",
      QRegularExpression::MultilineOption);
  for (const HookSpec& hook : session.hooks) {
    const auto checked = check.hooks.find(hook.id);
    if (hook.kind != HookKind::Pre || checked == check.hooks.end() || !checked->second.error) continue;
    const std::vector<BakedArgument> baked = bakedArguments(graph, toQt(hook.at));
    QString edit = toQt(hook.edit);
    for (const QRegularExpressionMatch& match : assignment.globalMatch(edit)) {
      const auto argument = std::ranges::find(baked, match.captured(1) + match.captured(2), &BakedArgument::name);
      if (argument == baked.end()) continue;
      const QString value = match.captured(4).trimmed();
      const bool isPlain = match.captured(3).isEmpty() && isLiteral(value);
      edit = edit.remove(match.capturedStart(), match.capturedLength()).trimmed();
      if (edit.startsWith(';')) edit = edit.mid(1).trimmed();
      return BakedEdit{hook.id, {toQt(hook.at), argument->name, isPlain ? value : ""}, argument->values, edit};
    }
  }
  return std::nullopt;
}

}  // namespace hookscope::ui
