"""A trace as the statements of a Triton kernel."""

from fastiou._formulas.tracing.printing import Code, printed
from fastiou._formulas.tracing.symbols import Symbol

_FORMS = {
    "where": "tl.where({}, {}, {})",
    "smaller": "tl.minimum({}, {}, tl.PropagateNan.ALL)",
    "larger": "tl.maximum({}, {}, tl.PropagateNan.ALL)",
    "absolute": "tl.abs({})",
    "rounded_down": "tl.floor({})",
    # These run once a box, and in float64 no target approximates them.
    "cosine": "tl.cos({}.to(tl.float64)).to(REAL)",
    "sine": "tl.sin({}.to(tl.float64)).to(REAL)",
    "remainder_of": "({}.to(tl.float64) % {}.to(tl.float64)).to(REAL)",
}
_FORMS_BY_WIDTH = [
    {  # float32's plain division and root are approximate
        "divide": "tl.div_rn({}, {})",
        "square_root": "tl.sqrt_rn({})",
        "low_bits_as_exponent": "({}.to(tl.uint32, bitcast=True) << 23).to(REAL, bitcast=True)",
        "exponent_as_low_bits": "({}.to(tl.uint32, bitcast=True) >> 23 | 150 << 23).to(REAL, bitcast=True)",
    },
    {
        "square_root": "tl.sqrt({})",
        "low_bits_as_exponent": "({}.to(tl.uint64, bitcast=True) << 52).to(REAL, bitcast=True)",
        "exponent_as_low_bits": "({}.to(tl.uint64, bitcast=True) >> 52 | 1075 << 52).to(REAL, bitcast=True)",
    },
]


def code_of(results: list[Symbol]) -> Code:
    """`REAL` is the working type. Constants have an axis, as the interpreter mistypes comparisons of scalars."""
    return printed(results, "tl.full((1,), {}, REAL)", forms=_FORMS | _FORMS_BY_WIDTH[results[0].trace.is_double])
