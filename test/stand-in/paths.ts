import { fileURLToPath } from 'node:url';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));

export const buildFolder = pathOf('../../build');
export const standInHip = `${buildFolder}/stand-in/libamdhip64.so`;
export const standInCuda = `${buildFolder}/stand-in/libcuda.so`;

/** The environment in which `hip` and `cuda` are the stand-ins. */
export function standInEnv(...moreOptions) {
  const options = [`hip_library="${standInHip}"`, `cuda_library="${standInCuda}"`, ...moreOptions];
  return { HOSTFENCE_OPTIONS: options.join(':'), CUDACXX: pathOf('compiler') };
}

/** What each ordinal of a stand-in does; see runtime.h. */
export const ordinals = { integrated: 0, discrete: 1, small: 2, getsLost: 3, neverFinishes: 4 };
