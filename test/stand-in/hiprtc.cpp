// As in ROCm 6, the runtime's library has the compiler's functions too. One program a process.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "runtime.h"

using namespace stand_in;

namespace {

std::string source;
std::string code;

// The compiler's messages go straight to standard error, so the log stays empty.
int compile() {
  if (std::getenv("STAND_IN_COMPILER_CRASHES")) std::abort();
  std::string folder = std::filesystem::temp_directory_path() / "stand-in-XXXXXX";
  require(mkdtemp(folder.data()) != nullptr, "there is a temporary folder");
  const std::string input = folder + "/source";
  const std::string output = folder + "/code";
  std::ofstream(input) << source;

  const pid_t child = fork();
  if (child == 0)
    _exit(
        execl(STAND_IN_COMPILER, STAND_IN_COMPILER, "-o", output.c_str(), input.c_str(), nullptr));
  int status = 0;
  waitpid(child, &status, 0);
  std::ifstream result(output, std::ios::binary);
  code.assign(std::istreambuf_iterator<char>(result), {});
  std::filesystem::remove_all(folder);
  constexpr int kCompilationFailed = 6;
  return status == 0 ? int{kOk} : kCompilationFailed;
}

}  // namespace

STAND_IN(hiprtcCreateProgram,
         (void**, const char* text, const char*, int, const char**, const char**),
         (source = text, kOk))
STAND_IN(hiprtcCompileProgram, (void*, int, const char**), compile())
STAND_IN(hiprtcGetProgramLogSize, (void*, size_t* size), give<size_t>(size, 0))
STAND_IN(hiprtcGetProgramLog, (void*, char*), kOk)
STAND_IN(hiprtcGetCodeSize, (void*, size_t* size), give(size, code.size()))
STAND_IN(hiprtcGetCode, (void*, char* bytes), (code.copy(bytes, code.size()), kOk))
