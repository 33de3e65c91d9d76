#include "core/check/access_batch.h"

#include <map>
#include <utility>

namespace hostfence {

AccessBatch::AccessBatch(std::vector<Access> accesses) : accesses_(std::move(accesses)) {
  std::map<std::pair<BufferId, Mode>, size_t> positions;
  for (size_t member = 0; member < accesses_.size(); ++member) {
    const Access& access = accesses_[member];
    if (access.footprint.empty()) continue;
    const Outline outline = Outline::of(access.footprint);
    const auto [entry, isNew] = positions.try_emplace({access.buffer, access.mode}, groups_.size());
    if (isNew) groups_.push_back({access.buffer, access.mode, outline, {}});
    Group& group = groups_[entry->second];
    group.outline.enclose(outline);
    group.members.push_back(member);
  }
}

}  // namespace hostfence
