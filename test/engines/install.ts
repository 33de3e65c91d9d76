import {
  cudaPrefix,
  hipHeadersPrefix,
  hipPrefix,
  llamaPrefix,
  nodeLlamaPrefix,
  whisperPrefix,
  writersPrefix,
} from '../../scripts/tools.mjs';

export function setup(project) {
  const tools = {
    llamaPrefix,
    whisperPrefix,
    writersPrefix,
    hipPrefix,
    hipHeadersPrefix,
    cudaPrefix,
  };
  for (const [name, install] of Object.entries(tools)) project.provide(name, install());
  for (const build of [6999, 7880]) project.provide(`llama ${build}`, llamaPrefix(build));
  for (const version of ['3.21.1', '3.22.3']) {
    project.provide(`node-llama-cpp ${version}`, nodeLlamaPrefix(version));
  }
}
