hostfence_add_folders(hostfence_preload attach/python)

# The hook lies beside the fronts, where the preloaded library finds it.
set(hookFolder ${PROJECT_SOURCE_DIR}/python)
file(GLOB_RECURSE hookFiles CONFIGURE_DEPENDS RELATIVE ${hookFolder} ${hookFolder}/*.py)
foreach(file IN LISTS hookFiles)
  configure_file(${hookFolder}/${file} ${runtimeFolder}/python/${file} COPYONLY)
endforeach()
