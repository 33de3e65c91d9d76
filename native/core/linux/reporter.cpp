#include "core/reporter.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>
#include <stdexcept>
#include <thread>
#include <utility>

#include "core/linux/file.h"
#include "core/report.h"
#include "core/text.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __cxa_atexit(void (*function)(void*), void* argument, void* library) noexcept;

namespace hostfence {
namespace {

constinit std::mutex liveMutex;
constinit std::set<Reporter*>* live = nullptr;  // Never destroyed.
constinit std::atomic<pid_t> liveOwner{0};
// The process that has had a finding, and carried on.
constinit std::atomic<pid_t> mustFail{0};

// A system call costs more than checking a submit.
pid_t rememberedPid() {
  static constinit std::atomic<pid_t> pid{0};
  [[maybe_unused]] static const int once = [] {
    pid = getpid();
    return pthread_atfork(nullptr, nullptr, [] { pid = getpid(); });
  }();
  return pid;
}

// Returns why it failed, or nothing.
std::string writeFile(const std::string& path, const std::string& content) {
  const File file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file && file.writeAll(content)) return {};
  return "cannot write " + path + ": " + std::strerror(errno);
}

// The signal handler and the exit handler must outlive a dlclose of the library that has them.
void stayLoaded() {
  Dl_info self{};
  if (dladdr(&mustFail, &self) != 0)
    dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

// `hostfence run --html` keeps a trace in its own folder, which is gone before anyone could look.
Finding asShown(Finding finding, const Options& options) {
  if (options.reportDir.empty() || !finding.trace.starts_with(options.reportDir)) return finding;
  finding.trace.clear();
  finding.earlier.line = finding.later.line = 0;
  return finding;
}

Reporter* startProcess() {
  try {
    const Options options = parseOptions(Environment::ofProcess());
    if (!options.notice.empty() && !options.sanitize) tell(printable(options.notice));
    return new Reporter(options);
  } catch (const std::invalid_argument& error) {
    tell(printable(error.what()));
    _exit(kExitUsage);
  }
}

[[gnu::destructor]] void finishAtExit() {
  // In a forked child that has done nothing since, the lock may be held for good.
  if (liveOwner != getpid()) return;
  {
    const std::lock_guard lock(liveMutex);
    for (Reporter* reporter : *live) reporter->finish("exit");
  }
  if (mustFail != getpid()) return;
  // Registered this late and for no library, it runs after every other destructor.
  __cxa_atexit(
      [](void*) {
        std::fflush(nullptr);
        _exit(kExitFinding);
      },
      nullptr, nullptr);
}

}  // namespace

Reporter& Reporter::ofProcess() {
  static Reporter* const reporter = startProcess();
  return *reporter;
}

Reporter::Reporter(Options options, Sanitizer::Listener taker)
    : options_(std::move(options)), isTaken_(taker != nullptr) {
  startReport();
  if (options_.sanitize.value_or(false)) {
    if (!taker) taker = [this](const Finding& finding, size_t /*position*/) { onFinding(finding); };
    sanitizer_ = std::make_shared<Sanitizer>(options_, Sanitizer::RawAccesses::AtFault, taker);
    // A bad path should fail now, and an old report must not pass for this run's.
    const std::string problem =
        options_.report.empty() ? "" : writeFile(options_.report, toJson(report()).str() + "\n");
    if (!problem.empty()) throw std::invalid_argument(problem);
    stayLoaded();
  }
  const std::lock_guard lock(liveMutex);
  if (!live) live = new std::set<Reporter*>;
  live->insert(this);
}

Reporter::~Reporter() {
  const std::lock_guard lock(liveMutex);
  live->erase(this);
}

void Reporter::startReport() {
  liveOwner = owner_ = getpid();
  // A process id alone can recur within one run, and a process may have several reporters.
  static constinit std::atomic<int> serial{0};
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  reportName_ = std::to_string(now) + "-" + std::to_string(owner_) + "-" + std::to_string(++serial);
  submits_ = waits_ = 0;
}

void Reporter::noticeFork() {
  if (owner_ == getpid()) return;
  const std::lock_guard lock(saveMutex_);
  if (owner_ != getpid()) startReport();
}

CallRef Reporter::call(const char* name) const { return sanitizer_ ? captureCall(name) : nullptr; }

void Reporter::countSubmit(bool isNews) {
  if (owner_ != rememberedPid()) noticeFork();
  // Saving at every doubling keeps a killed program's counts near the truth, at little cost.
  if (std::has_single_bit(++submits_) || isNews) save();
}

void Reporter::countRingBytes(int64_t change) {
  const int64_t now = ringBytes_ += change;
  int64_t peak = peakRingBytes_;
  while (peak < now && !peakRingBytes_.compare_exchange_weak(peak, now)) {
  }
}

void Reporter::extendWith(Extension extension) {
  const std::lock_guard lock(saveMutex_);
  extension_ = std::move(extension);
}

void Reporter::finish(const char* when) {
  if (owner_ != getpid() || finished_.exchange(true)) return;
  if (sanitizer_) sanitizer_->enter(call(when));
  const Report last = report();
  save(last);
  // `hostfence run` says all this once, for every process.
  if (!sanitizer_ || isTaken_ || !options_.reportDir.empty()) return;
  for (const std::string& line : closingLines(last)) tell(line);
  if (last.stats.submits == 0 && last.findings.empty()) {
    tell("nothing was checked: no work was submitted to a stream");
  }
}

void Reporter::onFinding(const Finding& finding) {
  if (!std::has_single_bit(finding.count)) return;
  noticeFork();
  const Report current = report();
  // This may be a signal handler on a small stack.
  std::thread([&] {
    if (finding.count == 1) tell(toText(asShown(finding, options_), styleOfStandardError()));
    save(current);
  }).join();
  // Under `hostfence run` the verdict is that command's, and a harness sees the program's own code.
  if (options_.reportDir.empty()) mustFail = getpid();
  if (options_.keepGoing) return;
  if (options_.abortOnError) std::abort();
  _exit(kExitFinding);
}

Report Reporter::report() const {
  Report result = sanitizer_ ? sanitizer_->report() : Report{};
  result.stats.submits = submits_;
  result.stats.waits = waits_;
  result.stats.ringBytes = static_cast<uint64_t>(peakRingBytes_.load());
  return result;
}

void Reporter::save(const Report& report) {
  const bool isForRun = !options_.reportDir.empty() && !isTaken_;
  if (options_.report.empty() && !isForRun) return;
  noticeFork();
  const std::lock_guard lock(saveMutex_);
  // Another thread's newer report may have overtaken this one.
  if (report.findings.size() < savedFindings_) return;
  savedFindings_ = report.findings.size();

  const auto write = [](const std::string& path, const json::Object& content) {
    const std::string problem = writeFile(path, content.str() + "\n");
    if (!problem.empty()) tell(printable(problem));
    return problem.empty();
  };
  json::Object content = toJson(report);
  if (extension_) extension_(content);
  if (!options_.report.empty()) write(options_.report, content);
  // The run may be over, and its folder gone, while a server that it started lives on.
  if (!isForRun || access(options_.reportDir.c_str(), F_OK) != 0) return;
  content.text("program", program_invocation_short_name);
  content.number("pid", static_cast<uint64_t>(getpid()));
  if (!report.trace.empty()) content.text("trace", report.trace);
  // Renamed into place, so that a kill cannot leave half a report.
  const std::string path = options_.reportDir + "/" + reportName_;
  if (write(path, content)) std::rename(path.c_str(), (path + ".json").c_str());
}

}  // namespace hostfence
