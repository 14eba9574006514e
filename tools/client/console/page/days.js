// Arithmetic on days, which are strings such as 2026-11-01.

const DAY_MS = 86400000;

/** @param {string} from @param {string} to */
export const daysBetween = (from, to) => (Date.parse(to) - Date.parse(from)) / DAY_MS;

/** @param {string} day @param {number} days */
export function addDays(day, days) {
  return new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);
}

/** In the browser's zone. */
export function today() {
  const now = new Date();
  return new Date(now.getTime() - now.getTimezoneOffset() * 60000).toISOString().slice(0, 10);
}

/** @param {string} day @param {string} per */
export function periodStart(day, per) {
  if (per === 'MONTH') return `${day.slice(0, 8)}01`;
  return per === 'WEEK' ? addDays(day, -((new Date(day).getUTCDay() + 6) % 7)) : day;
}

/**
 * The first day of the period after the one that holds `day`.
 * @type {typeof periodStart}
 */
export function nextPeriod(day, per) {
  const longest = per === 'MONTH' ? 31 : per === 'WEEK' ? 7 : 1;
  return periodStart(addDays(periodStart(day, per), longest), per);
}

/** @param {string} from @param {string} to @param {string} per */
export function periodsOver(from, to, per) {
  const periods = [];
  // Dates are compared as numbers, since the year 10000 would sort first as text.
  for (let day = periodStart(from, per); Date.parse(day) <= Date.parse(to);) {
    periods.push(day);
    day = nextPeriod(day, per);
  }
  return periods;
}
