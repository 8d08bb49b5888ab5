/** The values of the label `trouble`, on which the controller's metrics, the alerts and the dashboard agree. */

export const HOST_TROUBLES = ["Refused", "Contested", "CutOffTrying", "CertificateEnding", "Quiet"] as const;
export type HostTrouble = (typeof HOST_TROUBLES)[number];

export const POOL_TROUBLES = ["Short", "Paused", "Unfenceable"] as const;
export type PoolTrouble = (typeof POOL_TROUBLES)[number];

/** How many hosts get a series of their own for one trouble. The rest are only counted. */
export const MAX_NAMED = 100;
