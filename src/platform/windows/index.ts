export * from './descendants.js';
export * from './files.js';
export * from './gpus.js';
export * from './host-memory.js';
export * from './libraries.js';
export * from './preload.js';
export * from './processes.js';
export * from './shells.js';
