#pragma once

// How memprof.data stores names.
// A number never changes its meaning; docs/file-format.md lists them.

#include "formats/memprof/run_schema.h"
#include "model/names.h"

namespace memprof::formats {

template <>
inline constexpr auto kSchema<Member> =
    std::tuple(field(1, &Member::name), field(2, &Member::type), field(3, &Member::offset),
               field(4, &Member::bit_offset), field(5, &Member::bit_size),
               field(6, &Member::is_base), field(7, &Member::alignment));

template <>
inline constexpr auto kSchema<Type> =
    std::tuple(field(1, &Type::kind), field(2, &Type::name), field(3, &Type::size),
               field(4, &Type::alignment), field(5, &Type::element), field(6, &Type::members));

template <>
inline constexpr auto kSchema<Segment> = std::tuple(
    field(1, &Segment::address), field(2, &Segment::file_offset), field(3, &Segment::file_size),
    field(4, &Segment::memory_size), field(5, &Segment::protection));

template <>
inline constexpr auto kSchema<Definition> = std::tuple(
    field(1, &Definition::parameters), field(2, &Definition::file), field(3, &Definition::unit));

template <>
inline constexpr auto kSchema<Symbol> =
    std::tuple(field(1, &Symbol::kind), field(2, &Symbol::start), field(3, &Symbol::size),
               field(4, &Symbol::name), field(5, &Symbol::type), field(6, &Symbol::definition));

template <>
inline constexpr auto kSchema<Frame> =
    std::tuple(field(1, &Frame::function), field(2, &Frame::file), field(3, &Frame::line));

template <>
inline constexpr auto kSchema<CodePoint> = std::tuple(
    field(1, &CodePoint::address), field(2, &CodePoint::frames), field(3, &CodePoint::user_frame),
    field(4, &CodePoint::data_type), field(5, &CodePoint::data_offset),
    field(6, &CodePoint::variable), field(7, &CodePoint::second_operation),
    field(8, &CodePoint::second_type), field(9, &CodePoint::holder));

template <>
inline constexpr auto kSchema<LineRow> =
    std::tuple(field(1, &LineRow::address), field(2, &LineRow::file), field(3, &LineRow::line));

template <>
inline constexpr auto kSchema<FunctionCode> = std::tuple(
    field(1, &FunctionCode::start), field(2, &FunctionCode::bytes), field(3, &FunctionCode::lines));

template <>
inline constexpr auto kSchema<MissingNames> =
    std::tuple(field(1, &MissingNames::cause), field(2, &MissingNames::wanted),
               field(3, &MissingNames::millionths));

template <>
inline constexpr auto kSchema<Module> =
    std::tuple(field(1, &Module::file), field(2, &Module::segments), field(3, &Module::symbols),
               field(4, &Module::points), field(5, &Module::functions), field(6, &Module::missing));

template <>
inline constexpr auto kSchema<StackCall> = std::tuple(
    field(1, &StackCall::module), field(2, &StackCall::address), field(3, &StackCall::frames));

template <>
inline constexpr auto kSchema<Site> = std::tuple(
    field(1, &Site::id), field(2, &Site::kind), field(3, &Site::frame), field(4, &Site::name),
    field(5, &Site::module), field(6, &Site::type), field(7, &Site::blocks), field(8, &Site::bytes),
    field(9, &Site::stack), field(10, &Site::definition), field(11, &Site::variable),
    field(12, &Site::variable_calls), field(13, &Site::feeds_allocator));

template <>
inline constexpr auto kSchema<Variable> =
    std::tuple(field(1, &Variable::name), field(2, &Variable::path), field(3, &Variable::scope),
               field(4, &Variable::goes_by_path), field(5, &Variable::holds_bytes),
               field(6, &Variable::blocks), field(7, &Variable::bytes));

template <>
inline constexpr auto kSchema<Names> =
    std::tuple(field(1, &Names::modules), field(2, &Names::types), field(3, &Names::sites),
               field(4, &Names::calls), field(5, &Names::variables));

}  // namespace memprof::formats
