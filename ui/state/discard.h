#pragma once

#include <QThreadPool>
#include <memory>
#include <optional>
#include <utility>

namespace hookscope::ui {

/// Destroys a value on the thread pool, since freeing a large model or trace would stall the window.
template <class Value>
void discard(Value value) {
  // Whichever thread drops the last copy of the task finds it empty.
  const auto held = std::make_shared<std::optional<Value>>(std::move(value));
  QThreadPool::globalInstance()->start([held] { held->reset(); });
}

}  // namespace hookscope::ui
