/** Each bucket is 10% wider than the last, so a percentile is off by 5% at most. */
const GROWTH = 1.1;

export function latencyBucket(ms: number): number {
  return Math.round(Math.log(Math.max(1, ms)) / Math.log(GROWTH));
}

/** The latency that `share` of the attempts stayed within, from their count in each bucket. */
export function latencyPercentile(counts: Map<number, number>, share: number): number | null {
  const buckets = [...counts].toSorted(([a], [b]) => a - b);
  let remaining = Math.ceil(buckets.reduce((sum, [, count]) => sum + count, 0) * share);
  const found = buckets.find(([, count]) => (remaining -= count) <= 0);
  return found ? Math.round(GROWTH ** found[0]) : null;
}
