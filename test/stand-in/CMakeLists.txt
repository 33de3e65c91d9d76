# Stand-ins for the GPU runtimes, so that the real bindings run with no GPU. They are not hardware.
add_library(stand_in_runtime STATIC runtime.cpp)
target_link_libraries(stand_in_runtime PUBLIC hostfence_device)

add_library(stand_in_hip MODULE hip.cpp)
# No compiler runs under Wine, so there they run no kernels.
if(NOT WIN32)
  target_sources(stand_in_hip PRIVATE hiprtc.cpp)
endif()
add_library(stand_in_cuda MODULE cuda.cpp)
target_link_libraries(stand_in_hip PRIVATE stand_in_runtime)
target_link_libraries(stand_in_cuda PRIVATE stand_in_runtime)
target_compile_definitions(stand_in_hip PRIVATE STAND_IN_COMPILER="${CMAKE_CURRENT_SOURCE_DIR}/compiler")
set_target_properties(stand_in_hip PROPERTIES OUTPUT_NAME amdhip64)
set_target_properties(stand_in_cuda PROPERTIES OUTPUT_NAME cuda)
set_target_properties(stand_in_hip stand_in_cuda PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/stand-in")
