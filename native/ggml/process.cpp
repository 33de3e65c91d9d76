#include "ggml/process.h"

#include <pthread.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <thread>
#include <utility>

#include "core/report.h"

namespace hostfence::ggml {
namespace {

constexpr int kExitUsage = 2;
constexpr int kExitFinding = 66;
constexpr int kExitNotAttached = 69;

constinit std::atomic<Process*> started{nullptr};

// Not stdio: the thread that raced may hold its lock.
void tell(const std::string& message) {
  dprintf(STDERR_FILENO, "hostfence: %s\n", message.c_str());
}

Options optionsOrExit() {
  try {
    return parseOptions(Environment::ofProcess());
  } catch (const std::invalid_argument& error) {
    tell(printable(error.what()));
    _exit(kExitUsage);
  }
}

bool writeFile(const std::string& path, const std::string& content) {
  std::FILE* file = std::fopen(path.c_str(), "we");
  const bool written = file && std::fputs(content.c_str(), file) >= 0;
  if (file && std::fclose(file) == 0 && written) return true;
  tell("cannot write " + printable(path) + ": " + std::strerror(errno));
  return false;
}

}  // namespace

Process& Process::get() {
  static Process* const process = started = new Process(optionsOrExit());
  return *process;
}

Process* Process::ifStarted() { return started; }

Process::Process(Options options) : options_(std::move(options)) {
  startReport();
  pthread_atfork(nullptr, nullptr, [] {
    Process* process = ifStarted();
    if (!process) return;
    process->startReport();
    process->reports_ = false;
  });
  if (!options_.notice.empty() && !options_.sanitize) tell(printable(options_.notice));
  if (options_.sanitize.value_or(false)) {
    sanitizer_ = std::make_shared<Sanitizer>(
        options_, Sanitizer::RawAccesses::AtFault,
        [this](const Finding& finding, size_t /*position*/) { onFinding(finding); });
  }
}

void Process::startReport() {
  // A process id alone can recur within one run.
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  reportName_ = std::to_string(now) + "-" + std::to_string(getpid());
  submits_ = waits_ = 0;
}

CallRef Process::call(const char* name) const {
  return sanitizer_ ? std::make_shared<Call>(Call{name, Stack::capture()}) : nullptr;
}

void Process::countSubmit(bool isNews) {
  reports_ = true;
  // Saving at every doubling keeps a killed program's counts near the truth, at little cost.
  if (std::has_single_bit(++submits_) || isNews) save();
}

void Process::countRingBytes(int64_t change) {
  const int64_t now = ringBytes_ += change;
  int64_t peak = peakRingBytes_;
  while (peak < now && !peakRingBytes_.compare_exchange_weak(peak, now)) {
  }
}

BackendSummary& Process::summaryOf(const std::string& device, bool acceptsHostBuffers) {
  const std::lock_guard lock(saveMutex_);
  for (BackendSummary& summary : summaries_) {
    if (summary.name() == device) return summary;
  }
  if (options_.protect) {
    const std::string name = printable(device);
    const std::string policy =
        inputs() == Inputs::Ring ? "ring" : std::string(nameOf(inputs())) + " policy";
    tell("the " + policy + " is engaged on " + name +
         (acceptsHostBuffers ? "" : ", which does not compute on host buffers"));
  }
  return summaries_.emplace_back(device, acceptsHostBuffers);
}

void Process::noteNotAttached(const std::string& reason) {
  {
    const std::lock_guard lock(saveMutex_);
    if (!whyNotAttached_.empty()) return;
    whyNotAttached_ = reason;
  }
  save();
  const std::string problem =
      "cannot attach to " + printable(program_invocation_short_name) + ": " + printable(reason);
  if (options_.protect) {
    tell(problem + ". It would run unprotected, so it is stopped");
    _exit(kExitNotAttached);
  }
  if (options_.reportDir.empty()) tell(problem);
}

void Process::finish() {
  if (!reports_) return;
  if (sanitizer_) sanitizer_->enter(call("exit"));
  save(report());
}

void Process::onFinding(const Finding& finding) {
  if (!std::has_single_bit(finding.count)) return;
  const Report current = report();
  // This may be a signal handler on a small stack, and demangling needs a large one.
  std::thread([&] {
    if (finding.count == 1) tell(toText(finding));
    save(current);
  }).join();
  if (options_.keepGoing) return;
  if (options_.abortOnError) std::abort();
  _exit(kExitFinding);
}

Report Process::report() const {
  Report result = sanitizer_ ? sanitizer_->report() : Report{};
  result.stats.submits = submits_;
  result.stats.waits = waits_;
  result.stats.ringBytes = static_cast<uint64_t>(peakRingBytes_.load());
  return result;
}

void Process::save(const Report& report) {
  if (options_.report.empty() && options_.reportDir.empty()) return;
  const std::lock_guard lock(saveMutex_);
  // Another thread's newer report may have overtaken this one.
  if (report.findings.size() < savedFindings_) return;
  savedFindings_ = report.findings.size();

  std::vector<std::string> backends;
  for (const BackendSummary& summary : summaries_) backends.push_back(summary.toJson().str());
  json::Object content = toJson(report).nested("backends", json::array(backends));
  if (!options_.report.empty()) writeFile(options_.report, content.str() + "\n");
  if (options_.reportDir.empty()) return;
  content.text("program", program_invocation_short_name);
  content.number("pid", static_cast<uint64_t>(getpid()));
  if (!whyNotAttached_.empty()) content.text("notAttached", whyNotAttached_);
  // Renamed into place, so that a kill cannot leave half a report.
  const std::string path = options_.reportDir + "/" + reportName_;
  // The run may be over, and its folder gone, while a server that it started lives on.
  if (access(options_.reportDir.c_str(), F_OK) != 0) return;
  if (writeFile(path, content.str())) std::rename(path.c_str(), (path + ".json").c_str());
}

}  // namespace hostfence::ggml
