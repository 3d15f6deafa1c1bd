#include "gate/trial.h"

#include <algorithm>
#include <map>

namespace memprof::gate {

Trial unjudged(const Limit& limit, const Bound& bound, Detail why) {
  return {{.outcome = Outcome::kUnjudged,
           .rule = bound.rule,
           .place = bound.place,
           .subject = {.conditions = limit.conditions()},
           .detail = std::move(why)}};
}

std::optional<Unmeasured> why_unknown(const analysis::SurveyTable& table, const query::Keys& keys,
                                      const query::Key* ignored) {
  const std::vector<analysis::SurveyRow>& rows = table.under(keys)->rows;
  for (size_t k = 0; k < keys.size(); ++k) {
    if (keys[k] == ignored) continue;
    const auto blank = [k](const auto& row) { return row.identities[k].is_blank(); };
    const auto unmeasured = [k](const auto& row) {
      return row.identities[k].is(query::Word::kNotApplicable);
    };
    if (std::ranges::all_of(rows, blank) && std::ranges::any_of(rows, unmeasured)) {
      return Unmeasured{Unmeasured::What::kLimitKey, table.event, keys[k]->needs, keys[k]};
    }
  }
  return std::nullopt;
}

bool is_witness(const Evidence& evidence, const analysis::SurveyTable& table,
                const query::Keys& keys, const Bound* ceiling) {
  const auto has = [](const analysis::Survey* side, bool time) {
    return std::ranges::any_of(side->tables, [&](const analysis::SurveyTable& one) {
      return (one.unit == "ns") == time && (one.samples != 0 || !time);
    });
  };
  for (const bool time : {true, false}) {
    if (!has(evidence.after, time)) return true;
    if (ceiling == nullptr && evidence.before != nullptr && !has(evidence.before, time))
      return true;
  }
  return needs_hardware(keys, ceiling != nullptr ? *ceiling : Bound()) == (table.unit != "ns");
}

void blame(const Evidence& evidence, const analysis::TablePair& tables, const query::Keys& keys,
           const RowTest& within, Finding& finding, bool by_waiting) {
  const std::array<query::Identity*, 3> answers = {&finding.object, &finding.field, &finding.line};
  for (size_t b = 0; b < answers.size(); ++b) {
    const query::Keys finer = with_key(keys, *blame_keys()[b]);
    if (tables.after->under(finer) == nullptr) continue;
    const size_t at = std::ranges::find(finer, blame_keys()[b]) - finer.begin();
    std::map<query::Identity, double, query::ShownOrder> costs;
    if (tables.before != nullptr && tables.before->under(finer) != nullptr) {
      for (const auto& row : pair_rows(*evidence.before, *evidence.after, tables, finer)) {
        if (row.after.identities.empty() || !within(row.after.identities)) continue;
        costs[row.after.identities[at]] +=
            row.after.cost.mean() / finding.correction - row.before.cost.mean();
      }
    } else {
      for (const analysis::SurveyRow& row : tables.after->under(finer)->rows) {
        if (!within(row.identities)) continue;
        costs[row.identities[at]] += (by_waiting ? row.parts.waiting : row.cost).mean();
      }
    }
    const auto worst =
        std::ranges::max_element(costs, {}, [](const auto& one) { return one.second; });
    if (worst != costs.end() && worst->second > 0 && !worst->first.is_blank())
      *answers[b] = worst->first;
  }
}

std::optional<double> reference_ratio(const Evidence& evidence) {
  if (evidence.before == nullptr || evidence.before->reference_ns.empty() ||
      evidence.after->reference_ns.empty()) {
    return std::nullopt;
  }
  return analysis::Series{evidence.after->reference_ns}.mean() /
         analysis::Series{evidence.before->reference_ns}.mean();
}

}  // namespace memprof::gate
