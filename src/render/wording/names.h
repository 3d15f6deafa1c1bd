#pragma once

// Phrases that are made of several identities.

#include <string>

#include "analysis/stacks/stacks.h"
#include "gate/verdict.h"
#include "query/identity/identity.h"
#include "query/keys/call_path.h"

namespace memprof::render {

/// "book.cpp:41 in load", or only "load" where the line is unknown.
std::string code_text(const query::Identity& line, const query::Identity& function);
/// "load (book.cpp:41)", "find (book.h:7, inlined)", or only "load".
std::string call_text(const query::CallFrame& frame);
/// "load", "[data] orders" or "[field] Order::price".
std::string frame_text(const analysis::StackFrame& frame);
/// A row's labels, "object=grid*, sym=scan", "[all accesses]" or "[whole program]".
std::string subject_text(const gate::Subject& subject);

}  // namespace memprof::render
