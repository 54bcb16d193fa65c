#include "selector_cache.hpp"

#include <berth/error.hpp>

#include <string_view>
#include <variant>

namespace berth::kube {
namespace {

// Selectors and devices come and go, so what is kept starts afresh at these sizes.
constexpr std::size_t most_selectors = 256;
constexpr std::size_t most_verdicts = 200'000;

std::string cel_unknown(const Error& error) {
  const std::string_view message = error.what();
  return "the CEL (" + std::string(message.substr(0, message.find('\n'))) + ')';
}

}  // namespace

DeviceSelector::DeviceSelector(const std::string& expression) {
  try {
    program_ = cel::compile(expression);
  } catch (const Error& error) {
    unknown_ = cel_unknown(error);
  }
}

Verdict DeviceSelector::verdict_on(const Device& device) {
  using enum Verdict::Answer;
  if (verdicts_.size() >= most_verdicts) verdicts_.clear();
  const auto [entry, is_new] = verdicts_.try_emplace(device.fingerprint);
  if (!is_new) return entry->second;
  try {
    const cel::Value value = program_(device);
    if (const auto* fault = std::get_if<cel::Fault>(&value))
      return entry->second = {error, fault->message};
    return entry->second = {std::get<bool>(value) ? yes : no};
  } catch (const Error& past_berth) {
    return entry->second = {unknown, cel_unknown(past_berth)};
  }
}

std::shared_ptr<DeviceSelector> SelectorCache::find(const std::string& expression) {
  if (const auto known = selectors_.find(expression); known != selectors_.end())
    return known->second;
  if (selectors_.size() >= most_selectors) selectors_.clear();
  return selectors_[expression] = std::make_shared<DeviceSelector>(expression);
}

}  // namespace berth::kube
