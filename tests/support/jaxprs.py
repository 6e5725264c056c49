"""Running a function primitive by primitive, to see or change what each one is given."""

import jax
from jax.extend.core import Literal


def intercepted(function, visit):
    """`function`, with each primitive's operands replaced by `visit(name, params, operands)`. It may have no loops."""

    def evaluate(closed, arguments):
        jaxpr = closed.jaxpr
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *arguments], strict=True))

        def read(variables):
            return [variable.val if isinstance(variable, Literal) else values[variable] for variable in variables]

        for equation in jaxpr.eqns:
            primitive, params, operands = equation.primitive, equation.params, read(equation.invars)
            assert primitive.name not in ("scan", "while", "cond")
            if inner := params.get("jaxpr") or params.get("call_jaxpr"):
                results = evaluate(inner, operands)
            else:
                results = primitive.bind(*visit(primitive.name, params, operands), **params)
                results = results if primitive.multiple_results else [results]
            values.update(zip(equation.outvars, results, strict=True))
        return read(jaxpr.outvars)

    def run(*arguments):
        closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        return jax.tree.unflatten(jax.tree.structure(shapes), evaluate(closed, jax.tree.leaves(arguments)))

    return run
