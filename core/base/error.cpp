#include "core/base/error.h"

#include <algorithm>

namespace hookscope {

Error::Error(std::string cause) : message_(std::move(cause)) { render(); }

Error& Error::within(const std::string& context) {
  message_ = context + ": " + message_;
  return render();
}

Error& Error::at(FilePlace place) {
  if (!place_ && !place.file.empty()) place_ = std::move(place);
  return render();
}

Error& Error::withHint(std::string hint) {
  hint_ = std::move(hint);
  return render();
}

Error& Error::inField(std::string field) {
  if (field_.empty()) field_ = std::move(field);
  return *this;
}

Error& Error::over(TextSpan span) {
  if (!span_) span_ = span;
  return *this;
}

Error& Error::render() {
  whole_.clear();
  if (place_) {
    whole_ = place_->file;
    if (place_->line > 0) whole_ += fmt::format(":{}", place_->line);
    if (place_->column > 0) whole_ += fmt::format(":{}", place_->column);
    whole_ += ": ";
  }
  whole_ += message_;
  if (place_ && !place_->lineText.empty()) {
    const std::string number = std::to_string(place_->line);
    whole_ += fmt::format("\n  {} | {}", number, place_->lineText);
    if (place_->column > 0) {
      whole_ += fmt::format("\n  {} | {}{}", std::string(number.size(), ' '), std::string(place_->column - 1, ' '),
                            std::string(std::max(place_->length, 1), '^'));
    }
  }
  if (!hint_.empty()) whole_ += "\n  " + hint_;
  return *this;
}

}  // namespace hookscope
