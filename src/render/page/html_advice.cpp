#include "render/page/html_advice.h"

#include "base/text.h"
#include "render/page/html_page.h"
#include "render/wording/advice.h"

namespace memprof::render {

Node page_advising(const analysis::Consultation& consultation, const SourceLookup& source) {
  const analysis::Advising& advising = consultation.advising;
  const auto advice_node = [&](const analysis::Advice& advice) {
    const AdviceText text = advice_text(advice, source);
    return Node{{{"kind", advice_name(advice.kind)},
                 {"object", page_label(advice.variable)},
                 {"subject", page_name(text.subject)},
                 {"gain", gain_phrase(advice, consultation.report.tables[*advising.table])},
                 {"evidence", printable(text.evidence)},
                 {"change", printable(text.change)},
                 {"code", page_texts(text.code)},
                 {"canTry", advice.can_try()}}};
  };
  return {
      {{"items", list_of(advising.items, advice_node)},
       {"whyNone", advising.items.empty() ? why_no_advice(advising, consultation.report) : ""}}};
}

}  // namespace memprof::render
