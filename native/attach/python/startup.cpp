// Makes a Python program load the hook in `python/`, with no change to the program.

#include <string>

#include "core/options.h"
#include "platform/libraries.h"
#include "platform/process.h"

namespace hostfence::python {
namespace {

// Each process sets its own path, just before its interpreter reads it. A variable that `run` had
// set would be lost to any script that sets PYTHONPATH, and be seen by programs that are no Python.
[[gnu::constructor]] void putHookOnPath() try {
  if (!globalSymbol("Py_NewRef")) return;  // Python has this function from 3.10 on.
  const Options options = parseOptions(Environment::ofProcess());
  if (!options.sanitize.value_or(false) && !options.virtualCuda && !options.virtualHip) return;
  const std::string library = pathOfFileAt(reinterpret_cast<const void*>(putHookOnPath));
  prependToPathList("PYTHONPATH",
                    library.substr(0, library.rfind('/') + 1) + "hostfence-runtime/python");
} catch (const std::exception&) {
  return;  // The first call that is checked says what is wrong with the options.
}

}  // namespace
}  // namespace hostfence::python
