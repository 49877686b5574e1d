"""Batched block-tridiagonal linear systems. The batch axes come last, so that small blocks vectorise."""

import jax
import jax.numpy as jnp

_MAX_UNROLLED_SIZE = 3


def multiply_blocks(left: jax.Array, right: jax.Array) -> jax.Array:
    """Return the matrix products [i, j, ...] of `left` [i, k, ...] and `right` [k, j, ...]."""
    product = left[:, 0, None] * right[0]
    for k in range(1, len(right)):
        product += left[:, k, None] * right[k]
    return product


def _solve_block(matrix: jax.Array, columns: jax.Array) -> jax.Array:
    """Return `matrix⁻¹ columns` by Gauss-Jordan elimination. A positive definite matrix needs no pivoting."""
    size = len(matrix)

    def eliminate_column(k: jax.Array, augmented: jax.Array) -> jax.Array:
        pivot_row = augmented[k] / augmented[k, k]
        return (augmented - augmented[:, k, None] * pivot_row).at[k].set(pivot_row)

    augmented = jnp.concatenate([matrix, columns], axis=1)
    augmented = jax.lax.fori_loop(0, size, eliminate_column, augmented, unroll=size <= _MAX_UNROLLED_SIZE)
    return augmented[:, size:]


def solve_block_tridiagonal(diagonal: jax.Array, upper: jax.Array, right_hand_side: jax.Array) -> jax.Array:
    """Solve the symmetric positive definite system U_(n-1)' x_(n-1) + D_n x_n + U_n x_(n+1) = b_n.

    This is the block Thomas algorithm. The forward pass computes

        [C_n | y_n] = (D_n - U_(n-1)' C_(n-1))⁻¹ [U_n | b_n - U_(n-1)' y_(n-1)]

    and the backward pass x_n = y_n - C_n x_(n+1).

    Args:
        diagonal: D [block, i, j, ...].
        upper: U [block, i, j, ...]. The last block has no effect.
        right_hand_side: b [block, i, ...].

    Returns:
        x [block, i, ...].
    """

    def eliminate_block(schur_terms: jax.Array, blocks: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        diagonal_block, upper_block, values = blocks
        columns = jnp.concatenate([upper_block, values[:, None] - schur_terms[:, -1:]], axis=1)
        reduced_row = _solve_block(diagonal_block - schur_terms[:, :-1], columns)
        return multiply_blocks(upper_block.swapaxes(0, 1), reduced_row), reduced_row

    def substitute_block(next_solution: jax.Array, reduced_row: jax.Array) -> tuple[jax.Array, jax.Array]:
        solution = reduced_row[:, -1] - multiply_blocks(reduced_row[:, :-1], next_solution[:, None])[:, 0]
        return solution, solution

    zero_terms = jnp.zeros_like(jnp.concatenate([diagonal[0], right_hand_side[0][:, None]], axis=1))
    _, reduced_rows = jax.lax.scan(eliminate_block, zero_terms, (diagonal, upper, right_hand_side))
    return jax.lax.scan(substitute_block, jnp.zeros_like(right_hand_side[0]), reduced_rows, reverse=True)[1]
