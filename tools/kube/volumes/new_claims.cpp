#include "new_claims.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>

#include "text.hpp"

namespace berth::kube {
namespace {

bool has_storage(const ObjectStore& objects) {
  const auto is_saved = [](const auto& entry) { return !entry.second.is_new; };
  return !objects.all<StorageClass>().empty() || !objects.all<Volume>().empty() ||
         std::ranges::any_of(objects.all<Claim>(), is_saved);
}

std::optional<std::string> default_class(const ObjectStore& objects) {
  const auto& all = objects.all<StorageClass>();
  const auto newest =
      std::ranges::max_element(all, {}, [](const auto& each) { return each.second.default_since; });
  if (newest == all.end() || !newest->second.default_since) return std::nullopt;
  return newest->first;
}

}  // namespace

void provide_claims(ObjectStore& objects, Pod& pod, bool is_recreated) {
  if (!pod.volumes.claims.empty() && !has_storage(objects)) {
    pod.rules.unchecked = "its volume claims, since the cluster was saved without pvc, pv and sc";
    pod.volumes.claims.clear();
  }
  auto& claims = objects.all<Claim>();
  for (const ClaimUse& use : pod.volumes.claims) {
    const std::string key = claim_key(pod.id, use);
    const bool is_made = use.source == ClaimUse::Source::ephemeral
                             ? is_recreated || pod.volumes.owner_uid.empty()
                             : use.source != ClaimUse::Source::named && !claims.contains(key);
    if (is_made) {
      Claim& made = claims[key] = {{.key = key, .is_new = true}, use.claim_template};
      made.owner_uid = pod.volumes.owner_uid;
    }
    const auto found = claims.find(key);
    if (found == claims.end() || !found->second.is_new || !found->second.volume.empty()) continue;
    std::optional<std::string>& name = found->second.wants.storage_class;
    if (!name) name = default_class(objects);
    const auto* its_class = objects.find<StorageClass>(name.value_or(""));
    if (its_class == nullptr || !its_class->waits_for_pod) {
      pod.rules.unchecked = fmt::format(
          "where the claim {} will get its volume, since it does not wait for a pod", quote(key));
    }
  }
}

}  // namespace berth::kube
