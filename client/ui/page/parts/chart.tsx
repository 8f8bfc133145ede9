import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { formatUsd } from "../../../../domain/money.ts";

const HEIGHT = 136;
const TOLD_VALUES = 30;
const FONT = "11px Inter, system-ui, sans-serif";
const WHOLE_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000];

interface ChartProps {
  title: string;
  /** Whole numbers, such as iterations or days. */
  x: number[];
  nameOf(x: number): string;
  usd: number[];
  failing?: (number | null)[];
  onPick?(x: number): void;
}

/** Spend as bars and, on a second scale, failing gates as a line. */
export function SpendChart(props: ChartProps) {
  const { title, x, nameOf, usd, failing } = props;
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const latest = useRef(props);
  latest.current = props;
  const [pointed, setPointed] = useState<number | null>(null);
  const data: uPlot.AlignedData = failing ? [x, usd, failing] : [x, usd];

  useEffect(() => {
    const element = box.current as HTMLElement;
    const chart = new uPlot(optionsFor(element, latest.current, setPointed), data, element);
    plot.current = chart;
    chart.over.onclick = () => {
      const picked = latest.current.x[chart.cursor.idx ?? -1];
      if (picked !== undefined) latest.current.onPick?.(picked);
    };
    const resized = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: HEIGHT }));
    resized.observe(element);
    const dark = matchMedia("(prefers-color-scheme: dark)");
    dark.onchange = () => chart.redraw();
    return () => {
      dark.onchange = null;
      resized.disconnect();
      chart.destroy();
    };
  }, []);
  useEffect(() => plot.current?.setData(data), [JSON.stringify(data)]);

  const at = pointed ?? -1;
  return (
    <figure class="chart">
      <figcaption class="row">
        <h2>{at in x ? `${title}: ${nameOf(x[at] ?? 0)}` : title}</h2>
        <span class="key end busy">{at in usd ? formatUsd(usd[at] ?? 0) : "Spend"}</span>
        {failing && <span class="key bad">{at in failing ? `${failing[at] ?? "–"} failing` : "Failing gates"}</span>}
      </figcaption>
      <div ref={box} role="img" aria-label={inWords(props)} />
    </figure>
  );
}

/** The latest of the chart's values, for a reader who cannot see it. */
function inWords({ x, nameOf, usd, failing }: ChartProps): string {
  const told = x.flatMap((each, at) => {
    const [spent = 0, red] = [usd[at], failing?.[at]];
    return spent || red ? `${nameOf(each)}: ${formatUsd(spent)}${red ? `, ${red} failing` : ""}` : [];
  });
  return told.slice(-TOLD_VALUES).join("; ") || "Nothing spent";
}

function optionsFor(element: HTMLElement, { nameOf, failing }: ChartProps, onPoint: (at: number | null) => void) {
  // Asked at each drawing, so the canvas follows the theme.
  const colour = (name: string) => () => getComputedStyle(element).getPropertyValue(`--${name}`);
  const axis = { stroke: colour("muted"), font: FONT, ticks: { show: false }, grid: { show: false }, gap: 4 };
  const options: uPlot.Options = {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [8, failing ? 0 : 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? null)] },
    scales: {
      x: { time: false, range: ({ data: [x] }) => [(x[0] ?? 1) - 0.5, Math.max(x[x.length - 1] ?? 1, 5) + 0.5] },
      y: { range: (_, __, max) => [0, max * 1.1 || 1] },
      gates: { range: (_, __, max) => [0, Math.max(max, 1) * 1.1] },
    },
    axes: [
      {
        ...axis,
        size: 22,
        incrs: WHOLE_STEPS,
        values: ({ data: [x] }, ticks) => ticks.map((tick) => (tick > (x[x.length - 1] ?? 0) ? "" : nameOf(tick))),
      },
      {
        ...axis,
        size: 50,
        space: 28,
        grid: { stroke: colour("line"), width: 1 },
        values: (_, ticks) => ticks.map(formatUsd),
      },
      { ...axis, show: !!failing, scale: "gates", side: 1, size: 24, space: 24, incrs: WHOLE_STEPS },
    ],
    series: [
      {},
      { fill: colour("bar"), width: 0, paths: uPlot.paths.bars?.({ size: [0.6, 32] }), points: { show: false } },
    ],
  };
  const line = { scale: "gates", stroke: colour("bad"), width: 1.5, spanGaps: true };
  if (failing) options.series.push({ ...line, points: { size: 6, fill: colour("bad") } });
  return options;
}
