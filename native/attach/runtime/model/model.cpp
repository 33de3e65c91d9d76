#include "attach/runtime/model/model.h"

#include <array>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "attach/layers.h"
#include "base/text.h"
#include "platform/process.h"

namespace hostfence::runtime {
namespace {

constexpr uint64_t kUsualDeviceMemory = uint64_t{24} << 30;

// There is a model for each vendor's virtual runtime, and one for its real one.
constinit std::array<std::atomic<Model*>, 4> models{};
constinit std::array<std::atomic<const char*>, 4> reportedNames{};
constinit std::atomic<const std::string*> whyStopped{nullptr};

// A virtual runtime under `check_runtime` stands in for a real one, and checks nothing itself.
Reporter& reporterFor(bool isVirtual) {
  Reporter& process = Reporter::ofProcess();
  if (!isVirtual || !process.options().checkRuntime) return process;
  Options unchecked = process.options();
  unchecked.sanitize = unchecked.protect = false;
  unchecked.inputs = Inputs::Direct;
  unchecked.allocation.reset();
  unchecked.stageMappings = false;
  unchecked.report = unchecked.reportDir = "";
  return *new Reporter(std::move(unchecked), {Reporter::Role::Taken});
}

void addToReport(json::Object& report) {
  std::vector<std::string> runtimes;
  for (size_t i = 0; i < models.size(); ++i) {
    const Model* model = models[i];
    if (model && reportedNames[i])
      runtimes.push_back(model->tally.toJson(reportedNames[i], i % 2 == 1).str());
  }
  report.nested("runtimes", json::array(runtimes));
  if (const std::string* reason = whyStopped) report.text("stopped", *reason);
}

}  // namespace

const Machine& Machine::ofProcess() {
  static const Machine machine = [] {
    Options options;
    try {
      options = parseOptions(Environment::ofProcess());
    } catch (const std::invalid_argument&) {
      options = Reporter::ofProcess().options();  // That call says what is wrong, and exits.
    }
    // ggml takes an integrated GPU's free memory from the system, and the total must not be less.
    const uint64_t usual = std::max(kUsualDeviceMemory, options.integrated ? physicalMemory() : 0);
    return Machine{static_cast<int>(options.virtualCount), options.integrated,
                   options.virtualCarveOut.value_or(usual)};
  }();
  return machine;
}

Model& Model::of(const Front& front) {
  const bool isHip = front.library == Library::Hip;
  const bool isVirtual = !front.realName;
  const size_t index = (isHip ? 2 : 0) + (isVirtual ? 1 : 0);
  if (Model* model = models[index]) return *model;

  static constinit Mutex mutex;
  const std::lock_guard lock(mutex);
  if (Model* model = models[index]) return *model;
  Model& model = *(models[index] = new Model(reporterFor(isVirtual), isHip, isVirtual));
  Reporter& process = Reporter::ofProcess();
  if (&model.reporter_ == &process) reportedNames[index] = isHip ? "HIP" : "CUDA";
  if (handOverGuard.exchange(giveUpGuard)) return model;
  process.extendWith(addToReport);
  // `hostfence run` says this once, for every process.
  if (process.options().reportDir.empty()) std::atexit(tellOfSkippedKernels);
  return model;
}

Model::Model(Reporter& reporter, bool isHip, bool isVirtual)
    : reporter_(reporter),
      isVirtual_(isVirtual),
      streams(reporter, tracker_,
              isVirtual ? std::make_shared<Engine>(reporter.options().timing,
                                                   reporter.options().threadPatience)
                        : nullptr) {
  const Options& options = reporter.options();
  try {
    if (isVirtual && !options.kernelLog.empty()) kernelLog_.emplace(options.kernelLog, false);
  } catch (const std::invalid_argument& error) {
    tell(printable(error.what()));
    exitAtOnce(kExitUsage);
  }
  if (options.protect) {
    tellOnNewLine(std::string("the ") + nameOf(options.inputs.value_or(Inputs::Ring)) +
                  " policy covers uploads from pinned memory in " + (isHip ? "HIP" : "CUDA"));
  }
}

Inputs Model::inputs() const {
  const Options& options = reporter_.options();
  if (UpperCall::isUnderWay()) return Inputs::Direct;
  return options.inputs.value_or(options.protect ? Inputs::Ring : Inputs::Direct);
}

bool Model::stagesMappings() const {
  const Options& options = reporter_.options();
  return options.stageMappings.value_or(options.inputs ? options.inputs == Inputs::Ring
                                                       : options.protect);
}

void Model::submit(ApiCall& call, RuntimeStream& stream, Work work) {
  if (const auto& capture = stream.captured.capture)
    return capture->add(call, stream, std::move(work));
  streams.followDefault(call, stream);
  submitInOrder(call, stream, work);
}

void Model::submitInOrder(ApiCall& call, RuntimeStream& stream, const Work& work) {
  const bool isKernel = work.type == Work::Type::Kernel && !work.isOperator;
  if (isKernel) ++tally.kernels;
  if (isKernel && isVirtual_) tally.noteSkipped(work.op);
  if (work.mayHidePointers) ++tally.kernelsThatMayHidePointers;
  accesses_.clear();
  for (const Work::Use& use : work.uses) {
    // A graph may keep a block that has long been freed and forgotten.
    if (!use.block->isChecked) continue;
    accesses_.add().set(use.block->id, use.mode, use.bytes, use.label, work.op);
  }
  stream.submit(accesses_.all(), call.site(), UpperCall::heldBack());
  noteWriters(call, stream, work);

  if (isKernel && kernelLog_) logKernel(stream, work);
  if (work.hostFunction) work.hostFunction->expect(stream, call.site());
  stream.enqueue(work.run);
  idleWatch_.noteSubmit();
  if (isVirtual_ && work.hostFunction) idleWatch_.add(stream.tail().fence);
}

void Model::noteWriters(ApiCall& call, RuntimeStream& stream, const Work& work) {
  for (const Work::Use& use : work.uses) {
    Block& block = *use.block;
    if (!block.isOnHost() || (use.mode == Mode::Read && !use.mayWriteBlock)) continue;
    block.noteWriter(stream, use.mayWriteBlock ? Range{0, block.size} : use.bytes.span());
    // A real kernel's writes would look like the host's to the compare guard.
    if (use.mayWriteBlock && !call.isVirtual()) memory.stopGuarding(block, true);
  }
}

// The line is written when the kernel would have run, and so has what the kernel would have read.
void Model::logKernel(RuntimeStream& stream, const Work& work) {
  if (std::ranges::none_of(work.uses, [](const auto& use) { return use.block->isOnHost(); }))
    return;
  stream.enqueue([this, op = work.op, uses = work.uses] {
    std::vector<std::string> pointers;
    for (const Work::Use& use : uses) {
      const Block& block = *use.block;
      if (!block.isOnHost()) continue;
      const uint64_t offset = use.bytes.span().begin;
      uint32_t word = 0;
      std::memcpy(&word, block.deviceView() + offset,
                  std::min<uint64_t>(sizeof word, block.size - offset));
      json::Object pointer;
      pointer.text("label", use.label)
          .number("allocation", block.number)
          .number("size", block.size);
      pointers.push_back(pointer.number("offset", offset).number("word", word).str());
    }
    kernelLog_->append(
        json::Object().text("kernel", op).nested("pointers", json::array(pointers)).str());
  });
}

std::shared_ptr<Mapping> Model::giveUpGuard(const void* base, uint64_t size) {
  for (Model* model : models) {
    if (!model || !model->reporter_.sanitizer()) continue;
    const std::lock_guard lock(model->tracker_.mutex());
    const Place place = model->memory.placeOf(base);
    if (!place.block || place.offset != 0 || size > place.block->size) continue;
    model->memory.stopGuarding(*place.block, false);
    return place.block->mapping;
  }
  return nullptr;
}

// A real runtime unmaps its memory in a handler that it registers when it starts. Handlers run in
// reverse, so one that is registered now runs before that.
void Model::guardOnlyUntilExit() {
  static constinit std::atomic<bool> isRegistered{false};
  if (reporter_.sanitizer() && !isRegistered.exchange(true)) std::atexit(endGuards);
}

void Model::endGuards() {
  for (Model* model : models) {
    if (!model || model->isVirtual_) continue;
    Reporter& reporter = model->reporter_;
    try {
      const std::lock_guard lock(model->tracker_.mutex());
      reporter.sanitizer()->lookEverywhere(reporter.call("exit"));
      for (const auto& block : model->memory.liveBlocks())
        model->memory.stopGuarding(*block, false);
    } catch (...) {
      reporter.onDropped("the last look at the guards", nullptr);
    }
  }
}

void Model::tellOfSkippedKernels() {
  for (const Model* model : models) {
    if (!model || !model->isVirtual_) continue;
    if (model->tally.kernels == 0 && model->tally.operatorsRun > 0) continue;
    tell("kernels skipped on the virtual runtime: " + std::to_string(model->tally.kernels) +
         "; no value that a kernel computes means anything");
  }
}

void Model::stop(const std::string& reason) noexcept {
  Reporter& process = Reporter::ofProcess();
  whyStopped = &reason;
  if (process.options().reportDir.empty()) tell(printable(reason));
  process.finish(process.call("exit"));
  // A forked child that had nothing to say so far saves nothing when it finishes.
  process.save();
  flushOutput();
  exitAtOnce(process.report().findings.empty() ? kExitNothingChecked : kExitFinding);
}

}  // namespace hostfence::runtime
