#include "platform/threads.h"

#include <dirent.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <string>

#include "platform/file.h"

namespace hostfence {
namespace {

constexpr const char* kTaskFolder = "/proc/self/task/";

// `line` has the number of the system call that the thread is in, and then its arguments.
ThreadState stateIn(const std::string& line) {
  if (line.empty()) return ThreadState::Blocked;
  // The kernel writes -1 for a thread that waits outside a call, as for a page.
  if (line.starts_with("running") || line.starts_with("-1")) return ThreadState::Running;
  char* rest = nullptr;
  const long call = std::strtol(line.c_str(), &rest, 10);
  std::array<uint64_t, 4> arguments{};
  for (uint64_t& argument : arguments) argument = std::strtoull(rest, &rest, 16);
  switch (call) {
    case SYS_futex: return arguments[3] == 0 ? ThreadState::Blocked : ThreadState::Expecting;
    case SYS_nanosleep:
    case SYS_clock_nanosleep: return ThreadState::Sleeping;
    // With no descriptor to watch, `select` is how older programs sleep.
    case SYS_pselect6: return arguments[0] == 0 ? ThreadState::Sleeping : ThreadState::Expecting;
    case SYS_rt_sigtimedwait:
    case SYS_rt_sigsuspend: return ThreadState::Blocked;
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise: return ThreadState::Running;
    default: return ThreadState::Expecting;
  }
}

// The kernel derives the number of a thread's processor clock from the thread's id.
clockid_t processorClockOf(ThreadId thread) {
  constexpr unsigned kExactAndPerThread = 6;
  return static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | kExactAndPerThread);
}

}  // namespace

ThreadId thisThread() noexcept { return static_cast<ThreadId>(syscall(SYS_gettid)); }

uint64_t threadCount() noexcept {
  struct stat folder{};
  // A folder has two links of its own, and one from each folder in it.
  return stat(kTaskFolder, &folder) == 0 ? std::max<uint64_t>(folder.st_nlink, 2) - 2 : 0;
}

std::vector<ThreadId> threadsOfProcess() {
  std::vector<ThreadId> threads;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(kTaskFolder), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    if (const ThreadId thread = std::strtoull(entry->d_name, nullptr, 10))
      threads.push_back(thread);
  }
  return threads;
}

ThreadSight lookAt(ThreadId thread) {
  const File file(kTaskFolder + std::to_string(thread) + "/syscall", File::Use::Read);
  const ThreadState state = stateIn(file ? file.readUpTo(256) : "");
  timespec time{};
  if (clock_gettime(processorClockOf(thread), &time) != 0) return {ThreadState::Gone, {}};
  return {state, std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec)};
}

}  // namespace hostfence
