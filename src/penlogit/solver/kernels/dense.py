"""Register-blocked micro-kernels for products with selected columns of a dense matrix.

Each loop holds four columns, and the batched one also three vectors, in SIMD registers, as a BLAS
kernel does (Goto and van de Geijn 2008). BLAS itself would need the selected columns gathered into
a copy, and its rounding would depend on which vectors share a call, and so on `n_jobs`.

`matrix[j]` is column j. Sums are in the precision of the vector argument, and are added to `out`.
"""

from penlogit.solver.kernels.jit import jit_inline, jit_reduction
from penlogit.solver.kernels.state import Array
from penlogit.solver.kernels.vectors import add_scaled


@jit_reduction
def add_columns(matrix: Array, columns: Array, coef: Array, rows: slice, out: Array) -> None:
    """Add `coef[j] * matrix[j, rows]` to `out`, for each j in `columns`."""
    unrolled_count = len(columns) - len(columns) % 4
    cast = out.dtype.type
    for index in range(0, unrolled_count, 4):
        a, b, c, d = _get_four_columns(columns, index)
        xa, xb, xc, xd = matrix[a, rows], matrix[b, rows], matrix[c, rows], matrix[d, rows]
        ca, cb, cc, cd = cast(coef[a]), cast(coef[b]), cast(coef[c]), cast(coef[d])
        for i in range(len(out)):
            out[i] += ca * xa[i] + cb * xb[i] + cc * xc[i] + cd * xd[i]
    for j in columns[unrolled_count:]:
        add_scaled(matrix[j, rows][: len(out)], cast(coef[j]), out)


@jit_reduction
def add_products(matrix: Array, columns: Array, u: Array, rows: slice, out: Array) -> None:
    """Add the inner product of `matrix[j, rows]` and `u` to `out[j]`, for each j in `columns`."""
    # In descending order, because the last columns of a preceding `add_columns` are in the cache.
    for index in range((len(columns) - 1) // 4 * 4, -1, -4):
        a, b, c, d = _get_four_columns(columns, index)
        xa, xb, xc, xd = matrix[a, rows], matrix[b, rows], matrix[c, rows], matrix[d, rows]
        ua = ub = uc = ud = u.dtype.type(0)
        for i in range(len(u)):
            ua += xa[i] * u[i]
            ub += xb[i] * u[i]
            uc += xc[i] * u[i]
            ud += xd[i] * u[i]
        _add_four_sums(out, (a, b, c, d), (ua, ub, uc, ud))


@jit_reduction
def add_batch_products(
    matrix: Array, columns: Array, vectors: Array, out_indices: Array, rows: slice, out: Array
) -> None:
    """Apply `add_products` to each `vectors[k]`, adding to `out[out_indices[k]]`."""
    last = len(out_indices) - 1
    for index in range(0, len(columns), 4):
        a, b, c, d = _get_four_columns(columns, index)
        xa, xb, xc, xd = matrix[a, rows], matrix[b, rows], matrix[c, rows], matrix[d, rows]
        for k in range(0, len(out_indices), 3):
            u, v, w = vectors[k], vectors[min(k + 1, last)], vectors[min(k + 2, last)]
            ua = ub = uc = ud = va = vb = vc = vd = wa = wb = wc = wd = u.dtype.type(0)
            for i in range(len(xa)):
                ua, va, wa = ua + xa[i] * u[i], va + xa[i] * v[i], wa + xa[i] * w[i]
                ub, vb, wb = ub + xb[i] * u[i], vb + xb[i] * v[i], wb + xb[i] * w[i]
                uc, vc, wc = uc + xc[i] * u[i], vc + xc[i] * v[i], wc + xc[i] * w[i]
                ud, vd, wd = ud + xd[i] * u[i], vd + xd[i] * v[i], wd + xd[i] * w[i]
            _add_four_sums(out[out_indices[k]], (a, b, c, d), (ua, ub, uc, ud))
            if k + 1 <= last:
                _add_four_sums(out[out_indices[k + 1]], (a, b, c, d), (va, vb, vc, vd))
            if k + 2 <= last:
                _add_four_sums(out[out_indices[k + 2]], (a, b, c, d), (wa, wb, wc, wd))


@jit_inline
def _get_four_columns(columns: Array, index: int) -> tuple[int, int, int, int]:
    """Return `columns[index : index + 4]`, padded with repeats of the last column."""
    last = len(columns) - 1
    return (
        columns[index],
        columns[min(index + 1, last)],
        columns[min(index + 2, last)],
        columns[min(index + 3, last)],
    )


@jit_inline
def _add_four_sums(out: Array, columns: tuple, sums: tuple) -> None:
    """Add `sums` to `out[columns]`. Reads precede writes, so a repeated column counts once."""
    a, b, c, d = columns
    totals = (out[a] + sums[0], out[b] + sums[1], out[c] + sums[2], out[d] + sums[3])
    out[a], out[b], out[c], out[d] = totals
