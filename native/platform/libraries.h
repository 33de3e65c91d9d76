#pragma once

#include <string>
#include <string_view>
#include <vector>

// The executable and the shared libraries of this process. Each lookup gives null if it finds none.
namespace hostfence {

using LibraryHandle = void*;

struct Loading {
  LibraryHandle handle = nullptr;
  std::string path;
  std::string failure;  // Empty if the library was loaded, or is just not there.
};

Loading loadLibrary(const std::string& name);
std::vector<std::string> loadedLibraries();
// Takes hold of a library that is loaded already, which then stays so until it is released.
LibraryHandle holdLibrary(const char* path);
void releaseLibrary(LibraryHandle library);

// Looks in one library and in those that it needs.
void* symbolIn(LibraryHandle library, const char* name);
// Finds the definition that the program's references to `name` reach.
void* globalSymbol(const char* name);
// Finds the one that they would reach without the library that this copy of hostfence is in.
void* nextSymbol(const char* name);

const char* pathOfFileAt(const void* address);
// Whether a library's file name is that of the C or C++ runtime.
bool isSystemLibrary(std::string_view name);
bool areInOneFile(const void* address, const void* otherAddress);
// Gives a C++ symbol's readable name, and any other symbol as it is. This needs a large stack.
std::string demangled(const std::string& symbol);
// Whether the executable's read-only bytes have this text.
bool executableHas(std::string_view text);

}  // namespace hostfence
