#pragma once

// What a recording knows about the program's binaries, so that it reads the same without them.
// Addresses here are the ELF file's own virtual addresses, not those of a process.

#include <cstdint>
#include <string>
#include <vector>

#include "model/data_source.h"
#include "model/process.h"

namespace memprof {

/// Index into Names::types plus one; 0 is "unknown".
using TypeId = uint32_t;
/// Index into Names::sites plus one; 0 is "no block".
using SiteId = uint32_t;
/// Index into Names::variables plus one; 0 is "unknown".
using VariableId = uint32_t;

struct Member {
  std::string name;  ///< Empty for a base class or an anonymous struct or union.
  TypeId type = 0;
  uint64_t offset = 0;      ///< Bytes.
  uint32_t bit_offset = 0;  ///< From `offset`, for a bit-field.
  uint32_t bit_size = 0;    ///< 0 unless it is a bit-field.
  bool is_base = false;
  uint32_t alignment = 0;  ///< 0 unless the member itself asks for one.

  bool operator==(const Member&) const = default;
};

struct Type {
  enum class Kind : uint8_t { kScalar = 0, kPointer, kArray, kStruct, kUnion };

  Kind kind = Kind::kScalar;
  std::string name;
  uint64_t size = 0;
  uint32_t alignment = 0;
  TypeId element = 0;  ///< Of an array.
  std::vector<Member> members;

  bool operator==(const Type&) const = default;
};

struct Segment {
  uint64_t address = 0;
  uint64_t file_offset = 0;
  uint64_t file_size = 0;
  uint64_t memory_size = 0;
  uint32_t protection = 0;  ///< PROT_*

  bool operator==(const Segment&) const = default;
};

/// What tells a symbol from others of the same name in its binary. A compiler's clones of a
/// function have equal definitions. Any part may be unknown.
struct Definition {
  std::string parameters;  ///< Of a C++ function: "(int, char*) const".
  /// The source file: its full path from DWARF, or else the symbol table's name for it.
  std::string file;
  /// Numbers the object file that the symbol is private to, where only the symbol table is known.
  uint32_t unit = 0;

  auto operator<=>(const Definition&) const = default;
};

struct Symbol {
  enum class Kind : uint8_t { kFunction = 0, kObject, kThreadLocal };

  Kind kind = Kind::kFunction;
  uint64_t start = 0;  ///< For a thread-local, the offset in the module's TLS block.
  uint64_t size = 0;
  std::string name;  ///< Demangled.
  TypeId type = 0;
  Definition definition;

  bool operator==(const Symbol&) const = default;
};

struct Frame {
  std::string function;
  std::string file;  ///< The full path; empty without debug information.
  uint32_t line = 0;

  bool operator==(const Frame&) const = default;
};

/// What holds some blocks of memory, as the source calls it.
struct Variable {
  std::string name;  ///< "scores", "buckets[]", or a member with its class: "Matrix::cells_".
  /// From the variable that it is a part of: "left.cells_". Empty if that is not one or not known.
  std::string path;
  /// The function of a local, or the source file of a global, with which the path starts.
  std::string scope;
  bool goes_by_path = false;  ///< Otherwise the path only tells it from others of its name.
  bool holds_bytes = false;   ///< Its type does not say what is in the blocks.
  uint64_t blocks = 0;        ///< Over the whole run.
  uint64_t bytes = 0;

  auto operator<=>(const Variable&) const = default;
};

/// An instruction that was sampled.
struct CodePoint {
  uint64_t address = 0;
  std::vector<Frame> frames;  ///< Inlined calls, innermost first.
  uint32_t user_frame = 0;    ///< The first of them that is the user's own code, if any is.
  TypeId data_type = 0;       ///< What the instruction's memory operand points into.
  uint64_t data_offset = 0;   ///< Where in that type.
  std::string variable;       ///< The stack variable, if the operand is one.
  /// If the instruction makes a second access, as `push [rax]` does to the stack: whether that
  /// loads or stores, and the type that it touches. Both are 0 otherwise.
  Operation second_operation = {};
  TypeId second_type = 0;
  VariableId holder = 0;  ///< Where the pointer that it follows came from.

  bool operator==(const CodePoint&) const = default;
};

/// From `address` up to the next row, the code belongs to this line.
struct LineRow {
  uint64_t address = 0;
  std::string file;
  uint32_t line = 0;

  bool operator==(const LineRow&) const = default;
};

/// The machine code of a hot function.
struct FunctionCode {
  uint64_t start = 0;
  std::string bytes;
  std::vector<LineRow> lines;

  /// Null if no line is known there.
  const LineRow* line_at(uint64_t address) const;

  bool operator==(const FunctionCode&) const = default;
};

/// Why some of a binary's sampled code has no lines or no types.
struct MissingNames {
  enum class Cause : uint8_t {
    kNoBinary = 0,  ///< It was not found, or has changed.
    kStripped,
    kNotCompiledIn,  ///< Nothing suggests that the code ever had debug information.
    kNoDebugFile,    ///< `wanted` is the name in .gnu_debuglink.
    kNoSplitFile,    ///< `wanted` is a .dwo file.
    kNoSharedFile,   ///< `wanted` is dwz's file.
    kUnreadable,
    kLinesOnly,
    kUnread,  ///< The work was more than its budget.
  };

  Cause cause = Cause::kNoBinary;
  std::string wanted;
  uint32_t millionths = 0;  ///< Of the cost of all samples.

  bool operator==(const MissingNames&) const = default;
};

/// One binary. It holds only the symbols and code that samples touched.
struct Module {
  FileIdentity file;
  /// Empty if the binary was not found. Also empty for the kernel and for JIT code, whose
  /// addresses here are the run-time ones.
  std::vector<Segment> segments;
  std::vector<Symbol> symbols;          ///< Sorted by kind and start.
  std::vector<CodePoint> points;        ///< Sorted by address.
  std::vector<FunctionCode> functions;  ///< Sorted by start.
  std::vector<MissingNames> missing;    ///< One for each cause.

  /// The symbol of that kind which covers `address`, or null.
  const Symbol* symbol_at(Symbol::Kind kind, uint64_t address) const;
  const CodePoint* point_at(uint64_t address) const;
  const FunctionCode* code_at(uint64_t address) const;

  bool operator==(const Module&) const = default;
};

/// A call on the way to an allocation. The sites that it leads to share it.
struct StackCall {
  std::string module;    ///< The path of its binary.
  uint64_t address = 0;  ///< Within the call instruction.
  /// Inlined calls, innermost first. Empty if the recording had no room for more names.
  std::vector<Frame> frames;

  bool operator==(const StackCall&) const = default;
};

/// Where blocks of memory came from. There is one for each stack, so several may have one `frame`.
struct Site {
  enum class Kind : uint8_t {
    kHeap = 0,     ///< malloc, new and their families.
    kMapping,      ///< mmap, called by the program.
    kAnnotated,    ///< Named through annotate.h.
    kThreadLocal,  ///< The TLS block of `module`; with no module, somewhere in thread storage.
  };

  SiteId id = 0;
  Kind kind = Kind::kHeap;
  Frame frame;          ///< The first frame in the user's own code.
  std::string name;     ///< For kAnnotated.
  FileIdentity module;  ///< The binary that holds `frame`, or the owner of the TLS block.
  TypeId type = 0;      ///< What was allocated: a block is one of these, or an array of them.
  uint64_t blocks = 0;  ///< Over the whole run, touched or not.
  uint64_t bytes = 0;
  /// Indices into Names::calls, innermost first, wrappers included. Empty in older recordings.
  std::vector<uint32_t> stack;
  Definition definition;  ///< Of the frame's function, if the frame has no file and line.
  VariableId variable = 0;
  uint32_t variable_calls = 0;   ///< How much of `stack` it took to find the variable.
  bool feeds_allocator = false;  ///< An allocator in the program hands the blocks out in pieces.

  bool operator==(const Site&) const = default;
};

struct Names {
  std::vector<Module> modules;  ///< Sorted by file.
  std::vector<Type> types;
  std::vector<Site> sites;
  std::vector<StackCall> calls;
  std::vector<Variable> variables;

  // Each is null if there is no such entry: ids from a file are not trusted.
  const Module* module(const FileIdentity& file) const;
  const Type* type(TypeId id) const;
  const Site* site(SiteId id) const;
  const Variable* variable(VariableId id) const;

  bool operator==(const Names&) const = default;
};

/// Joins the instalments in which a recording's names are written. Types, calls and variables are
/// appended. A later symbol, code point, function or site replaces the earlier one at its address
/// or id. Each id up to the highest must have a site, or this throws. An instalment need not be
/// sorted.
Names join(std::vector<Names> instalments);

}  // namespace memprof
