#include "binary/function_facts.h"

#include <ranges>
#include <span>

#include "binary/languages/go.h"
#include "binary/type_reader.h"

namespace memprof::binary {
namespace {

using Expression = std::span<const Dwarf_Op>;

/// Bounds what a malformed file can multiply out of scopes, variables and ranges.
constexpr size_t kMaxPlaces = 1 << 19;

class FactReader {
 public:
  FactReader(const Die& function, DwarfIndex& index, TypeReader& types)
      : index_(index), types_(types) {
    auto base = function.attribute(DW_AT_frame_base);
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    if (base && dwarf_getlocation(&*base, &operations, &count) == 0) {
      frame_base_ = parse({operations, count});
    }
  }

  void read_scope(const Die& scope, const std::vector<AddressRange>& outer_code, int depth) {
    const std::vector<AddressRange> own_code = scope.ranges();
    const std::vector<AddressRange>& code = own_code.empty() ? outer_code : own_code;
    const std::vector<Die> children = scope.children();
    const uint32_t outer_scope = scope_;
    if (depth == 0 || scope.tag() == DW_TAG_inlined_subroutine) {
      scope_ = static_cast<uint32_t>(facts.scopes.size());
      facts.scopes.push_back({index_.qualified_name(scope),
                              depth == 0 ? 0 : facts.scopes[outer_scope].depth + 1,
                              types_.read(scope.type()), code.front().start});
    }
    for (const Die& child : children) {
      const int tag = child.tag();
      if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) read_variable(child, code);
      if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) read_call(child);
    }
    for (const Die& child : children) {
      const int tag = child.tag();
      if (depth < kMaxDieDepth &&
          (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
           tag == DW_TAG_GNU_formal_parameter_pack)) {
        read_scope(child, code, depth + 1);
      }
    }
    scope_ = outer_scope;
  }

  FunctionFacts facts;

 private:
  /// Understands a register, and a register plus a constant as an address or as a value.
  std::optional<VariablePlace> parse(Expression expression) const {
    if (expression.empty()) return std::nullopt;
    const Dwarf_Op& first = expression.front();
    const bool is_value = expression.back().atom == DW_OP_stack_value;
    if (expression.size() != (is_value ? 2U : 1U)) return std::nullopt;
    VariablePlace place{.is_in_memory = !is_value, .offset = static_cast<int64_t>(first.number)};
    if (first.atom >= DW_OP_reg0 && first.atom <= DW_OP_reg31) {
      return VariablePlace{.dwarf_register = first.atom - DW_OP_reg0};
    }
    if (first.atom == DW_OP_call_frame_cfa) {
      return VariablePlace{.dwarf_register = VariablePlace::kCallFrame};
    }
    if (first.atom >= DW_OP_breg0 && first.atom <= DW_OP_breg31) {
      place.dwarf_register = first.atom - DW_OP_breg0;
    } else if (first.atom == DW_OP_fbreg && frame_base_) {
      place.dwarf_register = frame_base_->dwarf_register;
      place.offset = static_cast<int64_t>(first.number + frame_base_->offset);
    } else {
      return std::nullopt;
    }
    return place;
  }

  void add_pieces(const Die& variable, Expression expression, std::span<const AddressRange> code) {
    for (uint64_t piece_offset = 0; !expression.empty();) {
      const auto end = std::ranges::find_if(expression, [](const Dwarf_Op& operation) {
        return operation.atom == DW_OP_piece || operation.atom == DW_OP_bit_piece;
      });
      const bool is_last = end == expression.end();
      if (!is_last && end->atom == DW_OP_bit_piece) return;
      // An argument that is passed by reference, as in Fortran, is a pointer that is kept in
      // memory.
      const bool is_indirect = is_last && piece_offset == 0 && expression.size() == 2 &&
                               expression.back().atom == DW_OP_deref;
      if (auto place = parse({expression.begin(), is_indirect ? end - 1 : end})) {
        place->type =
            is_indirect ? types_.pointer_to(variable.type()) : types_.read(variable.type());
        const Type* type = types_.names().type(place->type);
        if (type == nullptr || facts.places.size() > kMaxPlaces) return;
        place->name = variable.name();
        place->scope = scope_;
        place->line = variable.number(DW_AT_decl_line).value_or(0);
        place->is_parameter = variable.tag() == DW_TAG_formal_parameter;
        place->piece_offset = piece_offset;
        place->piece_size = is_last ? type->size : end->number;
        for (const AddressRange& range : code) facts.places.emplace_back(*place).code = range;
      }
      if (is_last) return;
      piece_offset += end->number;
      expression = {end + 1, expression.end()};
    }
  }

  void read_variable(const Die& variable, const std::vector<AddressRange>& scope_code) {
    if (!variable.has_own(DW_AT_location)) return;
    auto location = variable.attribute(DW_AT_location);
    Dwarf_Addr base = 0;
    AddressRange range;
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    for (ptrdiff_t at = 0;
         location && (at = dwarf_getlocations(&*location, at, &base, &range.start, &range.end,
                                              &operations, &count)) > 0;) {
      // GCC writes an empty range for a variable that lives only between two instructions.
      if (range.end == range.start) ++range.end;
      const bool is_everywhere = range.start == 0 && range.end == UINT64_MAX;
      add_pieces(variable, {operations, count},
                 is_everywhere ? std::span(scope_code) : std::span<const AddressRange>(&range, 1));
    }
  }

  void read_call(const Die& call) {
    const bool is_standard = call.tag() == DW_TAG_call_site;
    auto return_pc = call.attribute(is_standard ? DW_AT_call_return_pc : DW_AT_low_pc);
    const Die callee = call.reference(is_standard ? DW_AT_call_origin : DW_AT_abstract_origin);
    Dwarf_Addr address = 0;
    if (!callee || !return_pc || dwarf_formaddr(&*return_pc, &address) != 0) return;
    facts.calls[address] = read_call_facts(callee, index_, types_);
  }

  DwarfIndex& index_;
  TypeReader& types_;
  std::optional<VariablePlace> frame_base_;
  uint32_t scope_ = 0;
};

void find_declared(const Die& scope, uint64_t line, std::vector<Die>& found, int depth = 0) {
  for (const Die& child : scope.children()) {
    if (child.tag() == DW_TAG_variable && child.number(DW_AT_decl_line) == line)
      found.push_back(child);
    if (child.tag() == DW_TAG_lexical_block && depth < kMaxDieDepth)
      find_declared(child, line, found, depth + 1);
  }
}

/// The last variable that is declared on the line up to the column, which is 0 if it is unknown.
Die declared_before(const Die& scope, uint64_t line, uint64_t column) {
  std::vector<Die> found;
  find_declared(scope, line, found);
  const auto column_of = [](const Die& one) { return one.number(DW_AT_decl_column).value_or(0); };
  if (column != 0) std::erase_if(found, [&](const Die& one) { return column_of(one) > column; });
  if (found.empty()) return {};
  const Die last = std::ranges::max(found, {}, column_of);
  return found.size() == 1 || (column != 0 && column_of(last) != 0) ? last : Die();
}

Die constructed_by(const Die& function, DwarfIndex& index) {
  if (function.name().empty() || function.type()) return {};
  const std::vector<Die> around = index.ancestors(function.declaration());
  if (around.empty() || !around.back().is_record()) return {};
  const auto stem = [](std::string_view name) { return name.substr(0, name.find('<')); };
  return stem(around.back().name()) == stem(function.name()) ? around.back() : Die();
}

}  // namespace

CallFacts read_call_facts(const Die& callee, DwarfIndex& index, TypeReader& types) {
  return {types.read(callee.type() ? callee.type() : go::first_result(callee)),
          types.read(constructed_by(callee, index)), callee.attribute(DW_AT_noreturn).has_value(),
          go::returns_by_descriptor(callee.name()) ? callee.name() : ""};
}

std::vector<Declaration> read_declarations(uint64_t address, uint32_t line, DwarfIndex& index,
                                           TypeReader& types) {
  std::vector<Declaration> declarations;
  std::vector<Die> scopes = index.scopes_at(address);
  std::erase_if(scopes, [](const Die& scope) { return scope.tag() == DW_TAG_lexical_block; });
  std::pair<uint64_t, uint64_t> position = {line, 0};
  for (const Die& scope : std::views::reverse(scopes)) {
    const Die variable = declared_before(scope, position.first, position.second);
    const auto depth = static_cast<uint32_t>(&scope - scopes.data());
    declarations.push_back({{index.qualified_name(scope), depth, types.read(scope.type()), address},
                            variable.name(),
                            types.read(variable.type())});
    position = {scope.number(DW_AT_call_line).value_or(0),
                scope.number(DW_AT_call_column).value_or(0)};
  }
  return declarations;
}

FunctionFacts read_function_facts(const Die& function, DwarfIndex& index, TypeReader& types) {
  const std::vector<AddressRange> code = function.ranges();
  if (code.empty()) return {};
  FactReader reader(function, index, types);
  reader.facts.entry = code.front().start;
  reader.facts.result = types.read(function.type());
  reader.read_scope(function, code, 0);
  return std::move(reader.facts);
}

}  // namespace memprof::binary
