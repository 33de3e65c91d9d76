include("${CMAKE_CURRENT_LIST_DIR}/hostfence-targets.cmake")

# A project of several shared libraries needs the shared one, or each would have its own checker.
if(NOT TARGET hostfence::hostfence)
  add_library(hostfence::hostfence INTERFACE IMPORTED)
  if(BUILD_SHARED_LIBS OR NOT TARGET hostfence::static)
    target_link_libraries(hostfence::hostfence INTERFACE hostfence::shared)
  else()
    target_link_libraries(hostfence::hostfence INTERFACE hostfence::static)
  endif()
endif()
