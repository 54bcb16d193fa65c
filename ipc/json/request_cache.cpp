#include "request_cache.hpp"

#include <string>

namespace berth::json {
namespace {

// Together they bound its memory.
constexpr std::size_t most_kept = 256;
constexpr std::size_t longest_kept_text = 4096;

std::size_t text_bytes(const Request& request) {
  std::size_t bytes = request.expression.size() + request.selector.size() + request.score.size();
  for (const Toleration& each : request.tolerations) bytes += each.key.size() + each.value.size();
  for (const Preference& preference : request.prefer) bytes += preference.expression.size();
  for (const Spread& spread : request.spread) bytes += spread.tag.size();
  for (const auto& [key, value] : request.labels) bytes += key.size() + value.size();
  return bytes;
}

}  // namespace

std::size_t RequestCache::Hash::operator()(const Request& request) const {
  const std::hash<std::string> hash;
  std::size_t sum = hash(request.app) + (3 * hash(request.expression)) +
                    (5 * hash(request.selector)) + (7 * hash(request.score)) +
                    static_cast<std::size_t>(request.precedence);
  for (const auto& tag : request.tags) sum += hash(tag);
  for (const auto& [key, value] : request.labels) sum += hash(value);
  for (const auto& [name, amount] : request.resources) {
    sum += static_cast<std::size_t>(amount.thousandths());
  }
  return sum;
}

PreparedRequest RequestCache::prepare(Scheduler& scheduler, const Request& request) {
  if (text_bytes(request) > longest_kept_text) return scheduler.prepare(request);
  if (const auto found = kept_.find(request); found != kept_.end()) return found->second;
  if (kept_.size() == most_kept) kept_.clear();
  return kept_.emplace(request, scheduler.prepare(request)).first->second;
}

}  // namespace berth::json
