#pragma once

#include <random>
#include <string>
#include <string_view>

/// Changes that keep the syntax of JSON and protobuf whole, which changes of single bytes seldom do.
namespace hookscope::fuzz {

using Random = std::minstd_rand;

/// One part of the input is changed by its structure, or by libFuzzer.
std::string mutated(std::string_view input, size_t mostSize, Random& random);

/// False, with nothing changed, if the text is not of that syntax.
bool mutateJson(std::string& text, Random& random);
bool mutateProtobuf(std::string& message, Random& random);

/// A small number, one near `old`, or one at the edge of a type's range.
int64_t tellingNumber(int64_t old, Random& random);

template <class Items>
auto& anyOf(Items& items, Random& random) {
  return items[random() % std::size(items)];
}

}  // namespace hookscope::fuzz
