"""Dict observations, masks and several choices at once, from the symmetry file to the exported policy."""

import distrax
import flax.linen as nn
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import equijax as ej
from equijax.actions import ActionMap
from equijax.export.numpy_policy import NumpyPolicy
from equijax.ppo.losses import Batch
from equijax.spaces import describe_space
from examples import normal, quick_config, random_variables
from structured import C2, LEDGE, Hands, Ledge

KEY = jax.random.key(0)
SPACE = Ledge().action_space(None)
FILE = """
[[generator]]
action_permutation = [2, 1, 0]
[generator.state]
obs_signs = [-1, 1]
[generator.map]
obs_plane = [[1, 0], [0, -1]]
[generator.privileged_state]
obs_signs = [-1]
"""


@pytest.fixture(scope="module")
def trained():
    """A policy on the ledge, its last return, and a rollout of it."""
    network = ej.ActorCritic(LEDGE, SPACE, hidden=(4, 8))
    ppo = ej.make_ppo(Ledge(), None, network, quick_config(steps=4096, epochs=4, lr=0.01, critic_lr_scale=1))

    def train():
        state, metrics = ppo.train(KEY)
        return ppo.policy(state), metrics, ppo.collector.unroll(state.variables, state.position, KEY, 64)[1]

    return jax.jit(train)()


def test_a_masked_policy_learns_and_never_takes_an_illegal_action(trained):
    """One illegal step would pay NaN, and the mask's −inf must reach no gradient. Random play scores about −18."""
    _, metrics, rollout = trained
    assert metrics["eval_return"][-1] > -6 and np.isfinite(metrics["entropy"]).all()
    assert not rollout.obs["action_mask"].all()
    assert np.take_along_axis(rollout.obs["action_mask"], rollout.sample[..., None], axis=-1).all()


def test_it_is_equivariant_after_training(trained):
    policy, _, rollout = trained
    outputs = jax.jit(lambda obs: (policy(obs).probs, policy.value(obs)))
    (probs, value), (mirrored_probs, mirrored_value) = map(outputs, (rollout.obs, LEDGE.obs.act(1, rollout.obs)))
    np.testing.assert_allclose(mirrored_probs, probs[..., ::-1], atol=1e-5)
    np.testing.assert_allclose(mirrored_value, value, atol=1e-5 * np.abs(value).max())
    assert np.abs(probs - probs[..., ::-1]).max() > 0.9


def test_only_the_critic_sees_the_privileged_key(trained):
    policy, _, rollout = trained
    changed = rollout.obs | {"privileged_state": rollout.obs["privileged_state"] + 2}
    without = {key: x for key, x in rollout.obs.items() if key != "privileged_state"}
    actions = [policy.act(obs, KEY) for obs in (rollout.obs, changed, without)]
    for other in actions[1:]:
        jax.tree.map(np.testing.assert_array_equal, other, actions[0])
    assert set(np.unique(actions[0][0])) == {-1, 0, 1}
    assert np.abs(policy.value(changed) - policy.value(rollout.obs)).max() > 0.1
    with pytest.raises(ej.InputError, match="lacks 'privileged_state'"):
        policy.value(without)
    with pytest.raises(ej.InputError, match="lacks 'action_mask'"):
        policy.act({key: x for key, x in without.items() if key != "action_mask"}, KEY)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trunk": "shared"}, "shared trunk would show the actor"),
        ({"actor_obs": ["stat"]}, "Did you mean 'state'"),
        ({"actor_obs": "state"}, "list of keys"),
        ({"symmetry": ej.Symmetry({"state": LEDGE.obs["state"]}, LEDGE.action)}, "does not say how 'map' moves"),
        ({"symmetry": ej.Symmetry(LEDGE.obs["state"], LEDGE.action)}, "one array, but this one is a dict"),
    ],
)
def test_keys_that_do_not_fit_are_named(options, message):
    with pytest.raises(ej.InputError, match=message):
        network = ej.ActorCritic(**{"symmetry": LEDGE, "action_space": SPACE} | options)
        jax.eval_shape(ej.make_ppo(Ledge(), None, network).init, KEY)


class Unmasked(nn.Module):
    @nn.compact
    def __call__(self, obs):
        return distrax.Categorical(logits=nn.Dense(3)(obs["state"])), obs["state"][:, 0]


def test_the_mask_holds_for_a_network_that_overlooks_it():
    ppo = ej.make_ppo(Ledge(), None, Unmasked())
    assert np.isfinite(jax.jit(lambda: ppo.evaluate(ppo.init(KEY)))()["eval_return"])


@pytest.mark.parametrize("space", [SPACE, Hands.action_space])
def test_masked_entropy_and_gradients_are_those_of_the_legal_actions(space):
    actions = ActionMap(describe_space(space))
    legal = np.array([[1, 0, 1, 1, 0, 0, 1], [0] * 7], bool)[:, : actions.space.dim]

    def entropies(logits):
        return actions.masked(actions.categorical(logits), legal).entropy()

    logits = np.zeros(legal.shape, np.float32)
    np.testing.assert_allclose(jax.jit(entropies)(logits), np.log([2, 3 if space is SPACE else 12]), rtol=1e-6)
    slopes = jax.jit(jax.grad(lambda logits: entropies(logits)[0]))(normal(*legal.shape))
    assert np.isfinite(slopes).all() and np.abs(slopes[0, ~legal[0]]).max() < 1e-6 < np.abs(slopes).max()


def test_a_file_has_a_table_for_each_key_and_the_checker_names_the_key(tmp_path, brief_play):
    (path := tmp_path / "ledge.toml").write_text(FILE)
    assert ej.read_symmetry(path, Ledge(), None) == LEDGE
    assert ej.check_symmetry(Ledge(), None, LEDGE).verdict == "pass"  # an illegal step would be refused as NaN
    path.write_text(FILE.replace("[2, 1, 0]", "[0, 1, 2]").replace("obs_signs = [-1]\n", ""))
    assert not ej.check_symmetry(Ledge(), None, ej.read_symmetry(path, Ledge(), None))
    stuck = Ledge()
    stuck.move = lambda s: {"x": s.x + s.action * (s.x != 2)}
    (finding,) = ej.check_symmetry(stuck, None, LEDGE).findings
    assert {"state feature 0", "map pixel (0, 5, 0)"} <= set(finding.disagreeing)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[generator.state]\n", "", r"belongs in the table of one of its keys.*\[generator.state\]"),
        ("generator.map", "generator.mpa", "Did you mean 'map'"),
        ("[-1, 1]", "[-1]", "generator 0, state: obs_signs has 1 entries, but the environment needs 2"),
        ("obs_signs = [-1]\n", "action_permutation = [2, 1, 0]", "Move it up"),
        ("generator.privileged_state", "generator.action_mask", "needs no table"),
    ],
)
def test_a_faulty_table_is_named(tmp_path, old, new, message):
    (path := tmp_path / "ledge.toml").write_text(FILE.replace(old, new))
    with pytest.raises(ej.InputError, match=message):
        ej.read_symmetry(path, Ledge(), None)


def test_augmentation_moves_components_choices_and_every_key():
    symmetry = ej.Symmetry({"targets": Hands.SYMMETRY.obs}, Hands.SYMMETRY.action)
    obs = {"targets": np.float32([[1, 2]]), "action_mask": np.array([[1, 0, 1, 1, 0, 1, 1]], bool)}
    batch = Batch(obs, np.int32([[0, 0, 0]]), *np.zeros((3, 1)))
    both = ej.augmentation(symmetry, Hands.action_space)(batch._replace(sample=np.int32([[0, 0, 1]])), KEY)
    assert both.sample.tolist() == [[0, 0, 1], [0, 2, 1]] and both.obs["targets"].tolist() == [[1, 2], [-2, -1]]
    assert both.obs["action_mask"][1].tolist() == [True, True, False, True, True, False, True]
    assert ej.augmentation(symmetry, Hands.action_space)(batch, KEY).sample[1].tolist() == [1, 2, 1]


def test_a_symmetry_that_splits_a_component_is_refused():
    split = ej.Symmetry(Hands.SYMMETRY.obs, ej.Rep.from_permutations(C2, [[2, 1, 0, 3, 4, 5, 6]]))
    with pytest.raises(ej.InputError, match="component 0 of the action with the choices of several"):
        ej.ActorCritic(split, Hands.action_space)


def test_several_choices_at_once_are_checked_and_learned(brief_play):
    """The best return is 2.5. The environment is no gymnax one, and has no `observe`."""
    assert ej.check_symmetry(Hands(), None, Hands.SYMMETRY).verdict == "pass"
    unswapped = ej.Symmetry(Hands.SYMMETRY.obs, ej.Rep.from_permutations(C2, [[1, 0, 4, 3, 2, 6, 5]]))
    assert ej.check_symmetry(Hands(), None, unswapped).verdict == "fail"
    monitors = {"error": ej.symmetry_error(Hands.SYMMETRY, Hands.action_space)}
    network = ej.ActorCritic(Hands.SYMMETRY, Hands.action_space, hidden=())
    ppo = ej.make_ppo(Hands(), None, network, quick_config(steps=2048, lr=0.05), monitors=monitors)
    metrics = jax.jit(ppo.train)(KEY)[1]
    assert metrics["eval_return"][-1] > 2.2 and metrics["error"][-1] < 1e-5


@pytest.mark.parametrize(
    ("kind", "memory", "several"), [("equivariant", 2, True), ("averaged", 3, True), ("cnn", 0, False)]
)
def test_an_export_matches_with_keys_masks_and_memory(tmp_path, kind, memory, several):
    space, action = (Hands.action_space, Hands.SYMMETRY.action) if several else (SPACE, LEDGE.action)
    symmetry = ej.Symmetry({**LEDGE.obs, "joint/a.b": LEDGE.action}, action)
    shapes = {"state": (2,), "map": (2, 7), "privileged_state": (1,), "joint/a.b": (), "action_mask": (action.dim,)}
    obs = {key: normal(5, *shape, seed=len(key)) for key, shape in shapes.items()}
    obs |= {"action_mask": obs["action_mask"] > -0.5, "joint/a.b": np.array([0, 1, 2, 2, 0])}
    network = ej.ActorCritic(symmetry, space, kind, (2, 3), memory=memory, obs_classes={"joint/a.b": 3})
    state = jax.tree.map(lambda x: normal(*x.shape), network.initial_memory((5,))) or None
    variables = random_variables(network, obs, *[state][:memory], scale=0.5)
    policy = ej.Policy(network, network.actions, variables, np.float32(2), shapes)
    ej.export_weights(tmp_path / "policy.safetensors", policy)
    exported = NumpyPolicy(tmp_path / "policy.safetensors")

    distribution, following = jax.jit(lambda: policy(obs, state or ()))()
    expected = {"probs": distribution.probs, "value": policy.value(obs, state)}
    expected |= {"memory": following} if memory else {}
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), exported(obs, state), expected)
    del obs["privileged_state"]
    actions, _ = exported.act(obs, np.random.default_rng(0), state or {})
    assert "value" not in exported(obs, state) and all(space.contains(action) for action in actions)


def test_a_dict_may_hold_indices_and_scalars():
    obs = {"cell": np.int32([0, 0, 1]), "speed": np.float32([1, 2, 3])}
    symmetry = ej.Symmetry({"cell": LEDGE.action, "speed": LEDGE.obs["privileged_state"]}, LEDGE.action)
    assert jax.tree.map(list, symmetry.obs.act(1, obs)) == {"cell": [2, 2, 1], "speed": [-1, -2, -3]}
    with pytest.raises(ej.InputError, match=r"obs_classes=.'cell': 3"):
        jax.eval_shape(ej.ActorCritic(symmetry, SPACE).init, KEY, obs)
    network = ej.ActorCritic(symmetry, SPACE, hidden=(2,), obs_classes={"cell": 3})
    policy = ej.Policy(network, network.actions, random_variables(network, obs), 1.0, {"cell": (), "speed": ()})
    ej.testing.assert_equivariant(jax.jit(lambda obs: policy(obs).probs), symmetry.obs, symmetry.action, obs)
    assert policy.act({"cell": [0, 1], "speed": [0.5, 1.0]}, KEY)[0].shape == (2,)


def test_an_index_that_would_be_misread_is_refused():
    class Indexed(Ledge):
        def get_obs(self, state, params=None, key=None):
            return {"cell": state.fields["x"] + 3 + start, "time": jnp.float32([state.time])}

        def observation_space(self, params):
            return gymnasium.spaces.Dict({"cell": gymnasium.spaces.Discrete(7, start=start)})

    network = ej.ActorCritic(None, SPACE, "mlp", obs_ndim={"cell": 0})
    for start, message in ((0, "obs_classes={'cell': 7}"), (-3, "must count from 0")):  # noqa: B007
        with pytest.raises(ej.InputError, match=message):
            jax.eval_shape(ej.make_ppo(Indexed(), None, network).init, KEY)
