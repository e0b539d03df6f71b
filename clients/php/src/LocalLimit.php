<?php

declare(strict_types=1);

namespace Headgate;

/** A fixed window in APCu for while the daemon is down. One PHP-FPM master's workers share it; hosts do not. */
final class LocalLimit
{
    /** @param list<string> $per The attributes that get a counter for each value. None: one counter for all. */
    public function __construct(
        private readonly int $limit,
        private readonly int $windowSeconds,
        private readonly array $per = [],
    ) {
        if ($limit < 0 || $windowSeconds < 1) {
            throw new \InvalidArgumentException('LocalLimit needs a limit of 0 or more and windowSeconds of 1 or more.');
        }
    }

    /** @internal */
    public function check(array $attributes, int $cost): Decision
    {
        $windowMs = $this->windowSeconds * 1000;
        $nowMs = (int) (microtime(true) * 1000);
        $resetMs = $windowMs - $nowMs % $windowMs;
        $values = array_map(fn (string $name) => (string) ($attributes[$name] ?? ''), $this->per);
        $counter = [$this->limit, $windowMs, intdiv($nowMs, $windowMs), $this->per, $values];
        $key = 'headgate:' . hash('sha256', serialize($counter));

        $spent = (int) apcu_inc($key, $cost, $stored, $this->windowSeconds + 1);
        if ($spent <= $this->limit) {
            return new Decision(true, 'local', $this->limit, $this->limit - $spent, 0, $resetMs, degraded: true);
        }
        $remaining = max(0, $this->limit - (int) apcu_dec($key, $cost, $stored, $this->windowSeconds + 1));
        $retryAfter = (int) ceil($resetMs / 1000);

        return new Decision(
            false,
            'local',
            $this->limit,
            $remaining,
            $resetMs,
            $resetMs,
            degraded: true,
            reason: 'limit',
            headers: ['retry-after' => "$retryAfter", 'content-type' => 'application/problem+json'],
            body: json_encode(['title' => 'Too Many Requests', 'status' => 429, 'retryAfter' => $retryAfter]),
        );
    }
}
