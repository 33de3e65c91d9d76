cmake_minimum_required(VERSION 3.18)
project(hostfence VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "A race sanitizer and host-buffer safety layer for GPU inference schedulers")

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(isTopLevel ON)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
else()
  set(isTopLevel OFF)
endif()
option(HOSTFENCE_INSTALL "Build all of hostfence's libraries, and install them" ${isTopLevel})
if(NOT HOSTFENCE_INSTALL)
  # A parent project then builds only what it links.
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wshadow)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 warns falsely inside std::string's operator+.
  add_compile_options(-Wno-restrict -Wno-stringop-overflow -Wno-array-bounds)
endif()
include_directories(BEFORE native native/include)

# ---- The sources, compiled once for every library that has them

add_library(hostfence_objects OBJECT
  native/capi/address_book.cpp
  native/capi/callback_ring.cpp
  native/capi/callback_slots.cpp
  native/capi/checking.cpp
  native/capi/context.cpp
  native/capi/entry.cpp
  native/capi/host_memory.cpp
  native/capi/virtual_device.cpp
  native/core/advisor.cpp
  native/core/checker.cpp
  native/core/compare_guard.cpp
  native/core/finding.cpp
  native/core/finding_log.cpp
  native/core/footprint.cpp
  native/core/guard.cpp
  native/core/history.cpp
  native/core/json.cpp
  native/core/lane.cpp
  native/core/linux/capture.cpp
  native/core/linux/faults.cpp
  native/core/linux/file.cpp
  native/core/linux/fork.cpp
  native/core/linux/kept_file.cpp
  native/core/linux/large_stack.cpp
  native/core/linux/mapping.cpp
  native/core/linux/report_files.cpp
  native/core/linux/signal_chain.cpp
  native/core/linux/single_step.cpp
  native/core/linux/stack.cpp
  native/core/linux/symbols.cpp
  native/core/linux/system_calls.cpp
  native/core/linux/trace_file.cpp
  native/core/linux/verdict.cpp
  native/core/options.cpp
  native/core/overlap.cpp
  native/core/pending_bytes.cpp
  native/core/range_set.cpp
  native/core/record_index.cpp
  native/core/report_json.cpp
  native/core/report_text.cpp
  native/core/reporter.cpp
  native/core/ring.cpp
  native/core/sanitizer.cpp
  native/core/sanitizer_raw.cpp
  native/core/suppressions.cpp
  native/core/text.cpp
  native/core/tick_tree.cpp
  native/core/trace_writer.cpp
  native/core/trap_guard.cpp
  native/device/virtual/engine.cpp)

add_library(hostfence_virtual_objects OBJECT
  native/device/device.cpp
  native/device/shared_library.cpp
  native/device/virtual/host_kernels.cpp
  native/device/virtual/virtual_device.cpp)
# Kernels read the same memory as several types, and must round alike on every processor.
target_compile_options(hostfence_virtual_objects PRIVATE -fno-strict-aliasing -ffp-contract=off)

add_library(hostfence_ggml_objects OBJECT
  native/ggml/access_list.cpp
  native/ggml/api.cpp
  native/ggml/attachment.cpp
  native/ggml/backend_hooks.cpp
  native/ggml/backend_summary.cpp
  native/ggml/buffers.cpp
  native/ggml/device_hooks.cpp
  native/ggml/entry_points.cpp
  native/ggml/families.cpp
  native/ggml/host_operands.cpp
  native/ggml/linux/libraries.cpp
  native/ggml/probe.cpp
  native/ggml/process.cpp
  native/ggml/ring/input_ring.cpp
  native/ggml/ring/pinned_ring.cpp
  native/ggml/ring/slot_layout.cpp
  native/ggml/tensors.cpp
  native/ggml/timeline.cpp
  native/ggml/use_counts.cpp
  native/ggml/virtual/backend.cpp
  native/ggml/virtual/captured_graph.cpp
  native/ggml/virtual/device.cpp
  native/ggml/virtual/gpu_faults.cpp
  native/ggml/virtual/memory.cpp)
# ggml's tables are read as arrays of words.
target_compile_options(hostfence_ggml_objects PRIVATE -fno-strict-aliasing)

# Compiles each folder's sources as one unit, because most of a file's time goes to the standard
# library's templates. So the private names of a folder's files must differ.
function(hostfence_compile_by_folder)
  foreach(target IN LISTS ARGN)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    foreach(source IN LISTS sources)
      get_filename_component(folder ${source} DIRECTORY)
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()
endfunction()
hostfence_compile_by_folder(hostfence_objects hostfence_virtual_objects hostfence_ggml_objects)

# ---- The C library

# Named as libraries, so that a project with only C enabled can link the static one.
set(systemLibraries pthread ${CMAKE_DL_LIBS})
set(cxxRuntime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxxRuntime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|c\\+\\+abi|m)$")
list(REMOVE_DUPLICATES cxxRuntime)

add_library(hostfence_static STATIC $<TARGET_OBJECTS:hostfence_objects>)
target_link_libraries(hostfence_static
  INTERFACE ${systemLibraries} "$<$<NOT:$<LINK_LANGUAGE:CXX>>:${cxxRuntime}>")

add_library(hostfence_shared SHARED $<TARGET_OBJECTS:hostfence_objects>)
target_link_libraries(hostfence_shared PRIVATE ${systemLibraries})
target_link_options(hostfence_shared PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/native/capi/exports.map)
set_target_properties(hostfence_shared PROPERTIES SOVERSION 1)

foreach(kind IN ITEMS static shared)
  set_target_properties(hostfence_${kind} PROPERTIES OUTPUT_NAME hostfence EXPORT_NAME ${kind})
  target_include_directories(hostfence_${kind} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/native/include>)
  add_library(hostfence::${kind} ALIAS hostfence_${kind})
endforeach()
if(BUILD_SHARED_LIBS)
  add_library(hostfence::hostfence ALIAS hostfence_shared)
else()
  add_library(hostfence::hostfence ALIAS hostfence_static)
endif()

# ---- Attaching to ggml

add_library(hostfence_ggml STATIC native/ggml/linked.cpp
  $<TARGET_OBJECTS:hostfence_ggml_objects> $<TARGET_OBJECTS:hostfence_virtual_objects>)
add_library(hostfence::ggml ALIAS hostfence_ggml)
set_target_properties(hostfence_ggml PROPERTIES EXPORT_NAME ggml)
target_link_libraries(hostfence_ggml INTERFACE hostfence_static)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS native/ggml/entry_points.h)
file(READ native/ggml/entry_points.h entryPoints)
string(REGEX MATCHALL "ENTRY\\(ggml_[a-z0-9_]+" wrapFlags "${entryPoints}")
list(TRANSFORM wrapFlags REPLACE "ENTRY\\(" "--wrap=")
list(JOIN wrapFlags "," wrapFlags)
set(wrapFlags "-Wl,${wrapFlags},-u,__wrap_ggml_backend_dev_count")
# The wrappers must come before ggml's archives, whatever order the project lists them in, and link
# options come first.
target_link_options(hostfence_ggml INTERFACE ${wrapFlags}
  $<BUILD_INTERFACE:$<TARGET_FILE:hostfence_ggml>>)

# What `hostfence run` preloads.
add_library(hostfence_preload MODULE
  native/ggml/preload.cpp native/preload/signals.cpp native/preload/transfers.cpp
  $<TARGET_OBJECTS:hostfence_objects>
  $<TARGET_OBJECTS:hostfence_ggml_objects> $<TARGET_OBJECTS:hostfence_virtual_objects>)
target_link_libraries(hostfence_preload PRIVATE ${systemLibraries})
target_link_options(hostfence_preload PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/native/preload/exports.map)

# The first C++ runtime to load is the one that a whole process gets, and ours may be too old for
# llama.cpp or ROCm. So what loads before those carries its own, wherever the toolchain has a static
# one.
include(CheckLinkerFlag)
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" HOSTFENCE_HAS_STATIC_RUNTIME)
if(HOSTFENCE_HAS_STATIC_RUNTIME)
  set(ownRuntime -static-libstdc++ -static-libgcc)
endif()
target_link_options(hostfence_preload PRIVATE ${ownRuntime})

if(CMAKE_JS_VERSION)
  include(cmake/node.cmake)
endif()
if(HOSTFENCE_INSTALL)
  include(cmake/install.cmake)
endif()
