// Made-up trees of sys/ and proc/, as Linux lays them out.
export const [mib, gib] = [2 ** 20, 2 ** 30];

function gpuFiles({
  card = 1,
  bus = 0xc5,
  gfx = 110_501,
  carveOut,
  used,
  gtt,
  gttUsed,
  pool,
  board,
  node = card + 1,
}) {
  const device = `sys/class/drm/card${card}/device`;
  const topology = `sys/class/kfd/kfd/topology/nodes/${node}`;
  return {
    [`sys/class/drm/card${card}-DP-1/status`]: 'connected\n',
    [`${device}/vendor`]: '0x1002\n',
    [`${device}/uevent`]: `DRIVER=amdgpu\nPCI_SLOT_NAME=0000:${bus.toString(16).padStart(2, '0')}:00.0\n`,
    [`${device}/mem_info_vram_total`]: carveOut,
    [`${device}/mem_info_vram_used`]: used,
    [`${device}/mem_info_gtt_total`]: gtt,
    [`${device}/mem_info_gtt_used`]: gttUsed,
    [`${device}/mem_info_vram_vendor`]: board && 'samsung\n',
    [`${topology}/properties`]: gfx
      ? `cpu_cores_count 0\nsimd_count 80\ngfx_target_version ${gfx}\nlocation_id ${bus << 8}\ndomain 0\nlocal_mem_size 0\n`
      : undefined,
    [`${topology}/mem_banks/0/properties`]: pool && `heap_type 1\nsize_in_bytes ${pool}\n`,
  };
}

export function linuxFiles({ ram, available, ttm, kernel, cmdline, gpus = [], files = {} }) {
  const line = (name, bytes) =>
    bytes === undefined ? '' : `${name}: ${Math.round(bytes / 1024)} kB\n`;
  return Object.assign(
    {
      'proc/meminfo': line('MemTotal', ram) + line('MemAvailable', available),
      'proc/sys/kernel/osrelease': kernel,
      'proc/cmdline': cmdline,
      'sys/module/ttm/parameters/pages_limit': ttm && ttm / 4096,
      'sys/class/kfd/kfd/topology/nodes/0/properties': 'cpu_cores_count 32\nsimd_count 0\n',
      'sys/class/kfd/kfd/topology/nodes/0/mem_banks/0/properties': 'heap_type 0\nsize_in_bytes 1\n',
    },
    ...gpus.map(gpuFiles),
    files,
  );
}

/** The environment in which a child process takes the tree in `folder` for its machine. */
export const onMachine = (folder) => ({
  NODE_OPTIONS: `--import ${new URL('other-machine.mjs', import.meta.url)}`,
  TEST_MACHINE: folder,
});
