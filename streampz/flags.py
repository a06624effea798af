"""The bits of a result's `flags`. Their values are part of the message format."""

from enum import IntFlag


class Flag(IntFlag):
    MISSING_BAND = 1
    NON_DETECTION = 2
    OUTSIDE_TRAINING = 4
    GRID_EDGE = 8
    NO_ESTIMATE = 16
    BAD_INPUT = 32
    COARSE = 64
    NO_HOST = 128
    STAR = 256
    ASTEROID = 512
    AMBIGUOUS_HOST = 1024
    NUCLEAR = 2048
    OUTSIDE_FOOTPRINT = 4096
