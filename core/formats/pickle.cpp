#include "core/formats/pickle.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "core/formats/little_endian.h"

namespace hookscope {
namespace {

using Kind = PickleValue::Kind;

constexpr int kMostDepth = 100;
constexpr size_t kMostValues = size_t{1} << 22;

/// Named as in Python's pickletools.
enum class Opcode : uint8_t {
  Mark = '(',
  EmptyTuple = ')',
  Stop = '.',
  Pop = '0',
  PopMark = '1',
  Dup = '2',
  BinBytes = 'B',
  ShortBinBytes = 'C',
  BinFloat = 'G',
  BinInt = 'J',
  BinInt1 = 'K',
  BinInt2 = 'M',
  None = 'N',
  BinPersId = 'Q',
  Reduce = 'R',
  BinString = 'T',
  ShortBinString = 'U',
  BinUnicode = 'X',
  EmptyList = ']',
  Append = 'a',
  Build = 'b',
  Global = 'c',
  Appends = 'e',
  BinGet = 'h',
  LongBinGet = 'j',
  BinPut = 'q',
  LongBinPut = 'r',
  SetItem = 's',
  Tuple = 't',
  SetItems = 'u',
  EmptyDict = '}',
  Proto = 0x80,
  NewObj = 0x81,
  Tuple1 = 0x85,
  Tuple2 = 0x86,
  Tuple3 = 0x87,
  NewTrue = 0x88,
  NewFalse = 0x89,
  Long1 = 0x8a,
  Long4 = 0x8b,
  ShortBinUnicode = 0x8c,
  BinUnicode8 = 0x8d,
  BinBytes8 = 0x8e,
  EmptySet = 0x8f,
  AddItems = 0x90,
  FrozenSet = 0x91,
  StackGlobal = 0x93,
  Memoize = 0x94,
  Frame = 0x95,
  ByteArray8 = 0x96,
};

/// Python's stack machine, without the part that imports and calls.
class Machine {
 public:
  Machine(const Bytes& bytes, const std::function<bool(std::string_view)>& isKnown, std::deque<PickleValue>& values)
      : bytes_(bytes), isKnown_(isKnown), values_(values) {}

  const PickleValue* run() {
    if (!bytes_.view().starts_with(static_cast<char>(Opcode::Proto))) fail("this is not a pickle of protocol 2 to 5");
    for (Opcode opcode = nextOpcode(); opcode != Opcode::Stop; opcode = nextOpcode()) execute(opcode);
    return pop();
  }

 private:
  using Items = std::vector<const PickleValue*>;

  [[noreturn]] void damaged(std::string_view cause) const {
    fail("the pickle is damaged at byte {}: {}", position_, cause);
  }

  Bytes take(uint64_t size) {
    if (size > bytes_.size - position_) fail("the pickle is cut short after byte {}", position_);
    position_ += size;
    return bytes_.slice(position_ - size, size);
  }
  uint64_t number(int width) { return fromLittleEndian(take(width).view()); }
  Opcode nextOpcode() { return static_cast<Opcode>(number(1)); }
  std::string_view line() {
    const size_t length = bytes_.view().substr(position_).find('\n');
    const std::string_view text = take(length).view();
    ++position_;
    return text;
  }

  size_t floor() const { return marks_.empty() ? 0 : marks_.back(); }
  void push(PickleValue value) {
    if (values_.size() == kMostValues) fail("the pickle holds more than {} values", kMostValues);
    stack_.push_back(&values_.emplace_back(std::move(value)));
  }
  PickleValue* top() const {
    if (stack_.size() == floor()) damaged("a value is missing");
    return stack_.back();
  }
  PickleValue* pop() {
    PickleValue* const value = top();
    stack_.pop_back();
    return value;
  }
  Items popMany(size_t count) {
    if (stack_.size() - floor() < count) damaged("a value is missing");
    Items items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }
  Items popToMark() {
    if (marks_.empty()) damaged("a mark is missing");
    Items items = popMany(stack_.size() - floor());
    marks_.pop_back();
    return items;
  }

  void pushInteger(int64_t value) { push({.kind = Kind::Int, .integer = value}); }
  void pushSigned(uint64_t width) {
    if (width > sizeof(int64_t)) fail("the pickle holds an integer of more than 64 bits");
    const int unused = width == 0 ? 0 : 64 - 8 * static_cast<int>(width);
    pushInteger(static_cast<int64_t>(number(static_cast<int>(width)) << unused) >> unused);
  }
  void pushString(Kind kind, int lengthWidth) { push({.kind = kind, .bytes = take(number(lengthWidth))}); }
  void pushGlobal(std::string_view module, std::string_view name) {
    std::string global = fmt::format("{}.{}", module == "__builtin__" ? "builtins" : module, name);
    if (!isKnown_(global)) {
      throw error("the file needs the Python object \"{}\", and opening a file never runs code", global)
          .withHint("Save plain tensors, lists and dicts instead, such as the model's state_dict().");
    }
    push({.kind = Kind::Global, .bytes = Bytes::from(std::move(global))});
  }
  void pushCall() {
    const Items parts = popMany(2);
    if (parts[0]->kind != Kind::Global || parts[1]->kind != Kind::Tuple) damaged("a call is malformed");
    copiedArguments_ += parts[1]->items.size();
    if (copiedArguments_ > kMostValues) fail("the pickle holds more than {} values", kMostValues);
    push({.kind = Kind::Call, .bytes = parts[0]->bytes, .items = parts[1]->items});
  }
  void pushRemembered(uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) damaged("it refers to a value that it does not hold");
    stack_.push_back(found->second);
  }
  void remember(uint64_t key) { memo_[key] = top(); }

  void append(const Items& items, Kind container) {
    if (top()->kind != container) damaged("it adds to something that is no list or set");
    top()->items.insert(top()->items.end(), items.begin(), items.end());
  }
  void setItems(const Items& items) {
    if ((top()->kind != Kind::Dict && top()->kind != Kind::Call) || items.size() % 2 != 0) {
      damaged("a dict is malformed");
    }
    for (size_t i = 0; i < items.size(); i += 2) top()->entries.emplace_back(items[i], items[i + 1]);
  }
  void setState(const PickleValue* state) {
    if (top()->kind != Kind::Call) damaged("it gives a state to something that is no object");
    top()->state = state;
  }

  void execute(Opcode opcode) {
    switch (opcode) {
      case Opcode::Proto:
        if (const uint64_t protocol = number(1); protocol > 5) fail("pickle protocol {} is not supported", protocol);
        return;
      case Opcode::Stop:
        return;
      case Opcode::Frame:
        return static_cast<void>(number(8));
      case Opcode::Mark:
        return marks_.push_back(stack_.size());
      case Opcode::Pop:
        return static_cast<void>(pop());
      case Opcode::PopMark:
        return static_cast<void>(popToMark());
      case Opcode::Dup:
        return stack_.push_back(top());

      case Opcode::None:
        return push({});
      case Opcode::NewTrue:
      case Opcode::NewFalse:
        return push({.kind = Kind::Bool, .integer = opcode == Opcode::NewTrue ? 1 : 0});
      case Opcode::BinInt1:
        return pushInteger(static_cast<int64_t>(number(1)));
      case Opcode::BinInt2:
        return pushInteger(static_cast<int64_t>(number(2)));
      case Opcode::BinInt:
        return pushSigned(4);
      case Opcode::Long1:
        return pushSigned(number(1));
      case Opcode::Long4:
        return pushSigned(number(4));
      case Opcode::BinFloat:
        return push({.kind = Kind::Float, .real = std::bit_cast<double>(__builtin_bswap64(number(8)))});
      case Opcode::ShortBinString:
      case Opcode::ShortBinUnicode:
        return pushString(Kind::Text, 1);
      case Opcode::BinString:
      case Opcode::BinUnicode:
        return pushString(Kind::Text, 4);
      case Opcode::BinUnicode8:
        return pushString(Kind::Text, 8);
      case Opcode::ShortBinBytes:
        return pushString(Kind::Binary, 1);
      case Opcode::BinBytes:
        return pushString(Kind::Binary, 4);
      case Opcode::BinBytes8:
      case Opcode::ByteArray8:
        return pushString(Kind::Binary, 8);

      case Opcode::EmptyTuple:
        return push({.kind = Kind::Tuple});
      case Opcode::Tuple1:
      case Opcode::Tuple2:
      case Opcode::Tuple3:
        return push({.kind = Kind::Tuple,
                     .items = popMany(static_cast<size_t>(opcode) - static_cast<size_t>(Opcode::Tuple1) + 1)});
      case Opcode::Tuple:
        return push({.kind = Kind::Tuple, .items = popToMark()});
      case Opcode::EmptyList:
        return push({.kind = Kind::List});
      case Opcode::Append:
        return append(popMany(1), Kind::List);
      case Opcode::Appends:
        return append(popToMark(), Kind::List);
      case Opcode::EmptySet:
        return push({.kind = Kind::Set});
      case Opcode::AddItems:
        return append(popToMark(), Kind::Set);
      case Opcode::FrozenSet:
        return push({.kind = Kind::Set, .items = popToMark()});
      case Opcode::EmptyDict:
        return push({.kind = Kind::Dict});
      case Opcode::SetItem:
        return setItems(popMany(2));
      case Opcode::SetItems:
        return setItems(popToMark());

      case Opcode::Memoize:
        return remember(memo_.size());
      case Opcode::BinPut:
        return remember(number(1));
      case Opcode::LongBinPut:
        return remember(number(4));
      case Opcode::BinGet:
        return pushRemembered(number(1));
      case Opcode::LongBinGet:
        return pushRemembered(number(4));

      case Opcode::Global: {
        const std::string_view module = line();
        return pushGlobal(module, line());
      }
      case Opcode::StackGlobal: {
        const Items parts = popMany(2);
        return pushGlobal(parts[0]->asText(), parts[1]->asText());
      }
      case Opcode::Reduce:
      case Opcode::NewObj:
        return pushCall();
      case Opcode::Build:
        return setState(pop());
      case Opcode::BinPersId:
        return push({.kind = Kind::Persistent, .items = popMany(1)});
    }
    damaged(fmt::format("opcode {:#04x} is not supported", static_cast<int>(opcode)));
  }

  const Bytes& bytes_;
  const std::function<bool(std::string_view)>& isKnown_;
  std::deque<PickleValue>& values_;
  size_t position_ = 0;
  size_t copiedArguments_ = 0;
  std::vector<PickleValue*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, PickleValue*> memo_;
};

/// Walks as a reader would. A cycle passes any depth, and a few bytes of sharing can stand for any size.
void checkBounds(const PickleValue& value, int depth, size_t& allowance) {
  constexpr size_t kBytesPerValue = 64;
  if (depth > kMostDepth) fail("the pickle holds itself, or nests more than {} deep", kMostDepth);
  const size_t cost = 1 + value.bytes.size / kBytesPerValue;
  if (cost > allowance) fail("the pickle repeats its values too often to be unpacked");
  allowance -= cost;
  for (const PickleValue* item : value.items) checkBounds(*item, depth + 1, allowance);
  for (const auto& [key, item] : value.entries) {
    checkBounds(*key, depth + 1, allowance);
    checkBounds(*item, depth + 1, allowance);
  }
  if (value.state != nullptr) checkBounds(*value.state, depth + 1, allowance);
}

void require(bool holds, std::string_view expected) {
  if (!holds) fail("the pickle holds something else where {} belongs", expected);
}

}  // namespace

const PickleValue* PickleValue::find(std::string_view key) const {
  for (const auto& [name, value] : entries) {
    if (name->kind == Kind::Text && name->asText() == key) return value;
  }
  return nullptr;
}

const PickleValue& PickleValue::item(size_t index) const {
  require(index < items.size(), fmt::format("a sequence of at least {} values", index + 1));
  return *items[index];
}

int64_t PickleValue::asInteger() const {
  require(kind == Kind::Int, "an integer");
  return integer;
}

std::vector<int64_t> PickleValue::asIntegers() const {
  require(isSequence(), "a sequence of integers");
  std::vector<int64_t> integers(items.size());
  std::ranges::transform(items, integers.begin(), &PickleValue::asInteger);
  return integers;
}

std::string_view PickleValue::asText() const {
  require(kind == Kind::Text, "text");
  return bytes.view();
}

std::string_view PickleValue::asGlobal() const {
  require(kind == Kind::Global, "the name of a type");
  return bytes.view();
}

Pickle::Pickle(const Bytes& bytes, const std::function<bool(std::string_view)>& isKnown) {
  root_ = Machine(bytes, isKnown, values_).run();
  size_t allowance = kMostValues + bytes.size / 8;
  checkBounds(*root_, 0, allowance);
}

}  // namespace hookscope
