/** The tests of `npm test` that cannot run under Wine: a pattern for `FILE > NAME`, and the reason. */
export const notUnderWine = [];
