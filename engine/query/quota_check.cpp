#include "quota_check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "merge.hpp"
#include "table/classes.hpp"

namespace berth::engine {
namespace {

std::int64_t clamped(table::Wide thousandths) {
  return static_cast<std::int64_t>(std::clamp<table::Wide>(thousandths, 0, INT64_MAX));
}

std::string wide_text(table::Wide thousandths) {
  return Quantity::from_thousandths(clamped(thousandths)).to_string();
}

std::string subject_of(const Quota& quota) {
  if (!quota.app.empty()) return "application " + quota.app;
  return quota.queue.empty() ? "applications tagged " + quota.app_tag : "queue " + quota.queue;
}

}  // namespace

void QuotaCheck::charge(const Request& request, std::size_t count) {
  for (const auto quota : table::quotas_over(view_, owner_of(request))) {
    if (std::ranges::count(charges_, quota, &Charge::quota) == 0) {
      for (auto& line : table::quota_lines(view_, quota)) {
        charges_.push_back({.quota = quota, .line = std::move(line)});
      }
    }
    for (Charge& each : charges_) {
      if (each.quota != quota) continue;
      const auto need = request.resources.find(each.line.resource);
      if (need == request.resources.end()) continue;
      each.wanted += table::Wide{need->second.thousandths()} * count;
    }
  }
}

bool QuotaCheck::passes() const {
  return std::ranges::all_of(charges_, &Charge::fits);
}

bool QuotaCheck::is_relieved_by(store::Ref<table::ClassRecord> of) const {
  if (passes()) return false;
  const auto app = view_.get(of[&table::ClassRecord::app]);
  const auto quotas = table::quotas_over(view_, key_of(view_, app));
  bool relieves = false;
  table::for_each_resource(view_, of, [&](table::ResourceLink link) {
    relieves = relieves || std::ranges::any_of(charges_, [&](const Charge& each) {
                 return !each.fits() && std::ranges::count(quotas, each.quota) > 0 &&
                        key_of(view_, link.resource) == each.line.resource;
               });
  });
  return relieves;
}

Reason QuotaCheck::reason_for(const Charge& charge) const {
  const Quota quota = table::read_quota(view_, charge.quota);
  const auto& [resource, most, used] = charge.line;
  return {.level = ConstraintLevel::global,
          .constraint = fmt::format("quota {}: {}<={}", quota.name, resource, wide_text(most)),
          .source = subject_of(quota),
          .rejected = charge.fits() ? 0 : table::node_index().size(view_),
          .on_node = Observation{.holds = charge.fits(),
                                 .observed = clamped(used),
                                 .max = most,
                                 .detail = fmt::format("{} of {} is used, of {}; needs {} more",
                                                       wide_text(used), resource, wide_text(most),
                                                       wide_text(charge.wanted))},
          .kind = ReasonKind::quota,
          .subject = resource};
}

std::vector<Reason> QuotaCheck::objections() const {
  std::vector<Reason> reasons;
  for (const Charge& each : charges_) {
    if (!each.fits()) reasons.push_back(reason_for(each));
  }
  return reasons;
}

void QuotaCheck::add_to(Explanation& explanation) const {
  for (const Charge& each : charges_) {
    if (each.wanted != 0) explanation.reasons.push_back(reason_for(each));
  }
  if (!passes()) explanation.count = 0;
}

}  // namespace berth::engine
