<?php

declare(strict_types=1);

namespace Headgate;

/** @internal The daemon gave no decision. The client catches this and decides without it. */
final class Unavailable extends \RuntimeException
{
}
