#include "ui/state/unsaved_work.h"

#include <QJsonDocument>
#include <QJsonObject>
#include <QUuid>

#include "core/session/bundle_file.h"
#include "core/session/session_file.h"
#include "core/session/session_source.h"
#include "ui/state/naming.h"
#include "ui/state/session_check.h"

namespace hookscope::ui {
namespace {

constexpr int kFormat = 1;

/// What the paths in the text start from. A bundle is unpacked to another folder each time.
Path baseOf(const Session& session) {
  const UnpackedBundle* bundle = bundleOf(session);
  return bundle ? bundle->sessionFile() : "/unsaved.hooks.toml";
}

QJsonObject recordIn(const QString& path) {
  QFile file(path);
  return file.open(QIODevice::ReadOnly) ? QJsonDocument::fromJson(file.readAll()).object() : QJsonObject();
}

}  // namespace

UnsavedWork UnsavedWork::of(const Session& session) {
  const UnpackedBundle* bundle = bundleOf(session);
  if (bundle && session.file != bundle->file()) {
    // It has been saved with copies of the bundle's files, and the bundle may go.
    Session saved = bundle->copyOut(session, session.file);
    saved.source.reset();
    return of(saved);
  }
  return {.origin = bundle                  ? bundle->file()
                    : session.model.empty() ? Path()
                                            : fileOf(session),
          .model = bundle && bundle->covers(session.model) ? Path() : session.model,
          .text = formatSession(session, baseOf(session)),
          .time = QDateTime::currentDateTime()};
}

Session UnsavedWork::sessionOver(const Session& opened) const {
  Session session = parseSession(text, baseOf(opened));
  session.file = opened.file;
  session.source = opened.source;
  if (!opened.model.empty()) session.model = opened.model;
  for (HookSpec& hook : session.hooks) hook.places = {};  // They would point into a file that nobody has seen.
  return session;
}

RecoverySlot::RecoverySlot(const QString& file) : file_(file), lock_(file + ".lock") {
  lock_.setStaleLockTime(0);  // Only the death of its holder frees it.
}

RecoverySlot::RecoverySlot(const QDir& folder)
    : RecoverySlot(folder.filePath(QUuid::createUuid().toString(QUuid::WithoutBraces) + ".json")) {}

std::unique_ptr<RecoverySlot> RecoverySlot::takeAbandoned(const QDir& folder) {
  for (const QFileInfo& file : folder.entryInfoList({"*.json"}, QDir::Files, QDir::Time)) {
    std::unique_ptr<RecoverySlot> slot(new RecoverySlot(file.filePath()));
    if (slot->lock_.tryLock() && slot->read()) return slot;
  }
  return nullptr;
}

bool RecoverySlot::holdsNewerWork(const QDir& folder) {
  return std::ranges::any_of(folder.entryInfoList({"*.json"}, QDir::Files), [](const QFileInfo& file) {
    return recordIn(file.filePath())["format"].toInt() > kFormat && RecoverySlot(file.filePath()).lock_.tryLock();
  });
}

std::optional<UnsavedWork> RecoverySlot::read() const {
  const QJsonObject record = recordIn(file_);
  if (record["format"].toInt() != kFormat) return std::nullopt;
  const auto text = [&](const char* key) { return record[key].toString().toStdString(); };
  return UnsavedWork{text("origin"), text("model"), text("session"),
                     QDateTime::fromString(record["time"].toString(), Qt::ISODate).toLocalTime()};
}

void RecoverySlot::write(const UnsavedWork& work) {
  if (errorOf([&] { parseSession(work.text, {}); })) return;
  const QString folder = QFileInfo(file_).path();
  if (QDir().mkpath(folder)) QFile::setPermissions(folder, QFile::ReadOwner | QFile::WriteOwner | QFile::ExeOwner);
  if (!lock_.isLocked()) lock_.tryLock();
  const QJsonObject record{{"format", kFormat},
                           {"origin", QString::fromStdString(work.origin.string())},
                           {"model", QString::fromStdString(work.model.string())},
                           {"session", QString::fromStdString(work.text)},
                           {"time", work.time.toUTC().toString(Qt::ISODate)}};
  writeFileAtomically(file_.toStdString(), QJsonDocument(record).toJson().toStdString());
}

void RecoverySlot::clear() {
  QFile::remove(file_);
  lock_.unlock();
}

}  // namespace hookscope::ui
