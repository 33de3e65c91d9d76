import { engineTools } from '../../scripts/tools.mjs';

export function setup(project) {
  for (const [name, folder] of Object.entries(engineTools())) project.provide(name, folder);
}
