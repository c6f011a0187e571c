"""Vector instructions for Numba, whose own vectoriser will not keep a tile in registers.

Pointers are to float32, to uint16 holding bfloat16, or to uint32 holding a pair of bfloat16.
Sums are always in float32. Throughout, `b` is LLVM's instruction builder.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

FEATURES = binding.get_host_cpu_features()
# A vector is two registers, so that one load of bfloat16 fills it.
LANES = 32 if FEATURES.get("avx512f") else 16
# AMD multiplies pairs of bfloat16 at twice the speed of float32. Intel takes longer over them.
FAST_PAIRS = bool(FEATURES.get("avx512bf16") and FEATURES.get("sse4a"))
# In bytes.
CACHE_LINE = 64

_I32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_WORDS = ir.VectorType(_I32, LANES)
_PAIRS = ir.VectorType(_I32, LANES // 2)
# The bits of a float32 that a bfloat16 keeps.
_HIGH_HALF = -0x10000
_LN_2 = 0.6931471805599453
_EXPONENT_BIAS = 127
_MANTISSA_BITS = 23


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


vector = _Vector()


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _instruction(signature: Any, emit: Any) -> Any:
    """Wrap `emit`, which takes the builder and the arguments, as Numba wants an intrinsic."""
    return signature, lambda context, builder, _, args: emit(builder, *args)


def _call(b: Any, name: str, result: Any, *args: Any, **options: Any) -> Any:
    """Call one of LLVM's own intrinsics."""
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return b.call(cgutils.get_or_insert_function(b.module, kind, name), args, **options)


def _shuffle(b: Any, first: Any, second: Any, lanes: Any) -> Any:
    order = list(lanes)
    return b.shuffle_vector(first, second, ir.VectorType(_I32, len(order))(order))


def _splat(b: Any, value: Any) -> Any:
    one = b.insert_element(_FLOATS(ir.Undefined), value, _I32(0))
    return _shuffle(b, one, one, [0] * LANES)


def _fma(b: Any, x: Any, y: Any, z: Any) -> Any:
    return _call(b, f"llvm.fmuladd.v{LANES}f32", _FLOATS, x, y, z)


def _dot_pairs(b: Any, x: Any, y: Any, z: Any) -> Any:
    # LLVM upgrades this older signature, which llvmlite can spell.
    name = "llvm.x86.avx512bf16.dpbf16ps.512"
    half = ir.VectorType(ir.FloatType(), LANES // 2)
    halves = []
    for lanes in (range(LANES // 2), range(LANES // 2, LANES)):
        xs, ys, zs = (_shuffle(b, value, value, lanes) for value in (x, y, z))
        halves.append(_call(b, name, half, zs, b.bitcast(xs, _PAIRS), b.bitcast(ys, _PAIRS)))
    return _shuffle(b, halves[0], halves[1], range(LANES))


def _at(b: Any, base: Any, index: Any, kind: Any) -> Any:
    """Point to `base[index]`, as a `kind`."""
    return b.bitcast(b.gep(base, [index]), kind.as_pointer())


@intrinsic
def pointer(_: Any, address: Any, dtype: Any) -> Any:
    """Cast an integer address to a pointer to `dtype`."""
    result = types.CPointer(dtype.instance_type)

    def emit(context: Any, b: Any, _: Any, args: Any) -> Any:
        return b.inttoptr(args[0], context.get_value_type(result))

    return result(address, dtype), emit


@intrinsic
def load(_: Any, base: Any, index: Any) -> Any:
    """Read LANES values. In bfloat16 the evens come first, which is cheapest; `store` undoes it."""

    def emit(b: Any, at: Any, i: Any) -> Any:
        if base.dtype != types.uint16:
            return b.load(_at(b, at, i, _FLOATS), align=4)
        pairs = b.load(_at(b, at, i, _PAIRS), align=2)
        evens = b.shl(pairs, _PAIRS(16))
        odds = b.and_(pairs, _PAIRS(_HIGH_HALF))
        return b.bitcast(_shuffle(b, evens, odds, range(LANES)), _FLOATS)

    return _instruction(vector(base, types.intp), emit)


@intrinsic
def store(_: Any, base: Any, index: Any, value: Any) -> Any:
    """Write LANES values, rounding to the nearest even if they go to bfloat16."""

    def emit(b: Any, at: Any, i: Any, floats: Any) -> None:
        if base.dtype != types.uint16:
            b.store(floats, _at(b, at, i, _FLOATS), align=4)
            return
        bits = b.bitcast(floats, _WORDS)
        last_kept_bit = b.and_(b.lshr(bits, _WORDS(16)), _WORDS(1))
        to_even = b.add(last_kept_bit, _WORDS(0x7FFF))
        bits = b.add(bits, to_even)
        evens = b.lshr(_shuffle(b, bits, bits, range(LANES // 2)), _PAIRS(16))
        odds = b.and_(_shuffle(b, bits, bits, range(LANES // 2, LANES)), _PAIRS(_HIGH_HALF))
        b.store(b.or_(evens, odds), _at(b, at, i, _PAIRS), align=2)

    return _instruction(types.void(base, types.intp, vector), emit)


@intrinsic
def widen(_: Any, base: Any, index: Any) -> Any:
    """Read LANES values, always in memory order."""

    def emit(b: Any, at: Any, i: Any) -> Any:
        if base.dtype != types.uint16:
            return b.load(_at(b, at, i, _FLOATS), align=4)
        halves = b.load(_at(b, at, i, ir.VectorType(ir.IntType(16), LANES)), align=2)
        return b.bitcast(b.shl(b.zext(halves, _WORDS), _WORDS(16)), _FLOATS)

    return _instruction(vector(base, types.intp), emit)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Make a vector with `value` in every lane."""
    return _instruction(vector(types.float32), _splat)


@intrinsic
def fma(_: Any, x: Any, y: Any, z: Any) -> Any:
    """Compute `x * y + z`, lane by lane."""
    return _instruction(vector(vector, vector, vector), _fma)


@intrinsic
def maximum(_: Any, x: Any, y: Any) -> Any:
    """Take the larger of the two, lane by lane."""

    def emit(b: Any, x: Any, y: Any) -> Any:
        return b.select(b.fcmp_ordered(">", x, y), x, y)

    return _instruction(vector(vector, vector), emit)


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Sum a vector's lanes."""

    def emit(b: Any, floats: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        single = ir.FloatType()
        return _call(b, name, single, single(-0.0), floats, fastmath=("reassoc",))

    return _instruction(types.float32(vector), emit)


@intrinsic
def store_totals(_: Any, base: Any, index: Any, vectors: Any) -> Any:
    """Store each vector's sum. Folding them together takes far fewer shuffles than one by one."""

    def emit(b: Any, at: Any, i: Any, tile: Any) -> None:
        def fold(x: Any, y: Any, width: int, run: int) -> Any:
            firsts = [lane for lane in range(width) if lane % (2 * run) < run]
            seconds = [lane + run for lane in firsts]
            return b.fadd(_shuffle(b, x, y, firsts), _shuffle(b, x, y, seconds))

        width = LANES // 2
        run = LANES // 4
        parts = [b.extract_value(tile, r) for r in range(len(vectors))]
        parts = [fold(part, part, LANES, width) for part in parts]
        while len(parts) > 1:
            neighbours = zip(parts[::2], parts[1::2], strict=True)
            parts = [fold(x, y, 2 * width, run) for x, y in neighbours]
            run //= 2
        sums = parts[0]
        while run:
            sums = fold(sums, sums, width, run)
            width //= 2
            run //= 2
        b.store(sums, _at(b, at, i, sums.type), align=4)

    return _instruction(types.void(base, types.intp, vectors), emit)


@intrinsic
def largest(_: Any, value: Any) -> Any:
    """Take the largest of a vector's lanes."""

    def emit(b: Any, floats: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.v{LANES}f32"
        return _call(b, name, ir.FloatType(), floats, fastmath=("nnan",))

    return _instruction(types.float32(vector), emit)


@intrinsic
def exp2(_: Any, value: Any) -> Any:
    """Raise 2 to the power of values in [-126, 0], to float32 precision."""

    def emit(b: Any, x: Any) -> Any:
        whole = _call(b, f"llvm.rint.v{LANES}f32", _FLOATS, x)
        rest = b.fmul(b.fsub(x, whole), _FLOATS(_LN_2))
        # The Taylor series of e to the power of `rest`.
        series = _FLOATS(1 / 5040)
        for factorial in (720, 120, 24, 6, 2, 1, 1):
            series = _fma(b, series, rest, _FLOATS(1 / factorial))
        biased = b.add(b.fptosi(whole, _WORDS), _WORDS(_EXPONENT_BIAS))
        exponent = b.shl(biased, _WORDS(_MANTISSA_BITS))
        return b.fmul(series, b.bitcast(exponent, _FLOATS))

    return _instruction(vector(vector), emit)


@intrinsic(prefer_literal=True)
def zeros(_: Any, count: Any) -> Any:
    """Make a tuple of zero vectors."""
    tile = ir.ArrayType(_FLOATS, count.literal_value)
    return _instruction(types.UniTuple(vector, tile.count)(count), lambda b, _: tile(None))


@intrinsic
def accumulate(_: Any, tile: Any, base: Any, index: Any, weights: Any) -> Any:
    """Add `base[index + r * LANES] * weights` to each vector r of a tuple."""

    def emit(b: Any, sums: Any, at: Any, i: Any, w: Any) -> Any:
        first = b.bitcast(b.gep(at, [i]), ir.FloatType().as_pointer())
        multiply = _dot_pairs if FAST_PAIRS and base.dtype == types.uint32 else _fma
        for r in range(len(tile)):
            x = _splat(b, b.load(b.gep(first, [_I32(r * LANES)])))
            sums = b.insert_value(sums, multiply(b, x, w, b.extract_value(sums, r)), r)
        return sums

    return _instruction(tile(tile, base, types.intp, vector), emit)


@intrinsic
def prefetch(_: Any, base: Any, index: Any) -> Any:
    """Start to bring `base[index]` into the L2 cache."""

    def emit(b: Any, at: Any, i: Any) -> None:
        address = _at(b, at, i, ir.IntType(8))
        _call(b, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(2), _I32(1))

    return _instruction(types.void(base, types.intp), emit)


@intrinsic
def claim(_: Any, counter: Any) -> Any:
    """Take the next task that no other thread has taken."""

    def emit(b: Any, at: Any) -> Any:
        return b.atomic_rmw("add", at, ir.IntType(64)(1), "monotonic")

    return _instruction(types.int64(counter), emit)
