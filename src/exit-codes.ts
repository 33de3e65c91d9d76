export const exitCodes = {
  /** `demo` did not show the pattern that it is there to show. */
  unexpected: 1,
  badInput: 2,
  finding: 66,
  nothingChecked: 69,
} as const;
