#pragma once

#include <cstdint>
#include <string_view>

#include "agent/wire/wire.h"

namespace memprof::agent {

using MappingVisitor = void(void* context, const wire::MappingMessage& mapping,
                            std::string_view path);
void visit_mappings(MappingVisitor* visitor, void* context);

/// Calls `visit(mapping, path)` for each line of /proc/self/maps, stamped with the present time.
/// Anonymous memory is `//anon`. Safe in a signal handler; a descriptor is open meanwhile.
template <class Visit>
void for_each_mapping(Visit visit) {
  visit_mappings([](void* context, const wire::MappingMessage& mapping,
                    std::string_view path) { (*static_cast<Visit*>(context))(mapping, path); },
                 &visit);
}

void send_unmapped(uint64_t time_ns, uint64_t start, uint64_t end);
/// Private, readable and writable, from now on.
void send_anonymous(uint64_t start, uint64_t end);

}  // namespace memprof::agent
