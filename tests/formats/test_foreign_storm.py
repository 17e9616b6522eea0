"""Storm's values, on random and degenerate models in the files that Storm reads and writes."""

import numpy as np
import pytest

import surefoot as sf
from tests.formats.foreign_checks import start_value, write

stormpy = pytest.importorskip("stormpy")


def check_formula(model, formula):
    result = stormpy.model_checking(model, stormpy.parse_property(formula))
    return float(result.get_value(model.initial_states[0]))


def assert_same_values(storm_model, path, reward_names):
    """Compare both optima of each discounted reward, and of the probability of `goal`."""
    model = sf.read_model(path)
    for player in (min, max):
        for storm_name, signal in reward_names.items():
            structure = f'{{"{storm_name}"}}' if storm_name else ""
            formula = f"R{structure}{player.__name__}=? [Cdiscount=0.5]"
            actual = start_value(model, signal, discount=0.5, player=player)
            assert actual == pytest.approx(check_formula(storm_model, formula), abs=1e-4)
        if model.label_sizes.get("goal"):
            expected = check_formula(storm_model, f'P{player.__name__}=? [F "goal"]')
            actual = start_value(sf.read_model(path, target="goal"), "goal", player=player)
            assert actual == pytest.approx(expected, abs=1e-4)


def generate_program(generator, model_type):
    """Commands may overlap, share an action or have none, and states may be deadlocks."""
    state_count = int(generator.integers(1, 6))
    commands = []
    for _ in range(generator.integers(1, 9)):
        weights = generator.integers(1, 5, generator.integers(1, 4))
        updates = [f"{w}/{weights.sum()}:(s'={generator.integers(state_count)})" for w in weights]
        state = generator.integers(state_count) if commands else 0
        commands.append(f"[{generator.choice(['', 'a', 'b'])}] s={state} -> {'+'.join(updates)};")
    names = [[], [""], ["time"], ["time", "cost"], ["", "cost"]][generator.integers(5)]
    rewards = [
        f"rewards {f'"{name}"' if name else ''} s={generator.integers(state_count)}: 1.5; "
        f"{commands[0].split()[0]} true: {generator.integers(3)}/3; endrewards"
        for name in names
    ]
    module = [f"module m s: [0..{state_count}] init 0;", *commands, "endmodule"]
    text = "\n".join([model_type, *module, 'label "goal" = s=1;', *rewards])
    # A formula can refer to an unnamed reward structure only if it is the only one.
    return text, {name: name or "reward" for name in names if name or len(names) == 1}


@pytest.mark.parametrize("model_type", ["mdp", "dtmc"])
@pytest.mark.parametrize("seed", range(8))
def test_drn_files_that_storm_writes(tmp_path, seed, model_type):
    generator = np.random.default_rng(seed)
    text, reward_names = generate_program(generator, model_type)
    program = stormpy.parse_prism_program(str(write(tmp_path, {"model.prism": text})))
    options = stormpy.BuilderOptions(build_full=True)
    options.set_build_choice_labels(seed % 2 == 0)
    options.set_build_state_valuations(seed % 3 == 0)
    storm_model = stormpy.build_model(program, options=options)
    stormpy.io.export_to_drn(storm_model, str(tmp_path / "model.drn"))
    assert_same_values(storm_model, tmp_path / "model.drn", reward_names)
    exact_model = stormpy.build_model[stormpy.Rational](program, options=options)
    stormpy.io.export_to_drn(exact_model, str(tmp_path / "exact.drn"))
    assert_same_values(storm_model, tmp_path / "exact.drn", reward_names)


@pytest.mark.parametrize("model_type", ["mdp", "dtmc"])
@pytest.mark.parametrize("seed", range(8))
def test_explicit_files_that_storm_reads(tmp_path, seed, model_type):
    generator = np.random.default_rng(seed)
    state_count, transitions, rewards = int(generator.integers(2, 6)), [model_type], []
    deadlock = 1 if state_count > 2 and seed % 2 else None
    for state in sorted(set(range(state_count)) - {deadlock}):
        for choice in range(generator.integers(1, 4) if model_type == "mdp" else 1):
            successors = np.unique(generator.integers(state_count, size=3))
            probabilities = generator.dirichlet(np.full(len(successors), 5))
            for successor, probability in zip(successors, probabilities, strict=True):
                key = f"{state} {choice if model_type == 'mdp' else ''} {successor}"
                transitions.append(f"{key} {probability}")
                rewards += [f"{key} {generator.integers(1, 5)}"] * (generator.random() < 0.7)
    files = {
        "m.tra": "\n".join(transitions) + "\n",
        "m.lab": "#DECLARATION\ninit goal\n#END\n0 init\n1 goal\n",
        "m.state.rew": "0 2.5\n",
        "m.trans.rew": "\n".join(rewards) + "\n",
    }
    path = write(tmp_path, files)
    storm_model = stormpy.build_model_from_explicit(
        path,
        tmp_path / "m.lab",
        state_rewards=tmp_path / "m.state.rew",
        transition_rewards=tmp_path / "m.trans.rew",
    )
    assert_same_values(storm_model, path, {"": "reward"})
