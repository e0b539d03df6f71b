<?php

declare(strict_types=1);

namespace Headgate;

/**
 * @internal One HTTP exchange under one deadline. PHP's http:// wrapper cannot reach a Unix socket, and its timeout
 * starts again with every read.
 */
final class Connection
{
    private const MAX_ANSWER_BYTES = 1 << 20;

    /**
     * @param string $remote tcp://host:port or unix:///path
     * @return array{int, mixed} The status and the decoded body.
     */
    public static function post(string $remote, ?string $token, string $json, int $timeoutMs): array
    {
        $deadline = hrtime(true) / 1e9 + $timeoutMs / 1000;
        $request = "POST /v1/check HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
            . ($token === null ? '' : "Authorization: Bearer $token\r\n")
            . "Content-Type: application/json\r\nContent-Length: " . strlen($json) . "\r\n\r\n$json";

        // A framework's error handler may turn even a silenced warning into an exception.
        set_error_handler(fn (int $level, string $message) => throw new Unavailable($message));
        try {
            $socket = stream_socket_client($remote, timeout: $timeoutMs / 1000);
            stream_set_blocking($socket, false);
            $answer = self::exchange($socket, $request, $deadline);
        } finally {
            restore_error_handler();
        }
        if (!preg_match('~^HTTP/1\.[01] (\d{3}).*?\r\n\r\n~s', $answer, $head)) {
            throw new Unavailable('the answer is not HTTP');
        }

        return [(int) $head[1], json_decode(substr($answer, strlen($head[0])), true)];
    }

    /** @param resource $socket */
    private static function exchange($socket, string $request, float $deadline): string
    {
        while ($request !== '') {
            $request = substr($request, (int) fwrite($socket, $request));
            if ($request !== '') {
                self::await([], [$socket], $deadline);
            }
        }
        $answer = '';
        while (!feof($socket) && strlen($answer) < self::MAX_ANSWER_BYTES) {
            self::await([$socket], [], $deadline);
            $answer .= stream_get_contents($socket, self::MAX_ANSWER_BYTES);
        }

        return $answer;
    }

    private static function await(array $read, array $write, float $deadline): void
    {
        $except = null;
        $leftMicroseconds = (int) (($deadline - hrtime(true) / 1e9) * 1e6);
        if ($leftMicroseconds <= 0 || !stream_select($read, $write, $except, 0, $leftMicroseconds)) {
            throw new Unavailable('no answer within the timeout');
        }
    }
}
