// How values are shown. Digits are only ever regrouped, so no number is rounded on its way.

/** A byte that is not UTF-8 arrives as a private character, U+10FE00 above its value. */
export const STRAY_BYTES = /[\u{10fe80}-\u{10feff}]/gu;

/** @param {string} text */
export const byteLength = text => new TextEncoder().encode(text.replace(STRAY_BYTES, '?')).length;

/**
 * Such as \x1b.
 * @param {number} byte
 */
export const hexEscape = byte => `\\x${byte.toString(16).padStart(2, '0')}`;

/** @param {string} character */
export const strayByte = character => Number(character.codePointAt(0)) & 0xff;

/**
 * A name or value from the data, with what would be unseen spelled out.
 * @param {Reply} value
 */
export function label(value) {
  if (value === null) return '(no value)';
  if (value === '') return '(empty)';
  return String(value)
    .replace(STRAY_BYTES, character => hexEscape(strayByte(character)))
    .replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, character => {
      const code = character.charCodeAt(0);
      return code < 0x100 ? hexEscape(code) : `\\u${code.toString(16)}`;
    });
}

/** @param {string | number | bigint | null} value */
export function number(value) {
  if (value === null) return '–';
  return String(value).replace(/\d+/, whole => BigInt(whole).toLocaleString('en'));
}

/**
 * Such as "1 row" or "1,200 rows".
 * @param {string | number} value
 * @param {string} noun
 */
export const count = (value, noun) => `${number(value)} ${noun}${Number(value) === 1 ? '' : 's'}`;

/** @param {Iterable<string>} values */
export const sum = values => String([...values].reduce((all, one) => all + BigInt(one), 0n));

/**
 * From 0 to 1.
 * @param {string | number | null} part
 * @param {string | number | null} whole
 */
export const share = (part, whole) => (Number(whole) > 0 ? Number(part) / Number(whole) : 0);

/** @param {number} fraction */
export const percent = fraction => `${(100 * fraction).toFixed(1)}%`;

/** @param {string | number | undefined} value */
export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(Number(value), 1)) / 3));
  if (power === 0) return `${value} B`;
  return `${(Number(value) / 1000 ** power).toFixed(1)} ${' kMGT'[power]}B`;
}

/** @param {string} text */
export const capitalized = text => text[0].toUpperCase() + text.slice(1).toLowerCase();

const MONTHS = 'Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec'.split(' ');

/**
 * Such as "3 Nov 2026", or "Nov 2026" for a month.
 * @param {string} day
 */
export function period(day, per = 'DAY', hasYear = true) {
  const [year, month, date] = day.split('-').map(Number);
  if (per === 'MONTH') return `${MONTHS[month - 1]} ${year}`;
  return `${date} ${MONTHS[month - 1]}${hasYear ? ` ${year}` : ''}`;
}
