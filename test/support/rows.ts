/** Rows after the first repeat it with another setting, and take long. `test:full` runs them all. */
export const firstRowInCi = (rows) => (process.env.EVERY_ROW ? rows : rows.slice(0, 1));
