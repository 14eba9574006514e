/** A reply of the server. Numbers are strings, and a map's keys and values alternate. */
type Reply = string | null | Reply[];

/** The lines of a grid, without the one that names its columns. */
type Lines = (string | null)[][];

type Content = Node | string | null | false;

/** What RT.INFO says of a table. The maps go from names to types, counts or bytes. */
interface Table {
  name: string;
  timezone: string;
  rows: string;
  fields: Map<string, string>;
  properties: Map<string, string>;
  events: Map<string, string>;
  memory: Map<string, string>;
  firstDay: string | null;
  lastDay: string | null;
  keptFrom: string | null;
  detailFrom: string | null;
}

/** A page of the console. */
interface View {
  name: string;
  title: string;
  about: string;
  render(): Promise<Content[]>;
}

interface Series {
  name: string;
  color: string;
  values: (string | null)[];
  isBelowAxis?: boolean;
}

/** A completion replaces what stands between `start` and the caret. */
interface Completions {
  start: number;
  choices: {text: string; kind: string}[];
}

/** The part of Chart.js that is used here. */
declare class Chart {
  constructor(canvas: HTMLCanvasElement, configuration: object);
  destroy(): void;
  setDatasetVisibility(index: number, isVisible: boolean): void;
  update(): void;
}
