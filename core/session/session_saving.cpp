#include <algorithm>
#include <utility>

#include "core/session/bundle_file.h"
#include "core/session/session_file.h"
#include "core/session/session_source.h"
#include "core/session/source_text.h"
#include "core/session/table_revision.h"

namespace hookscope {
namespace {

/// A change can give another meaning to a key that was left out, as the policy does to the dtype, which takes a
/// second pass. The last one only finds that nothing is left to do.
constexpr int kMostPasses = 4;

layout::Origins originsOfHooks(const Session& session) {
  const std::vector<HookId>& read = session.source->hooks;
  layout::Origins origins;
  for (const HookSpec& hook : session.hooks) {
    const size_t place = std::ranges::find(read, hook.id) - read.begin();
    const bool isKnown = place < read.size() && std::ranges::count(origins, std::optional(place)) == 0;
    origins.push_back(isKnown ? std::optional(place) : std::nullopt);
  }
  return origins;
}

/// Empty if the text could not be made to mean `wanted`.
std::optional<std::string> revised(std::string text, const std::string& wanted, const Path& file,
                                   layout::Origins origins) {
  const auto asWritten = [&](const std::string& any) {
    return layout::parseDocument(formatSession(parseSession(any, file), file));
  };
  try {
    const layout::Document after = asWritten(wanted);
    for (int pass = 0; pass < kMostPasses; ++pass) {
      layout::Document document = layout::parseDocument(text);
      if (!layout::reviseTables(document, asWritten(text), after, std::exchange(origins, {}))) return text;
      text = layout::textOf(document);
    }
    return std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

/// With the line ends, the encoding and the byte order mark of `model`.
std::string encodedLike(std::string_view model, const std::string& text) {
  const auto returns = std::ranges::count(model, '\r');
  const auto feeds = std::ranges::count(model, '\n');
  const std::string_view lineEnd = 2 * returns <= feeds ? "\n" : feeds == 0 ? "\r" : "\r\n";
  std::string bytes;
  for (const char c : text) bytes += c == '\n' ? lineEnd : std::string_view(&c, 1);
  const bool isBigEndian = model.starts_with("\xFE\xFF");
  if (!isBigEndian && !model.starts_with("\xFF\xFE"))
    return (model.starts_with("\xEF\xBB\xBF") ? "\uFEFF" : "") + bytes;

  std::string wide(model.substr(0, 2));
  for (const char16_t unit : Path(std::u8string(bytes.begin(), bytes.end())).u16string()) {
    wide += static_cast<char>(isBigEndian ? unit >> 8 : unit & 0xFF);
    wide += static_cast<char>(isBigEndian ? unit & 0xFF : unit >> 8);
  }
  return wide;
}

}  // namespace

std::string reviseSession(const Session& session, const Path& file) {
  std::string fresh = formatSession(session, file);
  try {
    parseSession(fresh, file);
  } catch (const Error& cause) {
    // A file that would not open again must not replace one that does.
    throw error("not saved, as the file would not open again: {}", cause.message())
        .inFile(file.string())
        .withHint("Mend or remove that part of the session, then save.");
  }
  if (!session.source) return fresh;
  const std::string& bytes = session.source->bytes;
  const std::string old = SourceText(bytes, {}).text();
  const std::optional<std::string> text = revised(old, fresh, file, originsOfHooks(session));
  if (text == old) return bytes;
  if (text) return encodedLike(bytes, *text);
  const std::string comments = layout::commentsOf(layout::parseDocument(old));
  return encodedLike(bytes, comments.empty() ? fresh : fresh + "\n" + comments);
}

std::string saveSession(const Session& session, const Path& file) {
  const UnpackedBundle* bundle = bundleOf(session);
  std::string bytes = reviseSession(bundle != nullptr ? bundle->copyOut(session, file) : session, file);
  writeFileAtomically(file, bytes);
  return bytes;
}

}  // namespace hookscope
