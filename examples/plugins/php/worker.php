<?php
// A persistent worker: the application boots once, then trades one JSON line per job.

// Boot here, for example: require __DIR__ . '/vendor/autoload.php';

/** @param array<string, mixed> $payload */
function handle(array $payload): string
{
    $name = $payload['name'] ?? throw new InvalidArgumentException('payload: name is missing');
    return "Hello, $name";
}

while (($line = fgets(STDIN)) !== false) {
    if (trim($line) === '') {
        continue; // Input may end with a space.
    }
    $job = json_decode($line, true, flags: JSON_BIGINT_AS_STRING | JSON_THROW_ON_ERROR);
    try {
        $reply = ['result' => handle((array) ($job['payload'] ?? []))];
    } catch (Throwable $e) {
        $reply = ['error' => $e->getMessage(), 'permanent' => $e instanceof InvalidArgumentException];
    }
    // The first newline ends whatever the application may have echoed.
    echo "\n", json_encode(['id' => $job['id']] + $reply, JSON_INVALID_UTF8_SUBSTITUTE | JSON_THROW_ON_ERROR), "\n";
}
