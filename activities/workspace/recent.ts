/** Remembers the last few results of slow work, sharing work in flight. A failure is not remembered. */
export class Recent<Value> {
  private readonly values = new Map<string, Promise<Value>>();

  constructor(private readonly size: number) {}

  /** One key must always make one type. */
  get<Made extends Value>(key: string, make: () => Promise<Made>): Promise<Made> {
    const value = (this.values.get(key) as Promise<Made> | undefined) ?? make();
    this.values.delete(key);
    this.values.set(key, value);
    value.catch(() => this.values.get(key) === value && this.values.delete(key));
    for (const oldest of this.values.keys()) {
      if (this.values.size <= this.size) break;
      this.values.delete(oldest);
    }
    return value;
  }
}
