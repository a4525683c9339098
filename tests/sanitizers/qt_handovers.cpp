// Qt's libraries are not instrumented, so ThreadSanitizer cannot see the order that they give to work handed from one
// thread to another. The linker sends our calls through these wrappers (see CMakeLists.txt), which announce
// the order that Qt promises and no more: two jobs on a pool of several threads stay unordered.

#include <sanitizer/tsan_interface.h>

#include <QThreadPool>
#include <functional>
#include <utility>

namespace {

using QtPrivate::QSlotObjectBase;

/// Follows the call that started it, and precedes the end of a wait for its pool.
class Job final : public QRunnable {
 public:
  Job(QThreadPool& pool, std::function<void()> work)
      : pool_(&pool), isInTurn_(pool.maxThreadCount() == 1), work_(std::move(work)) {
    __tsan_release(this);
  }

  void run() override {
    __tsan_acquire(this);
    if (isInTurn_) __tsan_acquire(pool_);
    std::exchange(work_, nullptr)();
    __tsan_release(pool_);
  }

 private:
  QThreadPool* pool_;
  bool isInTurn_;
  std::function<void()> work_;
};

/// Follows the call that queued it, and precedes its own destruction, which may fall to either thread.
class QueuedCall final : public QSlotObjectBase {
 public:
  explicit QueuedCall(QSlotObjectBase* slot) : QSlotObjectBase(&dispatch), slot_(slot) { __tsan_release(this); }

 private:
  static void dispatch(int operation, QSlotObjectBase* base, QObject* receiver, void** arguments, bool* /*isEqual*/) {
    __tsan_acquire(base);
    auto* const call = static_cast<QueuedCall*>(base);
    if (operation == Call) {
      call->slot_->call(receiver, arguments);
      __tsan_release(base);
    }
    if (operation == Destroy) {
      call->slot_->destroyIfLastRef();
      delete call;
    }
  }

  QSlotObjectBase* slot_;
};

}  // namespace

// Each label holds the mangled name of a function of Qt's.

bool realWait(QThreadPool*, int) asm("__real__ZN11QThreadPool11waitForDoneEi");
void realDestroy(QThreadPool*) asm("__real__ZN11QThreadPoolD1Ev");
bool realInvoke(QObject*, QSlotObjectBase*, Qt::ConnectionType, void*) asm(
    "__real__ZN11QMetaObject16invokeMethodImplEP7QObjectPN9QtPrivate15QSlotObjectBaseEN2Qt14ConnectionTypeEPv");

void wrappedStart(QThreadPool*, std::function<void()>, int) asm("__wrap__ZN11QThreadPool5startESt8functionIFvvEEi");
bool wrappedWait(QThreadPool*, int) asm("__wrap__ZN11QThreadPool11waitForDoneEi");
void wrappedDestroy(QThreadPool*) asm("__wrap__ZN11QThreadPoolD1Ev");
bool wrappedInvoke(QObject*, QSlotObjectBase*, Qt::ConnectionType, void*) asm(
    "__wrap__ZN11QMetaObject16invokeMethodImplEP7QObjectPN9QtPrivate15QSlotObjectBaseEN2Qt14ConnectionTypeEPv");

void wrappedStart(QThreadPool* pool, std::function<void()> work, int priority) {
  pool->start(new Job(*pool, std::move(work)), priority);
}

bool wrappedWait(QThreadPool* pool, int milliseconds) {
  const bool isDone = realWait(pool, milliseconds);
  if (isDone) __tsan_acquire(pool);
  return isDone;
}

void wrappedDestroy(QThreadPool* pool) {
  realDestroy(pool);
  __tsan_acquire(pool);
}

bool wrappedInvoke(QObject* receiver, QSlotObjectBase* slot, Qt::ConnectionType type, void* result) {
  return realInvoke(receiver, new QueuedCall(slot), type, result);
}
