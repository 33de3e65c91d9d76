// All that hostfence needs of an operating system. Code outside this folder imports it from here, so
// another system takes a folder beside `linux`, and a choice between the two in this file.
export * from './linux/descendants.js';
export * from './linux/files.js';
export * from './linux/gpus.js';
export * from './linux/host-memory.js';
export * from './linux/libraries.js';
export * from './linux/preload.js';
export * from './linux/processes.js';
