set(folders entry kernels model api)
list(TRANSFORM folders PREPEND attach/runtime/)
hostfence_add_folders(hostfence_preload ${folders})

set(front ${CMAKE_CURRENT_LIST_DIR}/front)

# A program does not load unless every function that it imports exists, so a front has all of its
# library's names, whether or not they are implemented.
foreach(names IN ITEMS cudart cuda cublas cublaslt nvml hip)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${front}/names/${names}.txt)
  file(READ ${front}/names/${names}.txt list)
  string(REGEX REPLACE "([A-Za-z0-9_]+)[ \r\n]*" "HOSTFENCE_EXPORT(\\1)\n" list "${list}")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${names}_names.inc CONTENT "${list}")
  add_library(hostfence_${names}_exports OBJECT ${front}/exports.cpp)
  target_compile_definitions(hostfence_${names}_exports PRIVATE
    HOSTFENCE_NAMES="${PROJECT_BINARY_DIR}/${names}_names.inc")
  # Thousands of these functions only pass their arguments on, so optimizing them is time lost.
  target_compile_options(hostfence_${names}_exports PRIVATE -O0 -fno-sanitize=all)
endforeach()

# Adds the front that poses as `file`. With CHECKS, it adds one that stands before the real `file` too.
function(hostfence_add_front file names library major)
  cmake_parse_arguments(PARSE_ARGV 4 front "CHECKS" "VERSION" "EMPTY_VERSIONS")
  set(outputs ${file})
  if(front_CHECKS)
    list(APPEND outputs check-${file})
  endif()
  foreach(output IN LISTS outputs)
    set(realName nullptr)
    if(NOT output STREQUAL file)
      set(realName "\"${file}\"")
    endif()
    string(MAKE_C_IDENTIFIER hostfence_front_${output} target)
    add_library(${target} MODULE ${front}/identity.cpp $<TARGET_OBJECTS:hostfence_${names}_exports>)
    target_compile_definitions(${target} PRIVATE
      HOSTFENCE_LIBRARY=${library} HOSTFENCE_MAJOR=${major} HOSTFENCE_REAL_NAME=${realName})
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${runtimeFolder})
    hostfence_pose_as(${target} ${output} "${front_VERSION}" ${front_EMPTY_VERSIONS})
    add_dependencies(hostfence_preload ${target})
    list(APPEND installedFronts ${target})
  endforeach()
  set(installedFronts ${installedFronts} PARENT_SCOPE)
endfunction()

foreach(major IN ITEMS 12 13)
  hostfence_add_front(libcudart.so.${major} cudart CudaRuntime ${major} CHECKS
    VERSION libcudart.so.${major})
  hostfence_add_front(libcublas.so.${major} cublas Blas ${major} VERSION libcublas.so.${major})
  hostfence_add_front(libcublasLt.so.${major} cublaslt Blas ${major} VERSION libcublasLt.so.${major})
endforeach()
hostfence_add_front(libcuda.so.1 cuda CudaDriver 13 CHECKS)
hostfence_add_front(libnvidia-ml.so.1 nvml Nvml 13)

# HIP gives each function the version of the release that added it. A function with no version
# answers to all of them, as long as the library knows their names.
set(hipVersions 4.2 4.3 4.4 4.5 5.0 5.1 5.2 5.3 5.5 5.6 6.0 6.1 6.2 6.3 6.4 6.5 7.1 7.2)
list(TRANSFORM hipVersions PREPEND hip_)
hostfence_add_front(libamdhip64.so.6 hip Hip 6 EMPTY_VERSIONS ${hipVersions})
hostfence_add_front(libamdhip64.so.7 hip Hip 7 CHECKS EMPTY_VERSIONS ${hipVersions})
