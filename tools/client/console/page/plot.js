// Lines and bars, drawn by Chart.js, with a legend and the same numbers as a table.
import {box, element, span} from './dom.js';
import {number} from './format.js';
import {dataTable, numberColumns, swatch} from './widgets.js';

/** @type {Chart | null} A view has one chart at most. */
let chart = null;

/** @param {string} name */
const theme = name => getComputedStyle(document.body).getPropertyValue(name).trim();

const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});

/**
 * @typedef {object} Plot
 * @property {'line' | 'bar'} type
 * @property {string} title
 * @property {string} axis What the points stand for.
 * @property {string[]} ticks Short names of the points.
 * @property {string[]} names Their whole names.
 * @property {Series[]} series
 * @property {boolean} [isUnfinished] The last point's period is not over, so its line is dashed.
 */

/** @param {Series} series @param {Plot} plot */
function dataset({name, color, values, isBelowAxis}, {type, series, isUnfinished}) {
  const ink = theme(color);
  const sign = isBelowAxis ? -1 : 1;
  const data = values.map(value => (value === null ? null : sign * Number(value)));
  if (type === 'bar') {
    return {label: name, data, backgroundColor: ink, borderRadius: 3, maxBarThickness: 56};
  }
  return {
    label: name, data, borderColor: ink, borderWidth: 2, cubicInterpolationMode: 'monotone',
    fill: series.length === 1, backgroundColor: `${ink}1a`, clip: 8,
    pointBackgroundColor: ink, pointHoverRadius: 4,
    // A point with no neighbour has no line to show it.
    pointRadius: data.map((_, i) => ([data[i - 1], data[i + 1]].some(Number.isFinite) ? 0 : 3)),
    segment: {
      borderDash: (/** @type {{p1DataIndex: number}} */ {p1DataIndex}) =>
        (isUnfinished && p1DataIndex === data.length - 1 ? [4, 5] : undefined),
    },
  };
}

/** @param {Plot} plot */
function options({type, names, series}) {
  const font = {family: theme('font-family'), size: 12};
  const ticks = {font, color: theme('--muted'), padding: 8};
  const stacked = type === 'bar';
  const isWhole = series.every(({values}) => values.every(value => !String(value).includes('.')));
  /** @typedef {{dataIndex: number, datasetIndex: number}} Point */
  const callbacks = {
    title: (/** @type {Point[]} */ [point]) => names[point.dataIndex],
    label: (/** @type {Point} */ {datasetIndex, dataIndex}) =>
      `${series[datasetIndex].name}: ${number(series[datasetIndex].values[dataIndex])}`,
    labelColor(/** @type {Point} */ {datasetIndex}) {
      const ink = theme(series[datasetIndex].color);
      return {backgroundColor: ink, borderColor: ink};
    },
  };
  return {
    animation: false,
    maintainAspectRatio: false,
    interaction: {mode: 'index', intersect: false},
    scales: {
      x: {stacked, grid: {display: false, drawBorder: false},
        ticks: {...ticks, padding: 0, maxRotation: 0, autoSkipPadding: 32}},
      y: {stacked, beginAtZero: true,
        grid: {color: theme('--line'), drawBorder: false, drawTicks: false},
        ticks: {...ticks, maxTicksLimit: 7, precision: isWhole ? 0 : undefined,
          callback: (/** @type {number} */ value) => compact.format(value)}},
    },
    plugins: {
      legend: {display: false},
      tooltip: {callbacks, padding: 10, boxPadding: 4, bodySpacing: 5, usePointStyle: true,
        boxWidth: 8, boxHeight: 8, titleFont: font, bodyFont: font, position: 'nearest',
        backgroundColor: theme('--card'), titleColor: theme('--text'), bodyColor: theme('--text'),
        borderColor: theme('--edge'), borderWidth: 1},
    },
  };
}

/** @param {Series} series @param {number} index */
function legendButton({name, color}, index) {
  const toggle = element('button', {'type': 'button', 'aria-pressed': 'true', click() {
    const isVisible = toggle.getAttribute('aria-pressed') === 'false';
    toggle.setAttribute('aria-pressed', String(isVisible));
    if (!chart) return;
    chart.setDatasetVisibility(index, isVisible);
    chart.update();
  }}, swatch(color), span('', name));
  return toggle;
}

/** @param {Plot} plot */
export function chartWithTable(plot) {
  const {type, title, axis, ticks, names, series} = plot;
  const canvas = element('canvas', {'role': 'img', 'aria-label': `${title}. A table follows.`});
  const figure = element('figure', {},
    box('heading', element('h2', {}, title),
      series.length > 1 && box('legend', ...series.map(legendButton))),
    box('plot', canvas));
  if (chart) chart.destroy();
  const datasets = series.map(one => dataset(one, plot));
  chart = new Chart(canvas, {type, data: {labels: ticks, datasets}, options: options(plot)});

  const heads = series.map(({name, color}) => span('', swatch(color), name));
  const lines = names.map((name, i) => [name, ...series.map(({values}) => number(values[i]))]);
  return [figure, dataTable(title, [{head: axis}, ...numberColumns(...heads)], lines)];
}
