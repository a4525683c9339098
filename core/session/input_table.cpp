#include "core/session/input_table.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/session/table_reader.h"

namespace hookscope {
namespace {

using Source = InputSpec::Source;

constexpr size_t kMostAxes = 64;

/// In the order of InputSpec::Source.
const std::vector<std::string> kSourceKeys{"file", "values", "text", "image", "audio", "random"};
const std::vector<std::string> kImageKeys{"resize", "crop", "mean", "std"};
const std::vector<std::string> kDistributions{"normal", "uniform"};

class ValuesReader {
 public:
  ValuesReader(const TableReader& table, const toml::node& values, std::string key = "values")
      : table_(table), key_(std::move(key)) {
    for (const toml::array* row = values.as_array(); row != nullptr; row = row->front().as_array()) {
      shape_.push_back(static_cast<int64_t>(row->size()));
      if (row->empty()) break;
    }
    if (shape_.size() > kMostAxes) {
      throw table.problem(table.placeOf(values), fmt::format("the values have more than {} axes", kMostAxes));
    }
    collect(values, 0);
  }

  Tensor tensor() const {
    return isFloat(dtype_) ? Tensor::fromValues(reals_, shape_, dtype_)
                           : Tensor::fromInts(integers_, shape_, integers_.empty() ? DType::Int64 : dtype_);
  }

 private:
  void collect(const toml::node& node, size_t axis) {
    const toml::array* row = node.as_array();
    if (row == nullptr && axis == shape_.size()) return addNumber(node);
    if (row == nullptr || axis == shape_.size()) throw ragged(node, "numbers and rows stand side by side");
    if (row->size() != shape_[axis]) {
      throw ragged(node, fmt::format("this row has {} items, and the first has {}", row->size(), shape_[axis]));
    }
    for (const toml::node& item : *row) collect(item, axis + 1);
  }

  void addNumber(const toml::node& node) {
    if (const auto* real = node.as_floating_point()) {
      dtype_ = DType::Float64;
      reals_.push_back(real->get());
      return;
    }
    if (!node.is_integer() && !node.is_boolean()) throw table_.wrongType(key_, node, "numbers, or true and false");
    if (node.is_integer()) dtype_ = std::max(dtype_, DType::Int64);
    integers_.push_back(node.is_integer() ? node.as_integer()->get() : int64_t{node.as_boolean()->get()});
    reals_.push_back(static_cast<double>(integers_.back()));
  }

  Error ragged(const toml::node& node, const std::string& how) const {
    return table_.problem(table_.placeOf(node), "the values are ragged: " + how)
        .withHint("Pad the rows to one length.");
  }

  const TableReader& table_;
  std::string key_;
  Shape shape_;
  DType dtype_ = DType::Bool;
  std::vector<double> reals_;
  Ints integers_;
};

std::optional<Shape> readShape(const TableReader& table) {
  if (!table.has("shape")) return std::nullopt;
  const std::string wanted = "a list of sizes, such as [1, 3]";
  const toml::array* sizes = table.node("shape").as_array();
  if (sizes == nullptr) throw table.wrongType("shape", table.node("shape"), wanted);
  Shape shape;
  for (const toml::node& size : *sizes) {
    if (!size.is_integer()) throw table.wrongType("shape", size, wanted);
    shape.push_back(size.as_integer()->get());
  }
  try {
    elementCount(shape);
  } catch (const Error& cause) {
    throw table.problem("shape", cause.message());
  }
  return shape;
}

/// A lone number is a list of one.
Tensor readNumbers(const TableReader& table, const std::string& key) {
  if (!table.has(key)) return Tensor::fromInts({}, {0});
  Tensor numbers = ValuesReader(table, table.node(key), key).tensor();
  if (numbers.rank() > 1) throw table.wrongType(key, table.node(key), "a number, or a list of numbers");
  return numbers;
}

ImageSettings readImageSettings(const TableReader& table) {
  const auto sides = [&](const std::string& key) {
    const Tensor numbers = readNumbers(table, key);
    if (isFloat(numbers.dtype())) throw table.wrongType(key, table.node(key), "whole numbers");
    return numbers.toInts();
  };
  ImageSettings settings{sides("resize"), sides("crop"), readNumbers(table, "mean").toValues(),
                         readNumbers(table, "std").toValues()};
  try {
    checkImageSettings(settings);
  } catch (const Error& cause) {
    throw table.problem("image", cause.message());
  }
  return settings;
}

Source sourceOf(const TableReader& table) {
  std::vector<std::string> allowed = kSourceKeys;
  allowed.insert(allowed.end(), {"key", "seed", "shape"});
  allowed.insert(allowed.end(), kImageKeys.begin(), kImageKeys.end());
  table.allowOnly(allowed);
  if (table.keys() == std::vector<std::string>{"shape"}) return Source::Default;
  const auto isGiven = [&](const std::string& key) { return table.has(key); };
  const auto first = std::ranges::find_if(kSourceKeys, isGiven);
  if (first == kSourceKeys.end()) table.require("file", "Give one of: " + join(kSourceKeys, ", ") + ".");
  if (const auto second = std::find_if(first + 1, kSourceKeys.end(), isGiven); second != kSourceKeys.end()) {
    throw table.problem(table.placeOfKey(*second), fmt::format(R"(it has both "{}" and "{}")", *first, *second))
        .withHint("Keep one of them.");
  }
  for (const auto& [option, owner] : {std::pair{"key", "file"},
                                      {"seed", "random"},
                                      {"shape", "random"},
                                      {"resize", "image"},
                                      {"crop", "image"},
                                      {"mean", "image"},
                                      {"std", "image"}}) {
    if (table.has(option) && *first != owner) {
      throw table.problem(table.placeOfKey(option), fmt::format(R"("{}" goes only with "{}")", option, owner));
    }
  }
  return static_cast<Source>(first - kSourceKeys.begin());
}

void readSource(const TableReader& table, InputSpec& spec) {
  spec.source = sourceOf(table);
  if (spec.source == Source::Values) {
    spec.values = ValuesReader(table, table.node("values")).tensor();
  } else if (spec.source == Source::Text) {
    spec.text = table.text("text");
  } else if (spec.source == Source::Random) {
    spec.text = kDistributions[table.choice("random", kDistributions, 0)];
    spec.seed = static_cast<uint64_t>(table.integer("seed", 0));
    spec.shape = readShape(table);
  } else if (spec.source == Source::Default) {
    spec.shape = readShape(table);
  } else {
    spec.path = table.path(kSourceKeys[static_cast<size_t>(spec.source)]);
    spec.image = readImageSettings(table);
    spec.key = table.text("key");
  }
}

/// `x = "batch.npy"` and `x = [1, 2]`.
void readShortForm(const TableReader& inputs, const std::string& key, InputSpec& spec) {
  if (!inputs.node(key).is_string()) {
    spec.values = ValuesReader(inputs, inputs.node(key)).tensor();
    return;
  }
  const std::string extension = extensionOf(inputs.text(key));
  if (extension != ".npy" && extension != ".npz" && extension != ".safetensors" && extension != ".csv") {
    throw inputs.problem(key, "it does not say where its values come from")
        .withHint(key == "model" ? "Move \"model\" to the top of the file, above the first table."
                                 : R"(Write { file = "…" }, { text = "…" }, { image = "…" } or { audio = "…" }.)");
  }
  spec.source = Source::File;
  spec.path = inputs.path(key);
}

/// TOML reads `input.1 = { … }` as a table in a table, but ONNX inputs do have such names.
bool isPartOfName(const TableReader& table) {
  const std::vector<std::string> keys = table.keys();
  return !keys.empty() && std::ranges::all_of(keys, [&](const std::string& key) { return table.node(key).is_table(); });
}

void readInputs(TableReader inputs, const std::string& prefix, std::vector<InputSpec>& specs) {
  for (const std::string& key : inputs.keys()) {
    InputSpec spec{.name = prefix + key, .place = inputs.placeOfKey(key)};
    const std::string context = fmt::format("input \"{}\"", spec.name);
    inputs.setContext(context);
    if (!inputs.node(key).is_table()) {
      readShortForm(inputs, key, spec);
    } else if (const TableReader table = *inputs.table(key, context); isPartOfName(table)) {
      readInputs(table, spec.name + ".", specs);
      continue;
    } else {
      readSource(table, spec);
    }
    if (std::ranges::count(specs, spec.name, &InputSpec::name) > 0)
      throw inputs.problem(spec.place, "it is given twice");
    specs.push_back(std::move(spec));
  }
}

}  // namespace

std::vector<InputSpec> readInputTable(const TableReader& inputs) {
  std::vector<InputSpec> specs;
  readInputs(inputs, "", specs);
  return specs;
}

}  // namespace hookscope
