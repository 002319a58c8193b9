"""Angles that keep their unit until they are used, so that whole degrees stay exact."""

import math
from dataclasses import dataclass

from fastiou._formulas.primitives import cos_and_sin, floor, real, remainder


@dataclass(eq=False)
class Angle:
    """It turns +x towards +y."""

    value: real
    in_degrees: bool = False

    def radians(self) -> real:
        return self.value * (math.pi / 180) if self.in_degrees else self.value

    def degrees(self) -> real:
        return self.value if self.in_degrees else self.value * (180 / math.pi)

    def cos_and_sin(self) -> tuple[real, real]:
        if not self.in_degrees:
            return cos_and_sin(self.value)
        # Whole quarter turns are taken out exactly, and put back by their own cosine and sine, which are 0 or ±1.
        within = remainder(self.value, 360)
        quarters = floor(within / 90 + 0.5)
        cos, sin = cos_and_sin((within - 90 * quarters) * (math.pi / 180))
        quarters = quarters - 4 * floor(quarters / 4 + 0.5)
        quarter_cos, quarter_sin = 1 - abs(quarters), quarters * (2 - abs(quarters))
        return cos * quarter_cos - sin * quarter_sin, sin * quarter_cos + cos * quarter_sin


def wrapped(radians: real, lowest: real, period: float) -> real:
    """Into [lowest, lowest + period)."""
    return radians - period * floor((radians - lowest) / period)
