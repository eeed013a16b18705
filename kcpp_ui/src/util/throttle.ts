export interface Throttled {
  /** Asks for a run; all requests within the interval share one. */
  schedule(): void;
  /** Runs now if a run is pending. */
  flush(): void;
}

export function throttle(action: () => void, intervalMs: number): Throttled {
  let timer: number | undefined;

  function flush() {
    if (timer === undefined) return;
    window.clearTimeout(timer);
    timer = undefined;
    action();
  }

  function schedule() {
    timer ??= window.setTimeout(flush, intervalMs);
  }

  return { schedule, flush };
}
