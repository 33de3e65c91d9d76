add_library(hostfence_ggml_objects OBJECT)
set(folders abi graph tracking ring virtual hooks entry)
list(TRANSFORM folders PREPEND attach/ggml/)
hostfence_add_folders(hostfence_ggml_objects ${folders})
# ggml's tables are read as arrays of words.
target_compile_options(hostfence_ggml_objects PRIVATE -fno-strict-aliasing)

target_sources(hostfence_preload PRIVATE $<TARGET_OBJECTS:hostfence_ggml_objects>)
if(NOT interposes)
  return()
endif()

set(entry ${CMAKE_CURRENT_LIST_DIR}/entry)
target_sources(hostfence_preload PRIVATE ${entry}/preloaded_main.cpp)
list(APPEND preloadExports ggml_backend_*)

# hostfence::ggml, for a program that links ggml statically.
add_library(hostfence_ggml STATIC ${entry}/linked_main.cpp
  $<TARGET_OBJECTS:hostfence_ggml_objects> $<TARGET_OBJECTS:hostfence_virtual_objects>)
add_library(hostfence::ggml ALIAS hostfence_ggml)
set_target_properties(hostfence_ggml PROPERTIES EXPORT_NAME ggml)
target_link_libraries(hostfence_ggml INTERFACE hostfence_static)
list(APPEND installedLibraries hostfence_ggml)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${entry}/entry_points.h)
file(READ ${entry}/entry_points.h entryPoints)
string(REGEX MATCHALL "ENTRY\\(ggml_[a-z0-9_]+" wrapFlags "${entryPoints}")
list(TRANSFORM wrapFlags REPLACE "ENTRY\\(" "--wrap=")
list(JOIN wrapFlags "," wrapFlags)
set(wrapFlags "-Wl,${wrapFlags},-u,__wrap_ggml_backend_dev_count")
# The wrappers must come before ggml's archives, whatever order the project lists them in, and link
# options come first.
target_link_options(hostfence_ggml INTERFACE ${wrapFlags}
  $<BUILD_INTERFACE:$<TARGET_FILE:hostfence_ggml>>)
