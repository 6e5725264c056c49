"""The equivariant multilayer perceptron."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax

from equijax.algebra.representations import Rep, common_group, regular
from equijax.errors import InputError, require_integer
from equijax.functional.activation import Activation, Function
from equijax.functional.dense import Composite, Dense
from equijax.functional.initializers import KernelInit
from equijax.functional.layer import Params, complete_docstring


@complete_docstring
@dataclass(unsafe_hash=True)
class MLP(Composite):
    """Dense layers with activations between them. It maps (..., rep_in.dim) to (..., rep_out.dim).

    Args:
        rep_in: How the group acts on the input.
        rep_out: How the group acts on the output.
        hidden: For each hidden layer, a Rep or a number of copies of the regular representation.
        activation: A name or a function, as in `Activation`. One that would break the symmetry is refused.
        use_bias: Whether the layers add a bias.
        kernel_init: The initialiser of every kernel, as in `Dense`.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.functional.MLP(rep, rep, hidden=(2,))
        >>> x = jax.numpy.ones((5, 4))
        >>> layer.forward(layer.init_params(jax.random.key(0)), x).shape
        (5, 4)
    """

    rep_in: Rep
    rep_out: Rep
    hidden: Sequence[int | Rep] = (32, 32)
    activation: Function = "relu"
    use_bias: bool = True
    kernel_init: KernelInit = "he"

    def validate(self) -> None:
        common_group(self.rep_in, self.rep_out)
        if not isinstance(self.hidden, Iterable):
            raise InputError(f"hidden must be a list of widths or Reps, such as [32, 32], got {self.hidden!r}.")
        self.hidden = tuple(
            n if isinstance(n, Rep) else require_integer("Each width in hidden", n) for n in self.hidden
        )
        for layer in list(self.dense_layers().values())[:-1]:
            Activation(layer.rep_out, self.activation)

    def dense_layers(self) -> dict[str, Dense]:
        hidden = [width if isinstance(width, Rep) else width * regular(self.rep_in.group) for width in self.hidden]
        return {
            f"Dense_{number}": self._dense(rep_in, rep_out, self.use_bias, self.kernel_init)
            for number, (rep_in, rep_out) in enumerate(itertools.pairwise([self.rep_in, *hidden, self.rep_out]))
        }

    def forward(self, params: Params, x: Any) -> jax.Array:
        for number, (layer, own) in enumerate(self._with_params(params).values()):
            if number > 0:
                x = Activation(layer.rep_in, self.activation).forward({}, x)
            x = layer.forward(own, x)
        return x
