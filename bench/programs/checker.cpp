// checker bare|stacks|c-api WORKLOAD PERIODS: hostfence's side of the comparisons.

#include "core/check/checker.h"

#include <array>
#include <string_view>

#include "hostfence.h"
#include "workload.h"

namespace {

using Op = bench::Event::Op;
constexpr const char* kLabel = "blk.12.ffn_gate.weight";

void playAlone(const bench::Workload& workload, bool withStacks) {
  using namespace hostfence;
  Checker checker;
  const std::array streams{kHost, checker.addStream("uploads"), checker.addStream("compute")};
  std::vector<BufferId> buffers;
  buffers.reserve(workload.bufferSizes.size());
  for (const size_t size : workload.bufferSizes) buffers.push_back(checker.addBuffer("", size));
  std::vector<std::vector<Access>> accesses;
  for (const bench::Event& event : workload.period) {
    accesses.emplace_back();
    for (const auto [isWrite, buffer, offset, size] : event.ranges) {
      const Mode mode = isWrite ? Mode::Write : Mode::Read;
      accesses.back().push_back({buffers[buffer], mode, {offset, size}, kLabel, "MUL_MAT"});
    }
  }

  std::vector<Clock> events(workload.events);
  CallRef call = std::make_shared<Call>();
  bool foundRace = false;
  workload.measure(foundRace, [&](const bench::Event& event, size_t position) {
    const StreamId on = streams[event.on];
    if (event.op == Op::Record) {
      checker.record(on, events[event.event]);
    } else if (event.op == Op::Wait) {
      checker.wait(on, events[event.event]);
    } else {
      if (withStacks) call = captureCall("launch");
      if (!checker.check(on, accesses[position], call).empty()) foundRace = true;
      checker.commit(on, accesses[position], call);
    }
  });
}

void playThroughCApi(const bench::Workload& workload) {
  bool foundRace = false;
  const auto onFinding = [](void* found, const hostfence_finding*) {
    *static_cast<bool*>(found) = true;
  };
  hostfence_context* context = nullptr;
  hostfence_create("sanitize=1", onFinding, &foundRace, &context);
  const std::array<const void*, bench::kStreams> streams{HOSTFENCE_HOST, &workload, &foundRace};
  for (const void* stream : {streams[1], streams[2]}) hostfence_declare_stream(context, stream, "");
  std::vector<std::vector<char>> buffers;
  for (const size_t size : workload.bufferSizes) {
    const char* base = buffers.emplace_back(size).data();
    hostfence_declare_buffer(context, base, size, HOSTFENCE_MEMORY_DEVICE, "");
  }
  std::vector<std::vector<hostfence_range>> ranges;
  for (const bench::Event& event : workload.period) {
    ranges.emplace_back();
    for (const auto [isWrite, buffer, offset, size] : event.ranges) {
      const unsigned flags = isWrite ? HOSTFENCE_WRITE : HOSTFENCE_READ;
      ranges.back().push_back({buffers[buffer].data(), offset, size, flags, kLabel, 0, {}, {}});
    }
  }

  const std::vector<char> events(workload.events);
  workload.measure(foundRace, [&](const bench::Event& event, size_t position) {
    const void* on = streams[event.on];
    if (event.op == Op::Record) {
      hostfence_record(context, &events[event.event], on);
    } else if (event.op == Op::Wait) {
      hostfence_wait(context, on, &events[event.event]);
    } else {
      hostfence_access(context, on, ranges[position].data(), ranges[position].size(), "MUL_MAT");
    }
  });
  hostfence_destroy(context);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string_view way = argv[1];
  const bench::Workload workload(argv[2], argv[3]);
  if (way == "c-api") {
    playThroughCApi(workload);
  } else {
    playAlone(workload, way == "stacks");
  }
}
