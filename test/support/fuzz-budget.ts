/** What CI fuzzes. Every mutant must fail within it. */
export const ciRuns = 300;
export const ciFuzz = ['fuzz', '--seed', '1', '--runs', String(ciRuns), '--json'];
