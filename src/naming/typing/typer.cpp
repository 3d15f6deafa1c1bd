#include "naming/typing/typer.h"

#include "naming/user_code.h"

namespace memprof::naming {
namespace {

constexpr int kMaxTypeDepth = 128;
constexpr uint64_t kMaxFunctionBytes = 512 << 10;
constexpr uint64_t kCodeBudgetBytes = 16 << 20;

Type char_type() {
  return {Type::Kind::kScalar, "char", 1, 1};
}

}  // namespace

ModuleTypes* Typer::types_of(ModuleId module) {
  binary::DebugInfo* info = source_.debug_info(module);
  if (info == nullptr) return nullptr;
  return &modules_.try_emplace(module, *source_.binaries().elf(module), *info).first->second;
}

const PointerFlow* Typer::flow_at(ModuleAddress code) {
  ModuleTypes* types = types_of(code.module);
  const arch::Architecture* architecture =
      types != nullptr ? arch::for_elf(types->elf().machine()) : nullptr;
  // Folded code has the variables of only one of its functions, and may be running as another.
  if (architecture == nullptr || types->elf().is_folded(code.address)) return nullptr;
  const auto function = types->elf().function_at(code.address);
  if (!function || function->size() > kMaxFunctionBytes) return nullptr;
  const ModuleAddress start{code.module, function->start};
  if (flow_ && flow_start_ == start) return flow_.get();
  if (code_bytes_analysed_ > kCodeBudgetBytes) return nullptr;
  code_bytes_analysed_ += function->size();
  flow_ = std::make_unique<PointerFlow>(*architecture, *types, *function);
  flow_start_ = start;
  return flow_.get();
}

TypeId Typer::intern(Type type) {
  std::vector<TypeId>& namesakes = by_name_[type.name];
  for (const TypeId id : namesakes) {
    if (types_[id - 1] == type) return id;
  }
  types_.push_back(std::move(type));
  return namesakes.emplace_back(static_cast<TypeId>(types_.size()));
}

TypeId Typer::publish(ModuleId module, TypeId id, int depth) {
  if (id == 0 || depth > kMaxTypeDepth) return 0;
  if (const auto known = published_.find({module, id}); known != published_.end()) {
    return known->second;
  }
  Type type = *types_of(module)->type(id);
  type.element = publish(module, type.element, depth + 1);
  for (Member& member : type.members) member.type = publish(module, member.type, depth + 1);
  const TypeId published = intern(std::move(type));
  return published_[{module, id}] = published;
}

TypeId Typer::type_of(ModuleId module, const Symbol& symbol) {
  ModuleTypes* types = symbol.kind != Symbol::Kind::kFunction ? types_of(module) : nullptr;
  return types != nullptr ? publish(module, types->type_of(symbol)) : 0;
}

void Typer::describe(ModuleId module, CodePoint& point) {
  const PointerFlow* flow = flow_at({module, point.address});
  if (flow == nullptr) return;
  const TypedOperand operand = flow->operand_at(point.address);
  point.data_type = publish(module, operand.place.type);
  point.data_offset = operand.place.offset;
  point.variable = operand.variable;
  point.second_operation = operand.second_operation;
  point.second_type = publish(module, operand.second_type);
  // The C library's string functions are assembly, which has no types.
  if (point.frames.empty()) return;
  const std::string& function = point.frames.back().function;
  if (point.data_type == 0 && (function.starts_with("__str") || function.starts_with("__stp")) &&
      point.frames.back().file.ends_with(".S")) {
    point.data_type = intern(char_type());
  }
}

TypeId Typer::allocated_at(ModuleAddress call, bool is_direct) {
  const auto [slot, is_new] = allocated_.try_emplace({call, is_direct});
  binary::DebugInfo* info = source_.debug_info(call.module);
  if (!is_new || info == nullptr || source_.binaries().elf(call.module)->is_folded(call.address))
    return slot->second;
  TypeId id = info->allocator_type(call.address);
  if (const PointerFlow* flow = id == 0 ? flow_at(call) : nullptr) {
    id = flow->allocated_at(call.address, is_direct);
  }
  return slot->second = publish(call.module, id);
}

TypeId Typer::allocated_by(std::span<const ModuleAddress> calls) {
  Binaries& binaries = source_.binaries();
  bool is_direct = true;
  for (const ModuleAddress call : calls) {
    const auto symbol = binaries.symbol_at(call.module, Symbol::Kind::kFunction, call.address);
    const std::string_view function = symbol ? std::string_view(symbol->name) : "";
    if (!is_runtime_library(binaries.identity(call.module).path)) {
      if (const TypeId id = allocated_at(call, is_direct)) return id;
    } else if (function.starts_with("std::__cxx11::basic_string<char,")) {
      return intern(char_type());
    }
    // A wrapper returns the block to its caller. A container keeps it.
    if (is_standard_name(function) && function.find("allocate") == std::string_view::npos) break;
    is_direct &= function.starts_with("operator new");
  }
  return 0;
}

}  // namespace memprof::naming
