if(NOT MINGW)
  message(FATAL_ERROR "On Windows, install a release of hostfence. It is built only with mingw-w64.")
endif()

enable_language(RC)

# The virtual runtimes, the hook for Python and hostfence::ggml need an ELF loader and linker.
set(attachments ggml)
set(interposes OFF)

add_compile_definitions(HOSTFENCE_EXPORTS _WIN32_WINNT=0x0A00)
# A folder is one object file, with more sections than the usual format can number.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wa,-mbig-obj>)
# No DLL of the compiler's is on a user's machine.
add_link_options(-static $<$<CONFIG:Release>:-s>)
set(CMAKE_SHARED_LIBRARY_PREFIX "")
set(CMAKE_SHARED_MODULE_PREFIX "")
