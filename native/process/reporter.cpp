#include "process/reporter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <set>
#include <stdexcept>
#include <utility>

#include "base/text.h"
#include "core/report/grouping.h"
#include "core/report/report.h"
#include "core/turn.h"
#include "platform/large_stack.h"
#include "platform/process.h"

namespace hostfence {
namespace {

using verdict::Charge;

constinit std::atomic<Reporter*> started{nullptr};
constinit Mutex liveMutex;
constinit std::set<Reporter*>* live = nullptr;  // The set is never destroyed.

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
    return new Reporter(options, {});
  } catch (const std::invalid_argument& error) {
    tell(printable(error.what()));
    exitAtOnce(kExitUsage);
  } catch (...) {
    tell("there is no memory to start with, so nothing can be checked");
    exitAtOnce(kExitNothingChecked);
  }
}

// Describes the exception that is being handled.
const char* causeOfException() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& error) {
    return error.what();  // The caller's catch block keeps it alive.
  } catch (...) {
    return "an unknown error";
  }
}

// Stands for a call whose own name and stack could not be kept. Making it allocates nothing.
CallRef namelessCall() noexcept {
  alignas(Call) static constinit std::array<std::byte, sizeof(Call)> room{};
  static const Call* const call = new (room.data()) Call;  // The call is never destroyed.
  return {CallRef(), call};
}

// Runs a step whose failure must not keep the next from being tried.
template <typename Step>
bool succeeds(Step step) noexcept {
  try {
    step();
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace

Reporter& Reporter::ofProcess() {
  if (Reporter* reporter = started) return *reporter;
  const ForkHold hold;  // A child would wait for good for a static variable that is half made.
  static Reporter* const reporter = startProcess();
  return *(started = reporter);
}

Reporter* Reporter::ofProcessIfStarted() { return started; }

Reporter::Reporter(Options options, Settings settings)
    : options_(std::move(options)),
      settings_(std::move(settings)),
      hasLedger_(!options_.reportDir.empty() && verdict::joinRun(options_.reportDir)),
      isSilent_(settings_.isIncidental) {
  const bool isInNode = settings_.role == Role::Claimable;
  if (options_.sanitize.value_or(false)) {
    using RawAccesses = Sanitizer::RawAccesses;
    sanitizer_ = std::make_shared<Sanitizer>(
        options_, isInNode ? RawAccesses::AtNextCall : RawAccesses::AtFault, *this);
    // A bad path should fail now, and an old report must not pass for this run's.
    if (!options_.report.empty()) saveOwn(report());
  }
  if (!isInNode) {
    Mapping::copyAtForks();
    forkWatch_.emplace(ForkWatch::Steps{{}, {}, [this] { startAfreshInChild(); }});
  }
  if (sanitizer_ || !options_.report.empty() || !options_.reportDir.empty())
    verdict::decideAtExit(finishAll);
  const std::lock_guard lock(liveMutex);
  if (!live) live = new std::set<Reporter*>;
  live->insert(this);
}

Reporter::~Reporter() {
  forkWatch_.reset();
  if (settings_.role == Role::Claimable) finish(nullptr);
  const std::lock_guard lock(liveMutex);
  live->erase(this);
}

void Reporter::finishAll() {
  const std::lock_guard lock(liveMutex);
  if (!live) return;
  for (Reporter* reporter : *live) {
    // At exit, JavaScript's memory can no longer be read.
    const bool isInNode = reporter->settings_.role == Role::Claimable;
    if (isInNode || !reporter->isSilent_)
      reporter->finish(isInNode ? nullptr : reporter->call("exit"));
  }
}

void Reporter::startAfreshInChild() {
  if (sanitizer_) succeeds([&] { sanitizer_->forgetFindings(); });
  submits_ = waits_ = 0;
  lostFindings_ = 0;
  unsavedDropped_ = 0;
  standing_.clear();
  shownGroups_.clear();
  dropped_.clear();
  ownFile_.reset();
  runFile_.reset();
  isSuspicious_ = isFinished_ = false;
  isForkedChild_ = isSilent_ = true;
}

CallRef Reporter::call(const char* name) const noexcept {
  if (!sanitizer_) return nullptr;
  try {
    return captureCall(name);
  } catch (...) {
    return namelessCall();
  }
}

void Reporter::countSubmit() {
  // Saving at every doubling keeps a killed program's counts near the truth, at little cost.
  if (std::has_single_bit(++submits_)) save();
}

void Reporter::countRingBytes(int64_t change) {
  const int64_t now = ringBytes_ += change;
  int64_t peak = peakRingBytes_;
  while (peak < now && !peakRingBytes_.compare_exchange_weak(peak, now)) {
  }
}

void Reporter::extendWith(Extension extension) {
  const std::lock_guard lock(mutex());
  extensions_.push_back(std::move(extension));
}

// ---- Findings

void Reporter::charge(Charge kind, int64_t change, bool isUnsaved) const noexcept {
  if (settings_.role == Role::Taken) return;
  if (hasLedger_ && isUnsaved) verdict::countUnsaved(kind, change);
  // Under `hostfence run` the verdict is that command's, and a harness sees a native program's own
  // code.
  if (!hasLedger_ || settings_.role == Role::Claimable) verdict::count(kind, change);
}

void Reporter::onSuspicion() noexcept {
  if (!std::exchange(isSuspicious_, true)) charge(Charge::Finding, 1);
}

void Reporter::onSettled() noexcept {
  if (std::exchange(isSuspicious_, false)) charge(Charge::Finding, -1);
}

// The suspicion's charge stays, and no save ever takes it out of the ledger.
void Reporter::onLost() noexcept {
  if (!std::exchange(isSuspicious_, false)) return;
  ++lostFindings_;
  if (settings_.role != Role::Taken) tell("a race was found, but its details were lost");
  isFinished_ = isFinished_ || stopsAtFindings();
  save();
  if (stopsAtFindings()) verdict::stop(options_.abortOnError);
}

void Reporter::onFinding(const Finding& finding, size_t position) {
  if (settings_.listener) settings_.listener(finding, position);
  if (settings_.role == Role::Taken) return;
  const bool isNew = standing_.try_emplace(position).second;
  if (isNew) charge(Charge::Finding, 1);
  if (settings_.role == Role::Stops && options_.keepGoing && !options_.journal.empty() &&
      addToJournal(finding, position, isNew))
    markShown(position);
  if (!isNew && !std::has_single_bit(finding.count)) return;
  if (settings_.role == Role::Stops) showUnclaimed();
  if (stopsAtFindings()) {
    onSettled();
    isFinished_ = true;
  }
  save();
  if (stopsAtFindings()) verdict::stop(options_.abortOnError);
}

// A test runner reads the journal after each test. Every repeat has a line too, because it may
// belong to another test, but only the first line has the text.
bool Reporter::addToJournal(const Finding& finding, size_t position, bool isNew) const noexcept {
  bool isWritten = false;
  const auto append = [&] {
    json::Object entry;
    entry.text("id", std::to_string(processId()) + "." + std::to_string(position));
    if (isNew) entry.text("text", toText(asShown(finding, options_), Style::Plain));
    isWritten = File(options_.journal, File::Use::AppendToExisting).writeAll(entry.str() + "\n");
  };
  return succeeds([&] { onLargeStack(append); }) && isWritten;
}

// A run that keeps going prints each group once. Its processes agree on that through its folder.
bool Reporter::isFirstOfGroup(const Finding& finding) {
  if (!options_.keepGoing || settings_.role != Role::Stops) return true;
  const std::string group = groupingOf(finding).group;
  if (!shownGroups_.insert(group).second) return false;
  if (options_.reportDir.empty()) return true;
  return File(options_.reportDir + "/" + group, File::Use::CreateNew) || errno != EEXIST;
}

void Reporter::showUnclaimed() noexcept {
  const std::lock_guard lock(mutex());
  for (auto& [position, standing] : standing_) {
    if (std::exchange(standing.isShown, true)) continue;
    const auto show = [&, at = position] {
      const Finding finding = asShown(sanitizer_->findingAt(at), options_);
      if (isFirstOfGroup(finding)) tellOnNewLine(toText(finding, styleOfStandardError()));
    };
    if (!succeeds([&] { onLargeStack(show); })) tell("a race was found, but it cannot be shown");
  }
}

void Reporter::markShown(size_t position) {
  const std::lock_guard lock(mutex());
  if (const auto found = standing_.find(position); found != standing_.end())
    found->second.isShown = true;
}

void Reporter::claim(size_t position) {
  const std::lock_guard lock(mutex());
  const auto node = standing_.extract(position);
  if (!node) return;
  charge(Charge::Finding, -1, !node.mapped().isSaved);
  if (node.mapped().isSaved) save();
}

void Reporter::onDropped(const char* function, const CallRef& call) noexcept {
  const char* cause = causeOfException();
  const std::lock_guard lock(mutex());
  // With checking off nothing is missed, and the message below is all there is to say.
  if (sanitizer_) charge(Charge::Dropped, 1);
  uint64_t count = 1;
  const bool isKept = succeeds([&] {
    auto same = std::find_if(dropped_.begin(), dropped_.end(),
                             [&](const Dropped& known) { return known.function == function; });
    if (same == dropped_.end()) same = dropped_.insert(same, {function, cause, call});
    count = ++same->count;
    if (sanitizer_) ++unsavedDropped_;
    // Few callers look at the status of a declaration.
    if (count == 1 && settings_.role != Role::Taken) tell(toText(*same));
  });
  if (!isKept && settings_.role != Role::Taken) tell("a call could not be checked");
  if (std::has_single_bit(count)) save();
}

// ---- Reports

Report Reporter::report() const {
  const std::lock_guard lock(mutex());
  Report result = sanitizer_ ? sanitizer_->report() : Report{};
  result.lostFindings = lostFindings_;
  if (sanitizer_) result.dropped = dropped_;
  if (settings_.role == Role::Claimable) return result;
  result.stats.submits = submits_;
  result.stats.waits = waits_;
  result.stats.waitsBesideBusyThread = Turn::cutShort();
  result.stats.ringBytes = static_cast<uint64_t>(peakRingBytes_.load());
  return result;
}

json::Object Reporter::extended(const Report& report) const {
  json::Object content = toJson(report);
  for (const Extension& extension : extensions_) extension(content);
  return content;
}

void Reporter::saveOwn(const Report& report) {
  if (!ownFile_) ownFile_.emplace(options_.report, isForkedChild_);
  json::Object content = extended(report);
  // If no later save succeeds, the file must not pass for the final word.
  if (!isFinished_) content.flag("unfinished", true);
  ownFile_->replaceWith(content.str() + "\n");
}

void Reporter::saveForRun(Report report) {
  // Any finding fails a run, and one that a test has claimed must not.
  std::vector<Finding> unclaimed;
  unclaimed.reserve(standing_.size());
  for (const auto& entry : standing_) unclaimed.push_back(std::move(report.findings[entry.first]));
  report.findings = std::move(unclaimed);
  if (hasLedger_) report.lostFindings = 0;  // The ledger counts lost findings.
  json::Object content = extended(report);
  if (!report.trace.empty()) content.text("trace", report.trace);
  if (!runFile_) runFile_.emplace(options_.reportDir);
  runFile_->replaceWith(std::move(content));

  if (!hasLedger_) return;
  for (auto& [position, standing] : standing_) {
    if (!std::exchange(standing.isSaved, true)) verdict::countUnsaved(Charge::Finding, -1);
  }
  verdict::countUnsaved(Charge::Dropped, -std::exchange(unsavedDropped_, 0));
}

void Reporter::save() noexcept {
  const std::lock_guard lock(mutex());
  isSilent_ = false;
  const auto attempt = [&](auto step) {
    try {
      onLargeStack(step);
      return true;
    } catch (const std::invalid_argument& error) {
      if (!std::exchange(hasToldOfFailure_, true)) succeeds([&] { tell(printable(error.what())); });
    } catch (...) {
      if (!std::exchange(hasToldOfFailure_, true)) tell("there is no memory to save the report");
    }
    return false;
  };
  if (!options_.report.empty() && !attempt([&] { saveOwn(report()); }) && ownFile_)
    ownFile_->admitLoss(standing_.size() + lostFindings_);
  if (!options_.reportDir.empty() && settings_.role != Role::Taken)
    attempt([&] { saveForRun(report()); });
}

void Reporter::finish(const CallRef& call) noexcept {
  const std::lock_guard lock(mutex());
  const bool wasFinished = isFinished_;
  try {
    if (sanitizer_ && call && !wasFinished) sanitizer_->lookEverywhere(call);
    if (sanitizer_) sanitizer_->reportTrapped(namelessCall());
  } catch (...) {
    onDropped("the last look at the guards", nullptr);
  }
  showUnclaimed();
  isFinished_ = true;
  if (wasFinished || isSilent_) return;
  save();
  // `hostfence run` says all this once, for every process.
  if (!sanitizer_ || settings_.role != Role::Stops || !options_.reportDir.empty()) return;
  succeeds([&] {
    const Report last = report();
    for (const std::string& line : closingLines(last)) tell(line);
    if (last.stats.submits == 0 && last.findings.empty())
      tell("nothing was checked: no work was submitted to a stream");
  });
}

}  // namespace hostfence
