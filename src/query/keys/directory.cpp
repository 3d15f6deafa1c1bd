// Whether a label is ambiguous depends on all the things of its sort, so each sort (functions,
// variables, lines...) is listed whole when one of them is first asked for. A recording names only
// what its samples touched, which keeps the lists short.

#include "query/keys/directory.h"

#include <array>
#include <mutex>

#include "base/hash.h"
#include "base/text.h"
#include "naming/fields.h"
#include "naming/parts.h"
#include "query/identity/namesakes.h"
#include "query/keys/call_path.h"
#include "query/keys/variable_ids.h"
#include "query/keys/variable_labels.h"

namespace memprof::query {
namespace {

using profile::Profile;
using PartsKind = Parts::Kind;

enum class Sort : uint8_t { kFunctions, kVariables, kLines, kSites, kMappings, kStructs, kCount };

/// The things of one sort in one recording.
struct Listing {
  std::vector<Identity> identities;
  HashMap<LabelId, size_t> indices;
  HashMap<Identity, size_t> known;

  void add(LabelId id, Identity identity) {
    const auto [entry, added] = known.try_emplace(identity, identities.size());
    if (added) identities.push_back(std::move(identity));
    indices[id] = entry->second;
  }
};

/// Copies of a binary in several folders are one module.
std::string module_path(const Profile& profile, const FileIdentity& file) {
  return std::string(profile.usual_path(file.path));
}

bool is_in_agent(const Origin& origin) {
  return is_agent_library(origin.module);
}

/// The agent has a `malloc` of its own in every recording, which must not lengthen the program's.
void label_namesakes(std::span<Identity> namesakes) {
  for (Identity& identity : namesakes) {
    if (identity.kind() == PartsKind::kSymbol && is_in_agent(identity.parts().origin)) {
      identity = identity.with({.module_steps = 1});
    }
  }
  tell_apart(namesakes);
}

/// A function or a variable, as its symbol describes it.
Parts symbol_parts(PartsKind kind, const std::string& name, const Definition& definition,
                   std::string module) {
  Parts parts = {.kind = kind,
                 .name = name,
                 .origin = {definition.parameters, definition.file, {}, definition.unit}};
  // The recorder calls a function that has no symbol by its module and offset.
  const size_t plus = base_name(module).size();
  if (name.starts_with(base_name(module)) && name.compare(plus, 3, "+0x") == 0) {
    parts.number = parse_unsigned(std::string_view(name).substr(plus + 1));
    if (parts.number) parts.name.clear();
  }
  parts.origin.module = std::move(module);
  return parts;
}

Identity symbol_identity(const Profile& profile, const Module& module, const Symbol& symbol) {
  // Each process has its own module of JIT code, and compiles the same functions into it.
  const bool is_binary = !module.segments.empty();
  Parts parts = symbol_parts(PartsKind::kSymbol, symbol.name, symbol.definition,
                             is_binary ? module_path(profile, module.file) : "");
  Origin& origin = parts.origin;
  if (symbol.kind != Symbol::Kind::kFunction) {
    origin.serial = symbol.start + 1;
  } else if (origin.serial == 0 && !origin.file.empty() && !parts.number && !is_in_agent(origin)) {
    // DWARF has placed it in the source, so it is one function in however many binaries.
    origin.module.clear();
  }
  return Identity(std::move(parts), {}, module.file.build_id);
}

Identity site_identity(const Profile& profile, const Site& site) {
  const Frame& frame = site.frame;
  std::string module = module_path(profile, site.module);
  if (site.kind == Site::Kind::kAnnotated) return Identity::of_text(site.name);
  if (site.kind == Site::Kind::kThreadLocal) {
    if (module.empty()) return Identity(Word::kThreadLocal);
    return Identity({.kind = PartsKind::kThreadStorage, .origin = {.module = std::move(module)}});
  }
  Parts parts = {.kind = PartsKind::kSite,
                 .name = frame.function,
                 .number = frame.line,
                 .origin = {.file = frame.file}};
  if (frame.file.empty()) {
    if (frame.function.empty() && module.empty()) return Identity::of_text("[heap]");
    parts = symbol_parts(PartsKind::kSite, frame.function, site.definition, std::move(module));
  }
  return Identity(std::move(parts), {}, site.module.build_id);
}

/// The names that more than one function symbol has, in all the recordings together.
HashSet<std::string_view> repeated_function_names(std::span<const Profile> profiles) {
  HashSet<std::string_view> seen;
  HashSet<std::string_view> repeated;
  for (const Profile& profile : profiles) {
    for (const Module& module : profile.names().modules) {
      for (const Symbol& symbol : module.symbols) {
        if (symbol.kind == Symbol::Kind::kFunction && !seen.insert(symbol.name).second) {
          repeated.insert(symbol.name);
        }
      }
    }
  }
  return repeated;
}

/// Functions are many, so only those with a `repeated` name are listed.
void list_symbols(const Profile& profile, bool functions, const HashSet<std::string_view>& repeated,
                  Listing& listing) {
  const std::vector<Module>& modules = profile.names().modules;
  for (uint32_t m = 0; m < modules.size(); ++m) {
    for (uint32_t s = 0; s < modules[m].symbols.size(); ++s) {
      const Symbol& symbol = modules[m].symbols[s];
      if ((symbol.kind == Symbol::Kind::kFunction) != functions) continue;
      if (functions && !repeated.contains(symbol.name)) continue;
      listing.add(name_id(NameKind::kSymbol, s, m), symbol_identity(profile, modules[m], symbol));
    }
  }
}

void list_lines(const Profile& profile, Listing& listing) {
  const std::vector<Module>& modules = profile.names().modules;
  HashMap<std::pair<std::string_view, uint32_t>, size_t> seen;
  for (uint32_t m = 0; m < modules.size(); ++m) {
    for (uint32_t p = 0; p < modules[m].points.size(); ++p) {
      const Frame* frame = blamed_frame(modules[m].points[p]);
      if (frame == nullptr) continue;
      const auto [entry, added] = seen.try_emplace({frame->file, frame->line}, seen.size());
      listing.indices[name_id(NameKind::kLine, p, m)] = entry->second;
      if (!added) continue;
      listing.identities.emplace_back(
          Parts{.kind = PartsKind::kLine, .number = frame->line, .origin = {.file = frame->file}},
          Qualifiers(), modules[m].file.build_id);
    }
  }
}

void list_mappings(const Profile& profile, Listing& listing) {
  const std::vector<Mapping>& mappings = profile.metadata().mappings;
  for (uint32_t number = 0; number < mappings.size(); ++number) {
    if (profile.first_mapping_of_file(number) != number) continue;
    listing.add(name_id(NameKind::kMapping, number),
                Identity({.kind = PartsKind::kMapping,
                          .name = spaces::mapping_name(mappings[number]),
                          .origin = {.module = mappings[number].file.path}}));
  }
}

/// Equal for structs that have the same members at the same offsets. It rises with their size.
uint64_t shape_of(const Type& type) {
  uint64_t digest = 0;
  for (const Member& member : type.members) {
    for (const char letter : member.name) digest = digest * 131 + static_cast<uint8_t>(letter);
    digest = mix(digest + member.offset);
  }
  // A baseline holds it as a JSON number, which is exact up to 2^53.
  return (type.size & 0xffffffff) << 20 | digest >> 44 | 1;
}

/// Only structs that share a name with another shape are listed. Any other type is its name.
void list_structs(const Profile& profile, Listing& listing) {
  const std::vector<Type>& types = profile.names().types;
  HashMap<std::string_view, std::vector<TypeId>> by_name;
  for (TypeId id = 1; id <= types.size(); ++id) {
    if (!types[id - 1].members.empty()) by_name[types[id - 1].name].push_back(id);
  }
  const auto shape = [&](TypeId id) { return shape_of(types[id - 1]); };
  for (const auto& [name, ids] : by_name) {
    if (std::ranges::adjacent_find(ids, std::not_equal_to(), shape) == ids.end()) continue;
    for (const TypeId id : ids) {
      listing.add(name_id(NameKind::kType, id), Identity({.kind = PartsKind::kType,
                                                          .name = std::string(name),
                                                          .origin = {.serial = shape(id)}}));
    }
  }
}

Listing list(const Profile& profile, Sort sort, const HashSet<std::string_view>& repeated) {
  Listing listing;
  if (sort == Sort::kFunctions || sort == Sort::kVariables) {
    list_symbols(profile, sort == Sort::kFunctions, repeated, listing);
  } else if (sort == Sort::kLines) {
    list_lines(profile, listing);
  } else if (sort == Sort::kMappings) {
    list_mappings(profile, listing);
  } else if (sort == Sort::kStructs) {
    list_structs(profile, listing);
  } else {
    for (const Site& site : profile.names().sites) {
      listing.add(name_id(NameKind::kSite, site.id), site_identity(profile, site));
    }
  }
  return listing;
}

/// The things of one sort in all the recordings.
class Shelf {
 public:
  void fill(std::span<const Profile> profiles, Sort sort) {
    std::call_once(filled_, [&] {
      const auto repeated = sort == Sort::kFunctions ? repeated_function_names(profiles)
                                                     : HashSet<std::string_view>();
      for (const Profile& profile : profiles) join(list(profile, sort, repeated));
      for (const auto& [label, members] : families_) {
        if (members.size() == 1) continue;
        std::vector<Identity> namesakes = pick(identities_, members);
        label_namesakes(namesakes);
        for (size_t i = 0; i < members.size(); ++i) identities_[members[i]] = namesakes[i];
      }
    });
  }

  /// Null if the id is not listed.
  const Identity* find(size_t recording, LabelId id) const {
    const auto found = recordings_[recording].indices.find(id);
    if (found == recordings_[recording].indices.end()) return nullptr;
    return &identities_[recordings_[recording].places[found->second]];
  }
  std::vector<Identity> called(const std::string& short_label) const {
    const auto family = families_.find(short_label);
    return family != families_.end() ? pick(identities_, family->second) : std::vector<Identity>();
  }
  bool has_namesake_of(const Identity& other) const {
    return families_.contains(other.short_label());
  }

 private:
  using Families = HashMap<std::string, std::vector<size_t>>;
  struct Joined {
    HashMap<LabelId, size_t> indices;  ///< Into `places`.
    std::vector<size_t> places;        ///< In `identities_`.
  };

  static std::vector<Identity> pick(std::span<const Identity> all, std::span<const size_t> some) {
    std::vector<Identity> picked;
    picked.reserve(some.size());
    for (const size_t index : some) picked.push_back(all[index]);
    return picked;
  }

  void join(Listing listing) {
    const std::vector<Identity>& theirs = listing.identities;
    Families families;
    for (size_t i = 0; i < theirs.size(); ++i) families[theirs[i].label()].push_back(i);
    std::vector<size_t> places(theirs.size());
    for (const auto& [label, members] : families) {
      std::vector<size_t>& known = families_[label];
      const std::vector<size_t> partners =
          known.empty() ? std::vector(members.size(), kUnpaired)
                        : pair_namesakes(pick(identities_, known), pick(theirs, members));
      for (size_t i = 0; i < members.size(); ++i) {
        if (partners[i] == kUnpaired) {
          known.push_back(identities_.size());
          identities_.push_back(theirs[members[i]]);
        }
        places[members[i]] = partners[i] == kUnpaired ? known.back() : known[partners[i]];
      }
    }
    recordings_.push_back({std::move(listing.indices), std::move(places)});
  }

  std::once_flag filled_;
  std::vector<Identity> identities_;
  Families families_;  ///< By short label.
  std::vector<Joined> recordings_;
};

/// The same thing in another role, with as much of its origin shown.
Identity as_kind(PartsKind kind, const Identity& identity) {
  Parts parts = identity.parts();
  parts.kind = kind;
  return Identity(std::move(parts), identity.qualifiers(), std::string(identity.build_id()));
}

Identity text_identity(std::string text) {
  for (const Word word : {Word::kUnknown, Word::kStack}) {
    if (text == word_label(word)) return Identity(word);
  }
  return Identity::of_text(std::move(text));
}

/// Whether another struct of the same name has a member that the field could be taken for.
bool is_ambiguous_field(const Names& names, const Type& owner, std::string_view member) {
  const std::string_view outermost = member.substr(0, member.find_first_of(".["));
  const auto could_be_it = [&](const Member& one) {
    return one.name.empty() || outermost.starts_with('{') || one.name == outermost;
  };
  return std::ranges::any_of(names.types, [&](const Type& type) {
    return type.name == owner.name && shape_of(type) != shape_of(owner) &&
           std::ranges::any_of(type.members, could_be_it);
  });
}

}  // namespace

class Directory::State {
 public:
  State(const Directory& directory, std::span<const Profile> profiles)
      : directory_(directory), profiles_(profiles) {}

  Identity of(const Profile& profile, LabelId name) {
    const uint32_t low = low_of(name);
    switch (kind_of(name)) {
      case NameKind::kWord:
        return Identity(static_cast<Word>(low));
      case NameKind::kHost:
        return profile.run().machine.host.empty() ? Identity(Word::kUnknown)
                                                  : Identity::of_text(profile.run().machine.host);
      case NameKind::kRegion:
        return Identity::of_text(profile.run().regions[low].name);
      case NameKind::kSharedMemory:
        return Identity::of_text(*spaces::shared_memory_name(profile.metadata().mappings[low]));
      case NameKind::kText:
        return text_identity(profile.spaces().text(low));
      case NameKind::kBracketedText: {
        const std::string& text = profile.spaces().text(low);
        return text_identity(text.starts_with('[') ? text : "[" + text + "]");
      }
      case NameKind::kMapping:
        return mapping(profile, low);
      case NameKind::kUnnamedCode:
        return as_kind(PartsKind::kUnnamedCode, mapping(profile, low));
      case NameKind::kUnnamedData:
        return apart_from_variables(mapping(profile, low));
      case NameKind::kAnonymous: {
        const spaces::NamedRegion& region = profile.spaces().region(low);
        return Identity({.kind = PartsKind::kAnonymous,
                         .name = format_bytes(region.end - region.start),
                         .number = region.ordinal});
      }
      case NameKind::kSymbol:
        return symbol(profile, name);
      case NameKind::kFrame:
        return as_kind(PartsKind::kFrame, symbol(profile, name));
      case NameKind::kLine:
        return *find(profile, Sort::kLines, name);
      case NameKind::kInlined:
        return Identity::of_text(
            blamed_frame(profile.names().modules[high_of(name)].points[low])->function);
      case NameKind::kPath:
        return path_identity(frames_of(directory_, profile, profile.paths()[low]));
      case NameKind::kSite: {
        const Identity& site = *find(profile, Sort::kSites, name);
        return site.kind() == PartsKind::kText ? apart_from_variables(site) : site;
      }
      case NameKind::kType:
        return type(profile, low);
      case NameKind::kField:
        return field(profile, field_of(name));
      case NameKind::kPart:
        return Identity::of_text(high_of(name) != 0
                                     ? naming::part_words(profile.names(), field_of(name))
                                     : std::string(role_words(static_cast<naming::Role>(low))));
      case NameKind::kVariable:
        return variable(*profile.names().variable(low));
      case NameKind::kFrameVariable:
        return variable(
            VariableLabels::in_frame(profile.names().modules[high_of(name)].points[low]));
      case NameKind::kTypeIn:
        return type_in(profile, name);
    }
    return Identity(Word::kUnknown);
  }

 private:
  const Shelf& shelf(Sort sort) {
    Shelf& found = shelves_.at(static_cast<size_t>(sort));
    found.fill(profiles_, sort);
    return found;
  }

  const Identity* find(const Profile& profile, Sort sort, LabelId id) {
    return shelf(sort).find(&profile - profiles_.data(), id);
  }

  const Identity& mapping(const Profile& profile, uint32_t number) {
    return *find(profile, Sort::kMappings, name_id(NameKind::kMapping, number));
  }

  Identity symbol(const Profile& profile, LabelId name) {
    const Module& module = profile.names().modules[high_of(name)];
    const Symbol& found = module.symbols[low_of(name)];
    const Sort sort = found.kind == Symbol::Kind::kFunction ? Sort::kFunctions : Sort::kVariables;
    const Identity* listed =
        find(profile, sort, name_id(NameKind::kSymbol, low_of(name), high_of(name)));
    return listed != nullptr ? *listed : symbol_identity(profile, module, found);
  }

  /// A program is often named after one of its globals, and both can be objects.
  Identity apart_from_variables(const Identity& object) {
    if (!shelf(Sort::kVariables).has_namesake_of(object)) return object;
    Qualifiers qualifiers = object.qualifiers();
    qualifiers.kind = true;
    return object.with(qualifiers);
  }

  Identity type(const Profile& profile, TypeId id) {
    const Identity* listed = find(profile, Sort::kStructs, name_id(NameKind::kType, id));
    if (listed != nullptr) return *listed;
    return Identity({.kind = PartsKind::kType, .name = profile.names().type(id)->name});
  }

  Identity field(const Profile& profile, naming::TypedOffset place) {
    const Names& names = profile.names();
    Identity owner = type(profile, place.type);
    Parts parts = owner.parts();
    parts.kind = PartsKind::kField;
    parts.member = naming::member_path(names, place);
    if (parts.member.empty()) return owner;
    const bool is_ambiguous =
        owner.is_lengthened() && is_ambiguous_field(names, *names.type(place.type), parts.member);
    if (!is_ambiguous) parts.origin = {};
    return Identity(std::move(parts), is_ambiguous ? owner.qualifiers() : Qualifiers());
  }

  const Directory& directory_;
  /// A global that points to blocks is one thing with them.
  Identity variable(const Variable& wanted) {
    std::call_once(has_variable_labels_, [&] { variable_labels_.emplace(profiles_); });
    const std::vector<Identity> globals = shelf(Sort::kVariables).called(wanted.name);
    for (const Identity& global : globals) {
      if (wanted.scope == base_name(global.parts().origin.file) ||
          (wanted.scope.empty() && globals.size() == 1))
        return global;
    }
    return variable_labels_->of(wanted, !globals.empty());
  }

  Identity type_in(const Profile& profile, LabelId name) {
    const std::optional<LabelId> place = place_in(name);
    const std::string where = place ? of(profile, *place).label() : "[heap]";
    const Type* held = profile.names().type(high_of(name));
    if (held == nullptr) return Identity::of_text(where);
    const std::string plain = naming::plain_type_name(*held);
    return Identity::of_text((plain != held->name ? plain : type(profile, high_of(name)).label()) +
                             " in " + where);
  }

  std::span<const Profile> profiles_;
  std::once_flag has_variable_labels_;
  std::optional<VariableLabels> variable_labels_;
  std::array<Shelf, static_cast<size_t>(Sort::kCount)> shelves_;
};

Directory::Directory(std::span<const Profile> profiles)
    : state_(std::make_unique<State>(*this, profiles)) {}

Directory::~Directory() = default;

Identity Directory::of(const Profile& profile, LabelId name) const {
  return state_->of(profile, name);
}

Identity Directory::of(const Profile& profile, const Key& key, LabelId id) const {
  if (is_name(id)) return of(profile, id);
  if (key.values != Key::Values::kCodes) return {id, key.format};
  std::string words = key.format(id);
  // DataSource has no other way to say that a part of it is unknown.
  if (words == word_label(Word::kNotApplicable)) return Identity(Word::kNotApplicable);
  return Identity::of_text(std::move(words));
}

}  // namespace memprof::query
