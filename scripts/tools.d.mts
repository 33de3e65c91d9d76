// For the benchmark, which is TypeScript. Each installs its tool if need be, and gives its folder.
export function llamaPrefix(build?: number): string;
export function pytorchPrefix(): string;
export function threadSanitizerPrefix(): string;
export function cudaPrefix(): string;
export function pytorchCudaPrefix(): string;
