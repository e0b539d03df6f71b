export interface Reading {
  value: number;
  /** When the value was measured, on Redis's clock. A reading that was not refreshed keeps its time. */
  atMs: number;
}

/** What one agent last reported. A signal is in `signals` or in `failures`, or does not apply to the node. */
export interface NodeSample {
  node: string;
  atMs: number;
  startedAtMs: number;
  /** How many cores the node may use. */
  cores: number;
  signals: Record<string, Reading>;
  failures: Record<string, string>;
  /** The version of the policy in this node's own file. */
  policyVersion: string;
}
