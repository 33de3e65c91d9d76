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
option(HOSTFENCE_PORTABLE "Build binaries for other machines, which need no C++ runtime" OFF)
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
if(HOSTFENCE_PORTABLE)
  # A report should have no path of the machine that built them.
  add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}=hostfence)
  add_link_options(-static-libstdc++ -static-libgcc LINKER:--exclude-libs,libstdc++.a:libgcc_eh.a)
endif()
include_directories(BEFORE native native/include)

# Adds the sources of folders under `native` to a target. Each folder is compiled as one unit,
# because most of a file's time goes to the standard library's templates. So the private names of a
# folder's files must differ. A file named `*_main.cpp` is the top of one product, and is left out.
function(hostfence_add_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/native/${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "_main\\.cpp$")
    target_sources(${target} PRIVATE ${sources})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# ---- The sources, compiled once for every library that has them

string(TOLOWER platform/${CMAKE_SYSTEM_NAME} platform)
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/native/${platform})
  message(FATAL_ERROR "hostfence does not run on ${CMAKE_SYSTEM_NAME}")
endif()
include(native/${platform}/linking.cmake)

add_library(hostfence_objects OBJECT)
hostfence_add_folders(hostfence_objects base platform ${platform} core core/check core/guard core/report
  core/trace process device/engine attach attach/capi)

add_library(hostfence_virtual_objects OBJECT)
hostfence_add_folders(hostfence_virtual_objects device device/virtual)
# Kernels read the same memory as several types, and must round alike on every processor.
target_compile_options(hostfence_virtual_objects PRIVATE -fno-strict-aliasing -ffp-contract=off)

# ---- The C library

# Named as libraries, so that a project with only C enabled can link the static one.
set(systemLibraries pthread ${CMAKE_DL_LIBS})
set(cxxRuntime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxxRuntime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|c\\+\\+abi|m)$")
list(REMOVE_DUPLICATES cxxRuntime)
# CMake detects no libraries at all for a compiler whose path has a space in it.
if(NOT cxxRuntime AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(cxxRuntime stdc++ m)
endif()

add_library(hostfence_static STATIC $<TARGET_OBJECTS:hostfence_objects>)
target_link_libraries(hostfence_static
  INTERFACE ${systemLibraries} "$<$<NOT:$<LINK_LANGUAGE:CXX>>:${cxxRuntime}>")

add_library(hostfence_shared SHARED $<TARGET_OBJECTS:hostfence_objects>)
target_link_libraries(hostfence_shared PRIVATE ${systemLibraries})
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

# ---- What `hostfence run` preloads

add_library(hostfence_preload MODULE
  $<TARGET_OBJECTS:hostfence_objects> $<TARGET_OBJECTS:hostfence_virtual_objects>)
target_link_libraries(hostfence_preload PRIVATE ${systemLibraries})

# Each attachment adds its sources to that library, and to these lists the symbols that it exports
# there and the libraries that it installs. The platform comes last, and exports those symbols.
set(preloadExports hostfence_*)
set(installedLibraries hostfence_static hostfence_shared)
# The files that the library needs at run time are in this folder beside it.
if(CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  set(runtimeFolder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hostfence-runtime)
else()
  set(runtimeFolder ${PROJECT_BINARY_DIR}/hostfence-runtime)
endif()
foreach(attachment IN LISTS attachments)
  include(native/attach/${attachment}/attachment.cmake)
endforeach()
include(native/${platform}/platform.cmake)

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
