hostfence_export_only(hostfence_shared hostfence_*)
hostfence_add_folders(hostfence_preload platform/linux/preload)
hostfence_export_only(hostfence_preload ${preloadExports}
  sigaction signal __sysv_signal sigprocmask pthread_sigmask
  read readv pread* recv recvfrom fread fread_unlocked __*read*_chk __recv_chk
  write writev pwrite pwrite64 send sendto fwrite)

function(hostfence_finish_node_targets)
  # The signal handler must outlive a worker thread that loaded the addon.
  target_link_options(hostfence_addon PRIVATE LINKER:-z,nodelete)
  # An undefined symbol in a preloaded library would break every process of a run.
  target_link_options(hostfence_preload PRIVATE LINKER:-z,defs)
endfunction()
