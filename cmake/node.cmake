# What only the npm package has: the GPU devices, and the addon.

add_library(hostfence_device STATIC $<TARGET_OBJECTS:hostfence_virtual_objects>)
hostfence_add_folders(hostfence_device device/gpu)
target_link_libraries(hostfence_device PUBLIC hostfence_static)
target_compile_options(hostfence_device PRIVATE -fno-strict-aliasing)

# Runs hiprtc in a process of its own.
add_executable(hostfence_hiprtc native/device/gpu/hiprtc_main.cpp)
target_link_libraries(hostfence_hiprtc PRIVATE hostfence_device)
target_link_options(hostfence_hiprtc PRIVATE ${ownRuntime})
set_target_properties(hostfence_hiprtc PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")

add_library(hostfence_addon MODULE)
hostfence_add_folders(hostfence_addon addon ${platform}/addon)
set_target_properties(hostfence_addon PROPERTIES OUTPUT_NAME hostfence PREFIX "" SUFFIX ".node")
target_include_directories(hostfence_addon SYSTEM PRIVATE ${CMAKE_JS_INC})
target_compile_definitions(hostfence_addon PRIVATE
  NAPI_VERSION=8
  NAPI_CPP_EXCEPTIONS
  NODE_ADDON_API_ENABLE_TYPE_CHECK_ON_AS
  # A worker can be terminated in the middle of a call.
  NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
target_link_libraries(hostfence_addon PRIVATE hostfence_device)
hostfence_finish_node_targets()

if(EXISTS "${PROJECT_SOURCE_DIR}/test/stand-in")
  add_subdirectory(test/stand-in EXCLUDE_FROM_ALL)
endif()
