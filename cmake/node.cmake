# What only the npm package has: the GPU devices, and the addon.

add_library(hostfence_device STATIC
  $<TARGET_OBJECTS:hostfence_virtual_objects>
  native/device/gpu/cuda_driver.cpp
  native/device/gpu/event.cpp
  native/device/gpu/gpu.cpp
  native/device/gpu/gpu_device.cpp
  native/device/gpu/gpu_stream.cpp
  native/device/gpu/hip_driver.cpp
  native/device/gpu/reaper.cpp)
target_link_libraries(hostfence_device PUBLIC hostfence_static)
target_compile_options(hostfence_device PRIVATE -fno-strict-aliasing)
hostfence_compile_by_folder(hostfence_device)

# Runs hiprtc in a process of its own.
add_executable(hostfence_hiprtc native/device/gpu/hiprtc_main.cpp)
target_link_libraries(hostfence_hiprtc PRIVATE hostfence_device)
target_link_options(hostfence_hiprtc PRIVATE ${ownRuntime})
set_target_properties(hostfence_hiprtc PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")

add_library(hostfence_addon MODULE
  native/addon/addon.cpp
  native/addon/device_glue.cpp
  native/addon/launch_glue.cpp
  native/addon/options_glue.cpp
  native/addon/replay_glue.cpp
  native/addon/sanitizer_glue.cpp
  native/addon/signal_glue.cpp
  native/core/replay.cpp)
set_target_properties(hostfence_addon PROPERTIES OUTPUT_NAME hostfence PREFIX "" SUFFIX ".node")
target_include_directories(hostfence_addon SYSTEM PRIVATE ${CMAKE_JS_INC})
target_compile_definitions(hostfence_addon PRIVATE
  NAPI_VERSION=8
  NAPI_CPP_EXCEPTIONS
  NODE_ADDON_API_ENABLE_TYPE_CHECK_ON_AS
  # A worker can be terminated in the middle of a call.
  NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
target_link_libraries(hostfence_addon PRIVATE hostfence_device)
hostfence_compile_by_folder(hostfence_addon)
# The signal handler must outlive a worker thread that loaded the addon.
target_link_options(hostfence_addon PRIVATE LINKER:-z,nodelete)

# An undefined symbol in a preloaded library would break every process of a run.
target_link_options(hostfence_preload PRIVATE LINKER:-z,defs)

if(EXISTS "${PROJECT_SOURCE_DIR}/test/stand-in")
  add_subdirectory(test/stand-in EXCLUDE_FROM_ALL)
endif()
