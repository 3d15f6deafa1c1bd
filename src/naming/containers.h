#pragma once

// What memprof knows of the containers of libstdc++, libc++, Rust and Go, by their names.

#include <string>
#include <string_view>

#include "model/names.h"

namespace memprof::naming {

/// Whether a function or a type belongs to a language's own library, or is built into it.
bool is_library_name(std::string_view name);
/// Whether a type only refers to data that something else owns, as an iterator or a slice does.
bool is_view(const Type& type);
/// Whether it is a class template of the program's own that keeps one sequence, as a vector does.
bool is_own_container(const Names& names, const Type& type);
/// Whether a library's function returns the block that it allocates.
bool returns_block(std::string_view function);
/// Whether a library's method adds to the container that it is called on, or constructs it.
bool fills_container(std::string_view function);
/// As memset does, and a string's methods that change it.
bool returns_first_argument(std::string_view function);
/// Whether a library's container is of plain bytes, in which the program may put anything.
bool is_byte_container(const Type& type);
/// Whether it is a Fortran array's descriptor, which starts with the address of the elements.
bool is_descriptor(const Type& type);
/// Whether there is a pointer anywhere in it.
bool has_pointer(const Names& names, TypeId id, int depth = 0);

/// "shop::Cache::find" for "shop::Cache<int, Row>::find<long>".
std::string without_template_arguments(std::string_view name);

}  // namespace memprof::naming
