#include <algorithm>
#include <array>
#include <map>

#include "core/base/text.h"
#include "core/formats/arrays/formats.h"
#include "core/formats/pickle.h"
#include "core/formats/zip.h"

namespace hookscope {
namespace {

using Kind = PickleValue::Kind;
using Saved = Tree<StoredTensor>;

constexpr std::string_view kTensor = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view kTensorWithDType = "torch._utils._rebuild_tensor_v3";
constexpr std::string_view kTensorWithAttributes = "torch._tensor._rebuild_from_type_v2";
constexpr std::string_view kParameter = "torch._utils._rebuild_parameter";
constexpr std::string_view kParameterWithAttributes = "torch._utils._rebuild_parameter_with_state";
constexpr std::string_view kOrderedDict = "collections.OrderedDict";
constexpr std::string_view kSize = "torch.Size";
constexpr std::string_view kSet = "builtins.set";
constexpr std::string_view kDevice = "torch.device";

/// Of `torch.float16` or `torch.HalfStorage`.
std::optional<DType> dtypeNamed(std::string_view global) {
  constexpr std::string_view kPrefix = "torch.";
  constexpr std::string_view kSuffix = "Storage";
  if (!global.starts_with(kPrefix)) return std::nullopt;
  global.remove_prefix(kPrefix.size());
  if (global.ends_with(kSuffix)) global.remove_suffix(kSuffix.size());
  if (global == "Byte" || global == "storage.Untyped") return DType::UInt8;
  return global == "Char" ? DType::Int8 : parseDType(global);
}

bool isKnown(std::string_view global) {
  constexpr std::array<std::string_view, 10> kKnown{
      kTensor, kTensorWithDType, kTensorWithAttributes, kParameter, kParameterWithAttributes, kOrderedDict, kSize,
      kSet,    kDevice,          "torch.Tensor"};
  if (global.starts_with("torch.Complex") || global.starts_with("torch.complex") ||
      global.starts_with("torch.float8") || global.starts_with("torch.QInt") || global.starts_with("torch.QUInt")) {
    fail("it holds a tensor of type {}, which is not supported", global);
  }
  return std::ranges::count(kKnown, global) > 0 || dtypeNamed(global).has_value();
}

DType dtypeOf(const PickleValue& global) {
  const std::optional<DType> dtype = dtypeNamed(global.asGlobal());
  if (!dtype) fail("{} is not a dtype", global.asGlobal());
  return *dtype;
}

class Archive {
 public:
  explicit Archive(const Bytes& bytes) : zip_(bytes) {
    constexpr std::string_view kPickleName = "data.pkl";
    const auto found = std::ranges::find_if(zip_.names(), [&](const std::string& name) {
      return name.find('/') != std::string::npos && name.substr(name.find('/') + 1) == kPickleName;
    });
    if (found == zip_.names().end()) fail("torch.save did not write this archive: it has no {}", kPickleName);
    folder_ = found->substr(0, found->size() - kPickleName.size());
    if (zip_.contains(folder_ + "byteorder") && trimmed(zip_.read(folder_ + "byteorder").view()) != "little") {
      fail("the file was saved on a big-endian machine, which is not supported");
    }
  }

  Saved read() {
    const Pickle pickle(zip_.read(folder_ + "data.pkl"), isKnown);
    return convert(pickle.root());
  }

 private:
  Saved convert(const PickleValue& value) {
    switch (value.kind) {
      case Kind::None:
        return {};
      case Kind::Bool:
        return Saved::literal(value.integer != 0);
      case Kind::Int:
        return Saved::literal(value.integer);
      case Kind::Float:
        return Saved::literal(value.real);
      case Kind::Text:
      case Kind::Binary:
        return Saved::literal(std::string(value.bytes.view()));
      case Kind::Global:
        return Saved::literal(dtypeOf(value));
      case Kind::Dict:
        return convertDict(value);
      case Kind::Call:
        return convertCall(value);
      case Kind::Persistent:
        fail("it holds a bare storage, not a tensor");
      default:
        Saved list = Saved::list();
        for (const PickleValue* item : value.items) list.items.push_back(convert(*item));
        return list;
    }
  }

  Saved convertDict(const PickleValue& value) {
    Saved dict = Saved::dict();
    for (const auto& [key, item] : value.entries) dict.add(keyText(*key), convert(*item));
    return dict;
  }

  std::string keyText(const PickleValue& key) {
    if (key.kind == Kind::Text) return std::string(key.asText());
    if (!key.isSequence()) return toString(convert(key).constant);
    std::vector<std::string> parts;
    parts.reserve(key.items.size());
    for (const PickleValue* part : key.items) parts.push_back(keyText(*part));
    return join(parts, ",");
  }

  Saved convertCall(const PickleValue& call) {
    if (call.isCallOf(kOrderedDict) && call.items.empty()) return convertDict(call);
    if (call.isCallOf(kTensorWithAttributes)) return Saved::of(tensor(call.item(0).asGlobal(), call.item(2)));
    if (call.isCallOf(kParameter) || call.isCallOf(kParameterWithAttributes) || call.isCallOf(kSize) ||
        call.isCallOf(kSet) || call.isCallOf(kDevice)) {
      return convert(call.item(0));
    }
    return Saved::of(tensor(call.bytes.view(), call));
  }

  /// The arguments: storage, offset, shape, strides, requires_grad, hooks, perhaps a dtype, perhaps flags.
  StoredTensor tensor(std::string_view maker, const PickleValue& arguments) {
    if (maker != kTensor && maker != kTensorWithDType) fail("it calls {} in a way that is not supported", maker);
    if (arguments.item(0).kind != Kind::Persistent) fail("a tensor has no storage");
    const size_t flagsAt = maker == kTensor ? 6 : 7;
    if (arguments.items.size() > flagsAt && !arguments.item(flagsAt).entries.empty()) {
      throw error("a tensor is stored as a negated or conjugated view").withHint("Save a clone() of it.");
    }
    const PickleValue& id = arguments.item(0).item(0);  // "storage", type, key, device, count
    const StoredTensor stored{.dtype = dtypeOf(maker == kTensor ? id.item(1) : arguments.item(6)),
                              .shape = arguments.item(2).asIntegers(),
                              .bytes = storage(std::string(id.item(2).asText())),
                              .strides = arguments.item(3).asIntegers(),
                              .offset = arguments.item(1).asInteger()};
    stored.check();
    return stored;
  }

  Bytes storage(const std::string& key) {
    const auto [entry, isNew] = storages_.try_emplace(key);
    if (isNew) entry->second = zip_.read(folder_ + "data/" + key);
    return entry->second;
  }

  ZipReader zip_;
  std::string folder_;
  std::map<std::string, Bytes> storages_;
};

void listLeaves(const Saved& saved, const std::string& name, std::vector<ListedArray>& arrays) {
  if (saved.isLeaf()) arrays.push_back({name, [stored = saved.leaf] { return stored; }});
  for (size_t i = 0; i < saved.items.size(); ++i) {
    const std::string key = saved.kind == TreeKind::Dict ? saved.keys[i] : std::to_string(i);
    listLeaves(saved.items[i], nestedName(name, key), arrays);
  }
}

}  // namespace

Tree<StoredTensor> readTorchSave(const Bytes& bytes) {
  if (bytes.view().starts_with('\x80')) {
    throw error("this is a plain pickle, or a file in the format of torch.save before PyTorch 1.6")
        .withHint("Load it in Python and write it again with torch.save.");
  }
  return Archive(bytes).read();
}

std::vector<ListedArray> listTorchSave(const Bytes& bytes) {
  std::vector<ListedArray> arrays;
  listLeaves(readTorchSave(bytes), "", arrays);
  return arrays;
}

}  // namespace hookscope
