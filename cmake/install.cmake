# The libraries, their headers, and the files by which CMake and pkg-config find them. The installed
# tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(packageFolder ${CMAKE_INSTALL_LIBDIR}/cmake/hostfence)

install(TARGETS ${installedLibraries} EXPORT hostfence
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS hostfence_preload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY native/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

install(EXPORT hostfence NAMESPACE hostfence:: FILE hostfence-targets.cmake
  DESTINATION ${packageFolder})
write_basic_package_version_file(hostfence-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/hostfence-config.cmake ${PROJECT_BINARY_DIR}/hostfence-config-version.cmake
  DESTINATION ${packageFolder})

if(NOT interposes)
  return()
endif()

target_link_options(hostfence_ggml INTERFACE
  $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/libhostfence_ggml.a>)
install(TARGETS ${installedFronts} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/hostfence-runtime)
install(DIRECTORY python DESTINATION ${CMAKE_INSTALL_LIBDIR}/hostfence-runtime
  FILES_MATCHING PATTERN *.py)

set(pkgconfigFolder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH includeFromPkgconfig ${pkgconfigFolder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(runtimeFlags ${cxxRuntime} ${systemLibraries})
list(TRANSFORM runtimeFlags PREPEND -l)
list(JOIN runtimeFlags " " runtimeFlags)
foreach(name IN ITEMS hostfence hostfence-ggml)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
