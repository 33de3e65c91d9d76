// Stands in front of a real ggml, and makes it look like a fork with one change to its layout.

// NOLINTBEGIN(readability-identifier-naming): these are ggml's names.
#ifdef ADDS_A_SLOT
void* ggml_backend_get_device(void** backend) { return backend[18]; }
#else
void ggml_backend_event_wait(void (**backend)(void)) { backend[14](); }
#endif
// NOLINTEND(readability-identifier-naming)
