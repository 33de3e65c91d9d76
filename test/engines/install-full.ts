import { lavapipePrefix, llamaPrefix } from '../../scripts/tools.mjs';

export function setup(project) {
  project.provide('llamaPrefix', llamaPrefix());
  project.provide('lavapipePrefix', lavapipePrefix());
}
