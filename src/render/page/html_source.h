#pragma once

#include <set>

#include "query/identity/identity.h"
#include "render/wording/source_text.h"
#include "render/writers/result.h"

namespace memprof::render {

/// The source files of a page, cut down to the lines that it names and a few around each.
class PageSources {
 public:
  explicit PageSources(const SourceLookup& lookup) : lookup_(lookup) {}

  /// If `line` is a source line, keeps its text, and adds the page's `Place` for it to `node`.
  void add_place(Node& node, const query::Identity& line);
  /// As the page's `SourceFile`s.
  List files() const;

 private:
  struct File {
    std::string path;
    std::set<uint64_t> lines;
  };

  const SourceLookup& lookup_;
  std::vector<File> files_;
};

}  // namespace memprof::render
