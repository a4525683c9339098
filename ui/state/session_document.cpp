#include "ui/state/session_document.h"

#include <algorithm>
#include <utility>

#include "core/session/session_file.h"
#include "core/session/session_source.h"
#include "ui/state/session_check.h"

namespace hookscope::ui {
namespace {

bool isSame(const Session& a, const Session& b) { return a.hooks == b.hooks && haveSameSetup(a, b); }

}  // namespace

bool isSameInput(const InputSpec& a, const InputSpec& b) {
  const bool sameValues =
      a.values.defined() && b.values.defined() ? a.values.isSameAs(b.values) : a.values.defined() == b.values.defined();
  return a.name == b.name && a.source == b.source && a.path == b.path && a.key == b.key && a.text == b.text &&
         a.seed == b.seed && a.shape == b.shape && a.image == b.image && sameValues;
}

bool haveSameSetup(const Session& a, const Session& b) {
  return a.model == b.model && std::ranges::equal(a.inputs, b.inputs, isSameInput) && a.backward == b.backward &&
         a.precision == b.precision && a.expectations == b.expectations && a.checkpoint == b.checkpoint &&
         a.train == b.train && a.diagnose == b.diagnose && a.generate == b.generate && a.other == b.other;
}

class SessionDocument::Step : public QUndoCommand {
 public:
  Step(SessionDocument& document, const QString& label, Session after, QString typingIn)
      : QUndoCommand(label),
        document_(document),
        before_(document.session_),
        after_(std::move(after)),
        typingIn_(std::move(typingIn)) {}

  void undo() override { restore(before_); }
  void redo() override { restore(after_); }
  int id() const override { return typingIn_.isEmpty() ? -1 : 1; }

  bool mergeWith(const QUndoCommand* command) override {
    const auto& next = static_cast<const Step&>(*command);
    if (next.typingIn_ != typingIn_) return false;
    after_ = next.after_;
    setObsolete(isSame(before_, after_));
    return true;
  }

 private:
  void restore(Session session) {
    // Undo does not take back a save.
    session.file = document_.session_.file;
    session.fingerprint = document_.session_.fingerprint;
    document_.session_ = std::move(session);
    emit document_.changed();
  }

  SessionDocument& document_;
  Session before_;
  Session after_;
  QString typingIn_;
};

const HookSpec* SessionDocument::hook(HookId id) const {
  const auto found = std::ranges::find(session_.hooks, id, &HookSpec::id);
  return found == session_.hooks.end() ? nullptr : &*found;
}

void SessionDocument::edit(const QString& label, const std::function<void(Session&)>& change, const QString& typingIn) {
  Session after = session_;
  change(after);
  if (!isSame(after, session_)) history_.push(new Step(*this, label, std::move(after), typingIn));
}

void SessionDocument::editHook(HookId id, const QString& label, const std::function<void(HookSpec&)>& change,
                               bool isTyping) {
  const auto changeHook = [&](Session& session) {
    const auto found = std::ranges::find(session.hooks, id, &HookSpec::id);
    if (found == session.hooks.end()) return;
    change(*found);
    found->places = {};  // They would point at what the file said.
  };
  edit(label, changeHook, isTyping ? label + QString::number(id) : QString());
}

void SessionDocument::reset(Session session) {
  session_ = std::move(session);
  onDisk_ = session_.source ? session_.source->bytes : std::string();
  history_.clear();
  emit changed();
}

void SessionDocument::annotate(ViewSpec view, std::string fingerprint) {
  session_.view = std::move(view);
  session_.fingerprint = std::move(fingerprint);
}

bool SessionDocument::differsOnDisk() const {
  bool differs = false;
  // A file that is gone holds nothing to lose.
  if (extensionOf(session_.file) == ".toml") errorOf([&] { differs = readFile(session_.file) != onDisk_; });
  return differs;
}

void SessionDocument::saveAs(const Path& file) {
  // The source stays the text that was opened, so a hook that undo brings back has its comments again.
  onDisk_ = saveSession(session_, file);
  session_.file = file;
  history_.setClean();
  emit saved();
}

}  // namespace hookscope::ui
