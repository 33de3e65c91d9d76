// Stands in for a ggml that hostfence has never seen: it has a registry, and nothing else.
#include <stddef.h>

// NOLINTBEGIN(readability-identifier-naming): these are ggml's names.
size_t ggml_backend_dev_count(void);

#ifdef LIBRARY
size_t ggml_backend_dev_count(void) { return 7; }
void ggml_backend_buffer_init(void) {}
void ggml_backend_reg_get(void) {}
#ifdef IK
void quantize_iq4_k(void) {}
#elif defined(OLD)
const char* ggml_version(void) { return "0.0.6191"; }
#else
const char* ggml_version(void) { return "9.9"; }
#endif
#else
int main(void) { return ggml_backend_dev_count() == 7 ? 0 : 1; }
#endif
// NOLINTEND(readability-identifier-naming)
