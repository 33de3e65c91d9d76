#include "process/report_files.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <stdexcept>
#include "platform/process.h"

namespace hostfence {
namespace {

bool hasFindings(std::string_view report) {
  const auto has = [&](std::string_view part) {
    return report.find(part) != std::string_view::npos;
  };
  return report.starts_with(R"({"version":)") &&
         (has(R"("findings":[{)") || has(R"("lostFindings":)") || has(R"("dropped":[)"));
}

// The process before this one may be the same program's last run, whose report must not pass for
// this one's. But it may as well be an earlier test of the same suite, whose findings must not be
// lost.
bool setAside(const std::string& path, const File& old) {
  const std::string text = old.readUpTo(old.size());
  if (!hasFindings(text)) return true;
  for (int nth = 1;; ++nth) {
    const std::string aside = withTag(path, "old" + std::to_string(nth));
    const File copy(aside, File::Use::CreateNew);
    if (!copy && errno == EEXIST) continue;
    if (!copy || !copy.writeAll(text)) throw std::invalid_argument(cannotWrite(aside));
    return true;
  }
}

}  // namespace

OwnReportFile::OwnReportFile(const std::string& path, bool isForkedChild)
    : kept_(path, [&](const std::string& taken, const File& old) {
        return !isForkedChild && setAside(taken, old);
      }) {}

bool OwnReportFile::overwrite(std::string_view text) {
  const File& file = kept_.file();
  if (!file) return false;
  if (!kept_.isRegular()) return file.writeAll(text);
  // Emptying it first would give away the block that `admitLoss` needs on a full disk.
  return file.rewind() && file.writeAll(text) && file.resize(text.size());
}

void OwnReportFile::replaceWith(std::string text) {
  // Blanks cover the end of a longer report, so that the file is JSON even if it cannot be cut.
  if (kept_.isRegular() && text.size() < longest_)
    text.insert(text.size() - 1, longest_ - text.size(), ' ');
  longest_ = text.size();
  if (!overwrite(text)) throw std::invalid_argument(cannotWrite(kept_.path()));
}

void OwnReportFile::admitLoss(uint64_t findings) noexcept {
  std::array<char, 128> text{};
  const int length = std::snprintf(
      text.data(), text.size(),
      R"({"version":1,"findings":[],"stats":{},"lostFindings":%)" PRIu64 R"(,"unfinished":true})"
      "\n",
      findings);
  overwrite({text.data(), static_cast<size_t>(length)});
}

RunReportFile::RunReportFile(const std::string& folder) {
  // A process id alone can recur within one run, and a process may have several reporters.
  static constinit std::atomic<int> serial{0};
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  path_ = folder + "/" + std::to_string(now) + "-" + std::to_string(processId()) + "-" +
          std::to_string(++serial);
}

void RunReportFile::replaceWith(json::Object report) const {
  report.text("program", programName()).number("pid", processId());
  // Any other argument may be a secret, such as a server's key.
  static const std::string& model = *new std::string(argumentEndingIn(".gguf"));
  if (!model.empty()) report.text("model", model);
  const std::string text = report.str() + "\n";
  // The report is renamed into place, so that a kill cannot leave half of one.
  const File file(path_, File::Use::Replace);
  if (!file && errno == ENOENT) return;
  if (!file || !file.writeAll(text) || !File::rename(path_, path_ + ".json"))
    throw std::invalid_argument(cannotWrite(path_));
}

}  // namespace hostfence
