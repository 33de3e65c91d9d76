hostfence_add_folders(hostfence_preload platform/windows/preload)

# Microsoft's linker makes its own import library of this list.
set(exportList ${PROJECT_BINARY_DIR}/hostfence.def)
target_link_options(hostfence_shared PRIVATE LINKER:--output-def,${exportList})

function(hostfence_finish_node_targets)
  # The imports are delayed, so that they can be found in an executable of any name.
  set(imports ${PROJECT_BINARY_DIR}/libnode.a)
  add_custom_command(OUTPUT ${imports} VERBATIM
    COMMAND ${CMAKE_DLLTOOL} --input-def ${NODE_API_DEFINITIONS} --output-delaylib ${imports})
  target_sources(hostfence_addon PRIVATE ${imports})
  target_link_libraries(hostfence_addon PRIVATE ${imports} delayimp)
  target_sources(hostfence_hiprtc PRIVATE ${PROJECT_SOURCE_DIR}/native/platform/windows/utf8.rc)
endfunction()

if(HOSTFENCE_INSTALL)
  include(GNUInstallDirs)
  install(FILES ${exportList} DESTINATION ${CMAKE_INSTALL_LIBDIR})
  # A static library would suit no compiler but the one that built it.
  list(REMOVE_ITEM installedLibraries hostfence_static)
endif()
