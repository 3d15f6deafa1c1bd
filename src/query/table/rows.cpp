#include "query/table/rows.h"

#include <algorithm>

#include "base/parallel.h"

namespace memprof::query {
namespace {

using Identities = std::span<const Identity>;

struct IdentitiesEqual {
  bool operator()(Identities a, Identities b) const { return std::ranges::equal(a, b); }
};

}  // namespace

bool Rows::names_sites() const {
  return store_ != nullptr && std::ranges::any_of(store_->identities, &IdentityTable::has_sites);
}

Allocated Rows::allocated(size_t index) const {
  for (size_t key = store_->identities.size(); key-- > 0;) {
    if (const Allocated* site = store_->identities[key].allocated_by(id_of(index, key)))
      return *site;
  }
  return {};
}

void Rows::read(size_t index, Row& row) const {
  // Rows are mostly read in order, and lie anywhere.
  constexpr size_t kAhead = 4;
  if (index + kAhead < size()) {
    store_->cells.prefetch_totals(cells_[index + kAhead]);
    __builtin_prefetch(store_->cells.ids(cells_[index + kAhead]).data());
  }
  row.identities.resize(store_->identities.size());
  for (size_t key = 0; key < row.identities.size(); ++key)
    row.identities[key] = identity(index, key);
  row.recording = store_->cells.ids(cells_[index])[0] >> 32;
  row.totals = totals(index);
  store_->cells.read_latencies(cells_[index], row.latencies);
  const Allocated site = allocated(index);
  row.blocks = site.blocks;
  row.bytes = site.bytes;
}

Row Rows::operator[](size_t index) const {
  Row row;
  read(index, row);
  return row;
}

std::vector<Row> Rows::first(size_t count) const {
  constexpr size_t kRowsAtOnce = 128;
  std::vector<Row> rows(std::min(count, size()));
  parallel_for((rows.size() + kRowsAtOnce - 1) / kRowsAtOnce, worker_count(),
               [&](size_t /*worker*/, size_t part) {
                 const size_t end = std::min(rows.size(), (part + 1) * kRowsAtOnce);
                 for (size_t i = part * kRowsAtOnce; i < end; ++i) read(i, rows[i]);
               });
  return rows;
}

std::vector<Row> roll_up(std::span<const Row> rows, size_t key_count) {
  std::vector<Row> sums;
  std::vector<std::vector<Latencies::Count>> latencies;
  tsl::robin_map<Identities, size_t, IdentitiesHash, IdentitiesEqual> places;
  for (const Row& row : rows) {
    const Identities identities = std::span(row.identities).first(key_count);
    const auto [place, added] = places.try_emplace(identities, sums.size());
    if (added) {
      sums.push_back({.identities = {identities.begin(), identities.end()},
                      .blocks = row.blocks,
                      .bytes = row.bytes});
      latencies.emplace_back();
    }
    Row& sum = sums[place->second];
    sum.totals += row.totals;
    std::ranges::copy(row.latencies.counts(), std::back_inserter(latencies[place->second]));
    // A sum has a site's figures only if all its rows are of that site.
    if (sum.blocks != row.blocks || sum.bytes != row.bytes) sum.blocks = sum.bytes = 0;
  }
  for (size_t i = 0; i < sums.size(); ++i) sums[i].latencies.assign(latencies[i]);
  return sums;
}

}  // namespace memprof::query
