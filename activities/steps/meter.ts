import { formatUsd, toMicroUsd, toUsd } from "../../domain/money.ts";
import type { Charge } from "../../domain/record.ts";
import type { Budget } from "../../domain/spec.ts";
import type { Payer } from "../../infra/store/ledger.ts";
import type { Store } from "../../infra/store/store.ts";
import type { Meter } from "../engines/turn-types.ts";

/** An agent past its cap is not left running while the store is slow or down. */
const SLOW_WRITE_MS = 200;

const REWRITE_AFTER_MS = 1000;

interface Cap {
  name: keyof Budget;
  limit: number;
  used: number;
}

const tokensOf = (charge?: Charge) =>
  charge ? charge.inputTokens + charge.cacheReadTokens + charge.cacheWriteTokens + charge.outputTokens : 0;

/** The cost watchdog of one step: it writes the ledger, and trips when a cap is crossed. */
export class LedgerMeter implements Meter {
  private readonly charges = new Map<string, Charge>();
  /** Whether the total is a plan's, which other loops draw on too. */
  private shared = false;
  private readonly tripped = new AbortController();
  readonly crossed: AbortSignal = this.tripped.signal;

  private constructor(
    private readonly store: Store,
    private readonly payer: Payer,
    private readonly caps: { iteration: Cap; total: Cap; tokens: Cap },
  ) {}

  static async open(store: Store, payer: Payer, budget: Budget): Promise<LedgerMeter> {
    const spent = await store.ledger.sums(payer.loopId, payer.n, Date.now());
    const meter = new LedgerMeter(store, payer, {
      iteration: {
        name: "maxCostUsdPerIteration",
        limit: toMicroUsd(budget.maxCostUsdPerIteration),
        used: spent.iteration,
      },
      total: { name: "maxCostUsdTotal", limit: toMicroUsd(budget.maxCostUsdTotal), used: spent.total },
      tokens: { name: "maxTokens", limit: budget.maxTokens ?? Number.POSITIVE_INFINITY, used: spent.tokens },
    });
    meter.shared = await meter.readShared();
    return meter;
  }

  /** True when only the plan's budget is used up, which the owner may yet raise. */
  get waitsForPlan(): boolean {
    const { total, iteration } = this.caps;
    return this.shared && total.used >= total.limit && iteration.used <= iteration.limit;
  }

  get exhausted(): boolean {
    return Object.values(this.caps).some(({ used, limit }) => used >= limit);
  }

  get overspent(): boolean {
    return Object.values(this.caps).some(({ used, limit }) => used > limit);
  }

  get iterationUsd(): number {
    return toUsd(this.caps.iteration.used);
  }

  get totalUsd(): number {
    return toUsd(this.caps.total.used);
  }

  /** The cap that is used up, in words. */
  get reason(): string {
    const { name, used, limit } = Object.values(this.caps).find((cap) => cap.used >= cap.limit) ?? this.caps.iteration;
    const amount = (value: number) => (name === "maxTokens" ? `${value} tokens` : formatUsd(toUsd(value)));
    return `${amount(used)} spent; ${name} is ${amount(limit)}`;
  }

  async reserve(estimate: Charge): Promise<void> {
    await this.store.ledger.write(this.payer, estimate, "reserved");
    await this.store.sync();
    if (this.shared) await this.readShared();
  }

  release(id: string): Promise<void> {
    return this.store.ledger.release(this.payer.loopId, id);
  }

  async charge(charge: Charge): Promise<void> {
    // Counted before it is written, so that no other call is forwarded while the write is under way.
    const replaced = this.charges.get(charge.id);
    this.charges.set(charge.id, charge);
    const added = charge.microUsd - (replaced?.microUsd ?? 0);
    this.caps.iteration.used += added;
    this.caps.total.used += added;
    this.caps.tokens.used += tokensOf(charge) - tokensOf(replaced);
    const trip = () => this.overspent && this.tripped.abort();
    const slow = setTimeout(trip, SLOW_WRITE_MS);
    const write = () => this.store.ledger.write(this.payer, this.charges.get(charge.id) ?? charge, "settled");
    try {
      // A write that was under way when the store went down fails. The next waits for it to come back.
      await write().catch(write);
      if (this.shared) await this.readShared();
    } catch (error) {
      // The turn ends here, as on a full disk, but the money is spent.
      const writeLater = () => void setTimeout(() => write().catch(writeLater), REWRITE_AFTER_MS).unref();
      writeLater();
      throw error;
    } finally {
      clearTimeout(slow);
      trip();
    }
    await this.store.sync();
  }

  /** Takes in what the plan's other loops have spent, on any worker. False outside a plan. */
  private async readShared(): Promise<boolean> {
    const latest = (await this.store.ledger.shared(this.payer.loopId, Date.now()))?.total;
    const { total } = this.caps;
    if (latest) Object.assign(total, { limit: latest.limit, used: Math.max(total.used, latest.used) });
    return Boolean(latest);
  }
}
