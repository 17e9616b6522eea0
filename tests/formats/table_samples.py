"""A small table, and a form of a model in which two readings of it can be compared."""

from surefoot.formats.read import read_model

FLEET = """\
state,action,next_state,probability,profit,wear
new,run,new,0.875,1250.5,0.1
new,run,worn,0.125,1250.5,0.1
new,rest,new,1,0,0
worn,run,worn,0.7,800,0.5
worn,run,café,0.3,-12000,2
worn,repair,new,1,-1500.25,0
"""
FLEET_OUTCOMES = [
    ("new", "rest", "new", 1.0, 0.0, 0.0),
    ("new", "run", "new", 0.875, 1250.5, 0.1),
    ("new", "run", "worn", 0.125, 1250.5, 0.1),
    ("worn", "repair", "new", 1.0, -1500.25, 0.0),
    ("worn", "run", "café", 0.3, -12000.0, 2.0),
    ("worn", "run", "worn", 0.7, 800.0, 0.5),
]


def saved(folder, text, name="model.csv"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def read_text(folder, text, **options):
    """`café` is terminal unless `options` say otherwise."""
    terminal = ["café"] if isinstance(text, str) and "café" in text else []
    return read_model(saved(folder, text), **{"terminal": terminal} | options)


def outcomes(model, laws=("probability",)):
    """Sorted `(state, action, next state, *laws, *signals)`."""
    listed = []
    for row, (state, action) in enumerate(zip(model.row_state, model.row_action, strict=True)):
        for j in range(model.row_start[row], model.row_start[row + 1]):
            labels = (model.states[state], model.actions[action], model.states[model.successor[j]])
            numbers = [getattr(model, law)[j] for law in laws]
            numbers += [
                s.amount[row if s.reading == "action" else j] for s in model.signals.values()
            ]
            listed.append((*labels, *map(float, numbers)))
    return sorted(listed)
