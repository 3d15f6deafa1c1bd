#pragma once

// What Go's compiler adds to DWARF, and how its runtime behaves.

#include <cstdint>
#include <optional>
#include <string_view>

#include "binary/die.h"

namespace memprof::binary::go {

/// The symbol from which the descriptors of types are counted.
inline constexpr std::string_view kDescriptorsSymbol = "runtime.types";

/// Where the runtime's descriptor of a type is: an address, or an offset from that symbol.
std::optional<uint64_t> descriptor_of(const Die& type);

/// Whether a function of the runtime takes a type's descriptor first, and returns a bare pointer.
bool returns_by_descriptor(std::string_view function);
/// What that pointer points to, given the type.
Die target_of_result(std::string_view function, const Die& type);

/// The type of a function's first result, which Go lists among its parameters.
Die first_result(const Die& function);

/// Whether a function of Go's runtime is the outermost on its stack: it starts a goroutine or a
/// thread, or has switched stacks. Its frame rule does not say so, and leads to stale words.
bool starts_stack(std::string_view function);

}  // namespace memprof::binary::go
