#include "core/guard/compare_guard.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

namespace hostfence {
namespace {

// This size bounds the cost of cutting a piece, and how far off a hashed piece's finding can be.
constexpr uint64_t kLargestPiece = uint64_t{64} << 10;
// Visiting a piece costs as much as comparing this many bytes.
constexpr uint64_t kCostOfAPiece = 1024;
constexpr uint64_t kAllowanceACall = uint64_t{256} << 10;
constexpr uint64_t kSweepsACopyPaysFor = 8;

size_t hashOf(std::span<const std::byte> bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

bool CompareBudget::startCall(const CallRef& call, bool mustSweep) {
  call_ = call;
  allowance_ += kAllowanceACall;
  const bool canPay = sweepCost_ <= allowance_;
  if (canPay) allowance_ -= sweepCost_;
  skippedSweep_ = !canPay && !mustSweep;
  return !skippedSweep_;
}

CompareGuard::~CompareGuard() {
  while (!pieces_.empty()) extract(pieces_.begin());
}

void CompareGuard::insert(uint64_t end, Piece piece) {
  const auto [position, isNew] = pieces_.emplace(end, std::move(piece));
  if (!isNew) return;
  budget_.copyRoom_ -= position->second.copy.size();
  budget_.sweepCost_ += end - position->second.begin + kCostOfAPiece;
}

CompareGuard::Pieces::node_type CompareGuard::extract(Pieces::iterator position) {
  budget_.copyRoom_ += position->second.copy.size();
  budget_.sweepCost_ -= position->first - position->second.begin + kCostOfAPiece;
  return pieces_.extract(position);
}

void CompareGuard::watch(const RangeSet& bytes) {
  if (bytes.empty()) return;
  const std::span<const std::byte> memory = source_();
  for (const Range range : bytes) {
    const uint64_t end = std::min<uint64_t>(range.end, memory.size());
    for (uint64_t begin = range.begin; begin < end; begin += kLargestPiece) {
      const auto now = memory.subspan(begin, std::min(kLargestPiece, end - begin));
      Piece piece{begin, {}, 0, budget_.call(), blindRereads_};
      if (now.size() <= budget_.copyRoom_) {
        piece.copy.assign(now.begin(), now.end());
        budget_.allowance_ += kSweepsACopyPaysFor * (now.size() + kCostOfAPiece);
      } else {
        piece.hash = hashOf(now);
      }
      insert(begin + now.size(), std::move(piece));
    }
  }
}

void CompareGuard::unwatch(const RangeSet& bytes) {
  for (auto range = bytes.begin(); range != bytes.end();) {
    const auto next = pieces_.upper_bound(range->begin);
    if (next == pieces_.end()) return;
    if (next->second.begin >= range->end) {
      ++range;
      continue;
    }
    const Pieces::node_type node = extract(next);
    const Piece& old = node.mapped();
    const Range whole{old.begin, node.key()};
    RangeSet kept;
    uint64_t from = whole.begin;
    for (auto cut = range; cut != bytes.end() && cut->begin < whole.end; from = cut++->end)
      kept.append({from, cut->begin});
    kept.append({from, whole.end});

    for (const Range part : kept) {
      Piece piece{part.begin, {}, 0, old.seenAt, old.blindRereads};
      if (!old.copy.empty()) {
        const auto copy = std::span(old.copy).subspan(part.begin - whole.begin, part.size());
        piece.copy.assign(copy.begin(), copy.end());
      } else if (const auto memory = source_(); part.end <= memory.size()) {
        // The piece was compared during this call, so only another thread's store at this very
        // moment could go unseen.
        piece.hash = hashOf(memory.subspan(part.begin, part.size()));
      }
      insert(part.end, std::move(piece));
    }
  }
}

void CompareGuard::compare(const RangeSet& window, const OnChange& onChange) {
  if (pieces_.empty() || window.empty()) return;
  const std::span<const std::byte> memory = source_();
  uint64_t done = 0;
  for (const Range range : window) {
    for (auto next = pieces_.upper_bound(std::max(done, range.begin));
         next != pieces_.end() && next->second.begin < range.end; ++next) {
      auto& [end, piece] = *next;
      if (end > memory.size()) return;
      compare(end, piece, memory.subspan(piece.begin, end - piece.begin), onChange);
      piece.seenAt = budget_.call();
      piece.blindRereads = blindRereads_;
      done = end;
    }
  }
}

void CompareGuard::compare(uint64_t end, Piece& piece, std::span<const std::byte> now,
                           const OnChange& onChange) {
  if (piece.copy.empty()) {
    const size_t hash = hashOf(now);
    if (std::exchange(piece.hash, hash) != hash) onChange({{piece.begin, end}, piece.seenAt, true});
    return;
  }
  if (std::memcmp(now.data(), piece.copy.data(), now.size()) == 0) return;
  for (size_t i = 0; i < now.size(); ++i) {
    const size_t first = i;
    for (; i < now.size() && piece.copy[i] != now[i]; ++i) piece.copy[i] = now[i];
    if (i == first) continue;
    onChange({{piece.begin + first, piece.begin + i},
              piece.seenAt,
              piece.blindRereads != blindRereads_});
  }
}

}  // namespace hostfence
