cmake_minimum_required(VERSION 3.18)
project(hostfence LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # GCC 12 warns falsely inside std::string's operator+.
endif()

find_package(Threads REQUIRED)

add_library(hostfence_core STATIC
  native/core/checker.cpp
  native/core/compare_guard.cpp
  native/core/finding.cpp
  native/core/finding_log.cpp
  native/core/footprint.cpp
  native/core/guard.cpp
  native/core/history.cpp
  native/core/json.cpp
  native/core/linux/faults.cpp
  native/core/linux/mapping.cpp
  native/core/linux/stack.cpp
  native/core/options.cpp
  native/core/range_set.cpp
  native/core/report_json.cpp
  native/core/report_text.cpp
  native/core/ring.cpp
  native/core/sanitizer.cpp
  native/core/trap_guard.cpp)
target_include_directories(hostfence_core PUBLIC native)
target_link_libraries(hostfence_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_library(hostfence_device STATIC
  native/device/device.cpp
  native/device/gpu/cuda_driver.cpp
  native/device/gpu/gpu.cpp
  native/device/gpu/gpu_device.cpp
  native/device/gpu/gpu_stream.cpp
  native/device/gpu/hip_driver.cpp
  native/device/gpu/reaper.cpp
  native/device/shared_library.cpp
  native/device/virtual/engine.cpp
  native/device/virtual/host_kernels.cpp
  native/device/virtual/virtual_device.cpp)
target_link_libraries(hostfence_device PUBLIC hostfence_core)
# Kernels read the same memory as several types, and must round alike on every processor.
target_compile_options(hostfence_device PRIVATE -fno-strict-aliasing -ffp-contract=off)

# What `hostfence run` preloads.
add_library(hostfence_preload MODULE
  native/ggml/access_list.cpp
  native/ggml/api.cpp
  native/ggml/attachment.cpp
  native/ggml/backend_hooks.cpp
  native/ggml/backend_summary.cpp
  native/ggml/buffers.cpp
  native/ggml/device_hooks.cpp
  native/ggml/families.cpp
  native/ggml/host_operands.cpp
  native/ggml/input_ring.cpp
  native/ggml/linux/libraries.cpp
  native/ggml/preload.cpp
  native/ggml/probe.cpp
  native/ggml/process.cpp
  native/ggml/tensors.cpp
  native/ggml/timeline.cpp
  native/ggml/virtual/backend.cpp
  native/ggml/virtual/captured_graph.cpp
  native/ggml/virtual/device.cpp
  native/ggml/virtual/memory.cpp)
target_link_libraries(hostfence_preload PRIVATE hostfence_device)
# ggml's tables are read as arrays of words.
target_compile_options(hostfence_preload PRIVATE -fno-strict-aliasing)
target_link_options(hostfence_preload PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/native/ggml/exports.map LINKER:-z,defs)

# Parsing these is a third of the time that a build takes.
foreach(target IN ITEMS hostfence_core hostfence_device hostfence_preload)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <atomic> <functional> <map> <memory> <mutex> <optional> <span> <string> <unordered_map> <vector>)
endforeach()

# Runs hiprtc in a process of its own.
add_executable(hostfence_hiprtc native/device/gpu/hiprtc_main.cpp)
target_link_libraries(hostfence_hiprtc PRIVATE hostfence_device)
set_target_properties(hostfence_hiprtc PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")

# The first C++ runtime to load is the one that a whole process gets, and ours may be too old for
# llama.cpp or ROCm. So these two carry their own, wherever the toolchain has a static one.
include(CheckLinkerFlag)
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" HOSTFENCE_HAS_STATIC_RUNTIME)
if(HOSTFENCE_HAS_STATIC_RUNTIME)
  target_link_options(hostfence_preload PRIVATE -static-libstdc++ -static-libgcc)
  target_link_options(hostfence_hiprtc PRIVATE -static-libstdc++ -static-libgcc)
endif()

if(CMAKE_JS_VERSION)
  add_library(hostfence_addon MODULE
    native/addon/addon.cpp
    native/addon/device_glue.cpp
    native/addon/launch_glue.cpp
    native/addon/options_glue.cpp
    native/addon/sanitizer_glue.cpp)
  set_target_properties(hostfence_addon PROPERTIES OUTPUT_NAME hostfence PREFIX "" SUFFIX ".node")
  target_include_directories(hostfence_addon SYSTEM PRIVATE ${CMAKE_JS_INC})
  target_compile_definitions(hostfence_addon PRIVATE
    NAPI_VERSION=8
    NAPI_CPP_EXCEPTIONS
    NODE_ADDON_API_ENABLE_TYPE_CHECK_ON_AS
    # A worker can be terminated in the middle of a call.
    NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
  target_link_libraries(hostfence_addon PRIVATE hostfence_device)
  # The signal handler must outlive a worker thread that loaded the addon.
  target_link_options(hostfence_addon PRIVATE LINKER:-z,nodelete)
endif()

if(EXISTS "${PROJECT_SOURCE_DIR}/test/stand-in")
  add_subdirectory(test/stand-in EXCLUDE_FROM_ALL)
endif()
