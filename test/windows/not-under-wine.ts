const noCompiler = 'it compiles a kernel, and Wine has no C++ compiler';
const noLinks = 'Wine makes no symbolic links';

/** The tests of `npm test` that cannot run under Wine: a pattern for `FILE > NAME`, and the reason. */
export const notUnderWine = [
  [/custom-ops\.device\.test\.ts/, noCompiler],
  [/the example in docs\/custom-ops\.md/, noCompiler],
  [/a user\\?'s op (compiles and runs|that a device lacks is compiled)/, noCompiler],
  [/a planted fault leads to its line/, noLinks],
  [/a KFD node joins its card by render minor/, noLinks],
  [/may lead through a subfolder or a link/, noLinks],
  [/over HTTP it serves clients/, 'Node cannot connect a socket under Wine 8'],
  [/platform\/libraries\.test\.ts/, "it is about Linux's folders; memory.test.ts has Windows's"],
  [/package\/imports\.test\.ts/, "it checks the source, with Linux's linter"],
  [/buffers past the limit of the trap guard/, 'only Linux has that limit'],
  [/abort_on_error raises SIGABRT/, 'Windows has no signals'],
  [/never tries more than the host has now/, "its host is smaller than Windows's margin"],
];
