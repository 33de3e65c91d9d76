import { cudaPrefix, hipHeadersPrefix, hipPrefix, llamaPrefix } from '../../scripts/tools.mjs';

export function setup(project) {
  for (const [name, install] of Object.entries({
    llamaPrefix,
    hipPrefix,
    hipHeadersPrefix,
    cudaPrefix,
  })) {
    project.provide(name, install());
  }
}
