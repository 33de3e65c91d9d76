file(GLOB attachments CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/native/attach
  native/attach/*/attachment.cmake)
list(TRANSFORM attachments REPLACE "/.*" "")
# The loader and the linker can put a function of ours in place of a program's.
set(interposes ON)

# Exports from `target` only the symbols that match the other arguments.
function(hostfence_export_only target)
  set(script ${PROJECT_BINARY_DIR}/${target}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${ARGN}; local: *; };\n")
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# Makes `target` pass for another project's library `file`: once it is preloaded, the loader takes it
# for that one. Its symbols get `version`, if that is not empty. The other arguments are versions that
# it only has to know.
function(hostfence_pose_as target file version)
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file})
  target_link_options(${target} PRIVATE LINKER:-soname,${file} LINKER:--as-needed)
  list(TRANSFORM ARGN APPEND " {}" OUTPUT_VARIABLE nodes)
  if(version)
    list(APPEND nodes "${version} { global: *; }")
  endif()
  if(nodes)
    set(script ${PROJECT_BINARY_DIR}/${target}.map)
    file(CONFIGURE OUTPUT ${script} CONTENT "${nodes};\n")
    target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  endif()
endfunction()
