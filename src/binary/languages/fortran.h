#pragma once

// What Fortran's compilers call things, and how they describe arrays.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "binary/die.h"

namespace memprof::binary::fortran {

/// "model::sweep" for gfortran's "__model_MOD_sweep" and Flang's "_QMmodelPsweep". Nothing for
/// what is in no module.
std::optional<std::string> demangle(std::string_view symbol);

/// Whether the first index of an array varies fastest.
bool is_column_major(const Die& array);

/// An allocatable, pointer or assumed-shape array is a descriptor, whose elements lie elsewhere.
/// This is its size, if it starts with their address.
std::optional<uint64_t> descriptor_bytes(const Die& array);

}  // namespace memprof::binary::fortran
