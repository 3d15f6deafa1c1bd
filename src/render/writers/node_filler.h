#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "render/writers/result.h"

namespace memprof::render {

/// Writes a node's entries over those that it has, so that one node can serve for millions of rows
/// without an allocation for each. The entries that are left over go when the filler does.
class NodeFiller {
 public:
  /// Keeps the first `kept` entries.
  explicit NodeFiller(Node& node, size_t kept = 0) : entries_(node.entries), next_(kept) {}
  NodeFiller(const NodeFiller&) = delete;
  NodeFiller& operator=(const NodeFiller&) = delete;
  ~NodeFiller() { entries_.resize(next_); }

  /// The next entry's value, to assign to: a uint64_t, a double, a std::string or a Node.
  template <class T>
  T& next(std::string_view name, Unit unit = Unit::kPlain) {
    if (next_ == entries_.size()) entries_.emplace_back();
    Entry& entry = entries_[next_++];
    entry.name = name;
    entry.value.unit = unit;
    T* old = std::get_if<T>(&entry.value.data);
    return old != nullptr ? *old : entry.value.data.emplace<T>();
  }

 private:
  std::vector<Entry>& entries_;
  size_t next_;
};

}  // namespace memprof::render
