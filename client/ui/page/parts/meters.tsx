import { formatUsd } from "../../../../domain/money.ts";

/** Warns as it nears the cap, unless it measures `progress`. */
function Meter({ used, cap, label, progress }: { used: number; cap: number; label: string; progress?: boolean }) {
  const tone = progress ? "good" : used >= cap * 0.9 ? "warn" : "busy";
  return <progress class={tone} value={used} max={cap} aria-label={label} />;
}

export function Spend({ usd, cap }: { usd: number; cap: number | undefined }) {
  return (
    <span class="spend">
      <span>
        {formatUsd(usd)} {cap && <span class="muted">of {formatUsd(cap)}</span>}
      </span>
      {cap && <Meter used={usd} cap={cap} label="Spend against the cap" />}
    </span>
  );
}

interface GaugeProps {
  name: string;
  used: number;
  cap: number;
  progress?: boolean;
  as?(amount: number): string;
}

export function Gauge({ name, as = String, ...meter }: GaugeProps) {
  const { used, cap } = meter;
  return (
    <div class="gauge">
      <h2>{name}</h2>
      <p>
        <strong>{as(used)}</strong> <span class="muted">of {as(cap)}</span>
      </p>
      <Meter {...meter} label={name} />
    </div>
  );
}
