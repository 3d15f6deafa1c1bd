#include "naming/typing/module_types.h"

#include <algorithm>

#include "binary/languages/go.h"
#include "binary/languages/rust.h"
#include "naming/typing/type_path.h"

namespace memprof::naming {
namespace {

constexpr std::string_view kGotSuffix = "@got";

}  // namespace

TypeId ModuleTypes::made_up(Type::Kind kind, const std::string& name, uint64_t size) {
  TypeId& id = made_up_[name];
  if (id == 0) id = info_.add_type({kind, name, size, static_cast<uint32_t>(size)});
  return id;
}

TypeId ModuleTypes::type_of(const Symbol& symbol) {
  if (symbol.name.ends_with(kGotSuffix)) return made_up(Type::Kind::kPointer, "void*", symbol.size);
  return info_.type_of(symbol);
}

ModuleTypes::Global ModuleTypes::global_at(Symbol::Kind kind, uint64_t address) {
  if (const auto known = globals_.find({kind, address}); known != globals_.end()) {
    return known->second;
  }
  Global global;
  if (const auto symbol = elf_.symbol_at(kind, address)) {
    global = {symbol->start, type_of(*symbol)};
    if (const std::string_view name = symbol->name; name.ends_with(kGotSuffix)) {
      global.imported = info_.declared_type(name.substr(0, name.size() - kGotSuffix.size()));
    }
  }
  return globals_[{kind, address}] = global;
}

FlowValue ModuleTypes::as_object(const FlowValue& address) {
  Global global;
  uint64_t position = address.offset;
  if (address.is_number() && address.offset > 0) {
    // Where code is position independent, a displacement beside a register is never an address.
    if (address.stride == 1 && elf_.segments().front().address == 0) return address;
    global = global_at(Symbol::Kind::kObject, position);
  } else if (address.base == FlowValue::Base::kThread && address.offset < 0) {
    // Only a program's own block is at a fixed distance, just below the thread pointer.
    position += elf_.tls_size();
    global = global_at(Symbol::Kind::kThreadLocal, position);
  }
  if (global.type == 0) return address;
  return {FlowValue::Base::kObject, global.type, static_cast<int64_t>(position - global.start),
          address.stride};
}

TypedOffset ModuleTypes::place_of(const FlowValue& pointer) {
  const Type* whole = pointer.base == FlowValue::Base::kObject ? type(pointer.type) : nullptr;
  if (whole == nullptr) return {};
  const TypedOffset anywhere{pointer.type, TypedOffset::kAnywhere};
  if (const Type* element = type(whole->element); element != nullptr && element->size != 0) {
    // Step into an array, unless the pointer has surely left it.
    if (pointer.stride == 0 && whole->size != 0 &&
        static_cast<uint64_t>(pointer.offset) >= whole->size) {
      return {};
    }
    const auto size = static_cast<int64_t>(element->size);
    return place_of(
        {pointer.base, whole->element, (pointer.offset % size + size) % size, pointer.stride});
  }
  if (const TypeId entry = info_.entries_below(pointer.type)) {
    using binary::rust::TablePart;
    const uint64_t bytes = type(entry)->size;
    const TablePart part = binary::rust::table_part(pointer.offset, pointer.stride, bytes);
    if (part == TablePart::kUnknown) return {};
    if (part == TablePart::kEntry) return place_of({pointer.base, entry, pointer.offset, bytes});
  }
  if (!has_members(whole)) return {pointer.type, 0};
  if (whole->size == 0 && whole->members.empty()) return anywhere;

  const auto size = static_cast<int64_t>(whole->size);
  const bool is_open = is_open_ended(info_.types(), *whole);
  const bool is_element =
      !is_open && size != 0 && pointer.stride != 0 && pointer.stride % size == 0;
  const int64_t offset = is_element ? (pointer.offset % size + size) % size : pointer.offset;
  // Beyond the struct is a derived one, or a header, of which this pointer's type says nothing.
  if (offset < 0 || (offset >= size && !is_open)) return {};
  if (offset >= TypedOffset::kAnywhere) return anywhere;
  const TypedOffset place{pointer.type, static_cast<uint32_t>(offset)};
  if (pointer.stride == 0 || is_element) return place;
  const auto is_indexed = [&](const TypeLevel& level) {
    const Type* element = type(level.type->element);
    if (element == nullptr || element->size == 0) return false;
    return pointer.stride % element->size == 0 || !has_members(element);
  };
  return std::ranges::any_of(TypePath(info_.types(), place.type, place.offset), is_indexed)
             ? place
             : anywhere;
}

FlowValue ModuleTypes::stored_at(TypedOffset place) {
  if (place.type == 0 || place.offset == TypedOffset::kAnywhere) return {};
  if (const auto known = stored_.find({place.type, place.offset}); known != stored_.end()) {
    return known->second;
  }
  const TypePath levels(info_.types(), place.type, place.offset);
  const bool is_start = !levels.empty() && levels.back().offset == 0;
  const FlowValue value = FlowValue::pointer_to(is_start ? info_.pointee(levels.back().id) : 0);
  return stored_[{place.type, place.offset}] = value;
}

FlowValue ModuleTypes::load(const FlowValue& address) {
  if (address == FlowValue::at(FlowValue::Base::kThread)) return address;  // It points to itself.
  if (address.is_exact(FlowValue::Base::kNumber)) {
    if (const TypeId imported = global_at(Symbol::Kind::kObject, address.offset).imported) {
      return FlowValue::pointer_to(imported);
    }
  }
  return stored_at(place_of(as_object(address)));
}

// Go passes its first argument in the register that has the first result.
FlowValue ModuleTypes::returned_by(const binary::CallFacts& call, const FlowValue& first) {
  if (call.go_helper.empty() || !first.is_exact(FlowValue::Base::kNumber))
    return stored_at({call.result});
  if (!go_descriptors_)
    go_descriptors_ = elf_.address_of(binary::go::kDescriptorsSymbol).value_or(0);
  return FlowValue::pointer_to(info_.go_result(call.go_helper, first.offset, *go_descriptors_));
}

bool ModuleTypes::same(TypeId a, TypeId b) const {
  return a == b || (type(a)->size == type(b)->size && type(a)->name == type(b)->name);
}

bool ModuleTypes::holds(const FlowValue& pointer, TypeId inner) {
  if (pointer == FlowValue::pointer_to(inner)) return true;
  const TypedOffset place = place_of(pointer);
  if (place.type == 0 || place.offset == TypedOffset::kAnywhere) return false;
  const auto [slot, is_new] = holds_.try_emplace({{place.type, place.offset}, inner});
  if (is_new) {
    slot.value() = std::ranges::any_of(
        TypePath(info_.types(), place.type, place.offset), [&](const TypeLevel& level) {
          // A pointer to a number says less than the variants of an enum that have one there.
          const auto is_number_there = [&](const Member& member) {
            return member.offset == level.offset && member.type == inner &&
                   type(inner)->kind == Type::Kind::kScalar;
          };
          return (level.offset == 0 && same(level.id, inner)) ||
                 (level.is_shared && std::ranges::any_of(level.type->members, is_number_there));
        });
  }
  return slot->second;
}

FlowValue ModuleTypes::common(const FlowValue& a, const FlowValue& b) {
  if (a == b) return a;
  const auto is_object = [](const FlowValue& value) {
    return value.base == FlowValue::Base::kObject;
  };
  if (!is_object(a) && !is_object(b)) return either(a, b);
  const FlowValue first = as_object(a);
  FlowValue second = as_object(b);
  if (is_object(first) && is_object(second)) {
    if (same(first.type, second.type)) {
      second.type = first.type;
    } else if (first.offset == 0 && holds(second, first.type)) {
      return first;
    } else if (second.offset == 0 && holds(first, second.type)) {
      return second;
    }
  }
  return either(first, second);
}

}  // namespace memprof::naming
