hostfence_export_only(hostfence_shared hostfence_*)
hostfence_add_folders(hostfence_preload platform/linux/preload)
hostfence_export_only(hostfence_preload ${preloadExports}
  sigaction signal __sysv_signal sigprocmask pthread_sigmask
  read readv pread* recv recvfrom fread fread_unlocked __*read*_chk __recv_chk
  write writev pwrite pwrite64 send sendto fwrite)
