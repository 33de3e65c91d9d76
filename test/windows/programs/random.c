// The bundler of vitest imports this function from bcryptprimitives.dll, which Wine 8 lacks.
#include <windows.h>

// NOLINTBEGIN(readability-identifier-naming): these are Windows's.
BOOLEAN NTAPI SystemFunction036(void* bytes, ULONG size);

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* bytes, SIZE_T size) {
  return SystemFunction036(bytes, (ULONG)size);
}
// NOLINTEND(readability-identifier-naming)
