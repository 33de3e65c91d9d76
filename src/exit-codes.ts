export const exitCodes = {
  /** `demo` did not show its pattern, or a check of `selftest` failed. */
  unexpected: 1,
  badInput: 2,
  finding: 66,
  nothingChecked: 69,
} as const;
