import io
import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import entropy

import lbtool
from lbtool.cli import main

MODELS = Path(__file__).parents[2] / "models"
BUDGET = str(MODELS / "budget.py")
RANKERS = str(MODELS / "data" / "rankers.csv")
PLAIN = 'import lbtool\nstructure = lbtool.catalog.classical(3, family="gaussian")\n'
LAI_ROBBINS = "def formula(theta):\n    return sum(2 / g for g in theta.max() - theta if g > 0)\n"


def kl(p, q):
    return entropy([p, 1 - p], [q, 1 - q])


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Run a command in an empty folder, after writing `files` there; `a_csv` is a.csv."""
    monkeypatch.chdir(tmp_path)

    def call(line, *words, code=0, **files):
        for name, text in files.items():
            Path(name.replace("_", ".")).write_text(text, encoding="utf-8")
        try:
            returned = main([*line.split(), *words])
        except SystemExit as stop:
            returned = stop.code
        out, call.err = capfd.readouterr()
        assert returned == code, out + call.err
        assert "Traceback" not in call.err
        return strict(out) if "--json" in line and out else out

    return call


def test_bound_of_a_model_file(cli):
    answer = cli("bound --json", BUDGET)
    assert answer["value"] == pytest.approx(4.6294466, rel=1e-5)
    assert np.dot(answer["rates"], [0, 0.1, 0.2, 0.3]) == pytest.approx(answer["upper"])
    assert (answer["status"], answer["arms"]) == ("converged", [0, 1, 2, 3])
    assert "4.629" in cli("bound", BUDGET)
    assert "budget" in cli("bound --explain", BUDGET)


def test_theta_replaces_the_example(cli):
    answer = cli("bound --json --theta t.csv", BUDGET, t_csv="3;0,4\n0;0,1\n2;0,3\n1;0,2\n")
    assert answer["theta"] == [0.1, 0.2, 0.3, 0.4]
    assert answer["value"] == pytest.approx(4.6294466, rel=1e-5)


def test_six_rankers(cli):
    named = cli("bound dueling --json --theta", RANKERS)
    assert named["value"] == pytest.approx(20.734982, rel=1e-6)
    assert named["arms"][1] == ["A", "B"]


def test_classical_with_a_negative_list_and_a_variance(cli):
    answer = cli("bound classical --theta -1,0,1 --family gaussian --variance 0.25 --json")
    assert answer["value"] == pytest.approx(2 * 0.25 * (1 / 2 + 1 / 1))


def test_unimodal_on_a_line_and_on_a_graph(cli):
    means = "c,0.5\na,0.1\nb,0.3\nd,0.4\n"
    star = cli(
        "bound unimodal --json --theta t.csv --graph g.csv", t_csv=means, g_csv="c,a\nc,b\nc,d"
    )
    assert star["value"] == pytest.approx(sum((0.5 - p) / kl(p, 0.5) for p in (0.1, 0.3, 0.4)))
    line = cli("bound unimodal --json --theta t.csv", t_csv="3,0.5\n1,0.1\n4,0.4\n2,0.3\n")
    assert line["value"] == pytest.approx(sum((0.5 - p) / kl(p, 0.5) for p in (0.3, 0.4)))
    cli("bound unimodal --theta t.csv", t_csv="arm,mean\nlow,0.1\nhigh,0.3\n")
    assert "low - high" in cli.err


def test_lipschitz_by_distances_or_by_edges(cli):
    theta = np.array([0.3, 0.45, 0.6])
    distances = 0.2 * np.abs(np.subtract.outer(range(3), range(3)))
    information = [list(map(kl, theta, np.maximum(theta, 0.6 - row))) for row in distances[:2]]
    expected = linprog(0.6 - theta, -np.array(information), [-1, -1]).fun
    files = {
        "t_csv": "c,0.6\na,0.3\nb,0.45\n",
        "d_csv": ",a,b,c\nb,0.2,0,0.2\nc,0.4,0.2,0\na,0,0.2,0.4\n",
        "g_csv": "source,target,weight\nb,c,0.2\na,b,0.2\n",
    }
    for option in ("--distances d.csv", "--graph g.csv"):
        answer = cli(f"bound lipschitz --json --theta t.csv {option}", **files)
        assert answer["value"] == pytest.approx(expected, rel=1e-5)


def test_linear_by_means_or_by_coefficients(cli):
    files = {"f_csv": "arm,x,y\na,1,0\nb,0,1\nc,0.9,0.2\n", "p_csv": "y,0.0\nx,1.0\n"}
    for option in ("--theta 1,0,0.9", "--coefficients p.csv"):
        answer = cli(f"bound linear --json --features f.csv {option}", **files)
        assert answer["value"] == pytest.approx(2 / (0.1 / 0.2) ** 2, rel=1e-5)


UNLEARNABLE = """import pyomo.environ as pyo, lbtool
m = pyo.ConcreteModel()
m.theta = pyo.Var(range(2), bounds=(0, 1))
structure = lbtool.Structure(m, "bernoulli", observes={0: [0], 1: [0]})
theta = [0.6, 0.4]
"""


def test_an_infinite_bound_is_strict_json(cli):
    answer = cli("bound m.py --json --save b.json", m_py=UNLEARNABLE)
    assert float(answer["value"]) == float(answer["upper"]) == math.inf
    assert cli("check b.json --json")["value"] == "Infinity"


def test_what_a_model_prints_goes_to_stderr(cli):
    noisy = PLAIN + "import os\nprint('from Python')\nos.write(1, b'from C')\n"
    assert cli("bound m.py --json --theta 0,1,2", m_py=noisy)["value"] == pytest.approx(3)
    assert "from Python" in cli.err and "from C" in cli.err


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ny = (\n", "m.py, line 2: SyntaxError"),
        ("x = 1\nprint(y)\n", "m.py, line 2: NameError"),
        ("def f():\n    open('absent')\nf()\n", "m.py, line 2: FileNotFoundError"),
        ("import near_m\n", "m.py, line 1: ModuleNotFoundError"),
        ("import near\n", "near.py, line 1: ZeroDivisionError"),
        ("import sys\nsys.exit()\n", "m.py, line 2: the file called exit"),
        (PLAIN.replace("gaussian", "cauchy"), "m.py, line 2: unknown family 'cauchy'"),
        ("structure = 3\n", "of type int"),
        ("", "must set `structure`"),
        (PLAIN, "give --theta"),
    ],
)
def test_faults_in_a_model_file(cli, source, message):
    assert cli("bound m.py", code=2, m_py=source, near_py="1 / 0\n") == ""
    assert message in cli.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bound absent.py", "no such file"),
        ("bound t.csv", "goes after --theta"),
        ("bound classical", "needs --theta"),
        ("bound classical --theta absent.csv", "cannot read absent.csv"),
        ("bound classical --theta 0.4,nan", "entry 2, 'nan'"),
        ("bound classical --theta 0.4,1.5", "is 1.5"),
        ("bound m.py --theta 0.4,0.3", "2 values, and 3 are needed"),
        ("bound unimodal --theta 0.4,0.1,0.3", "outside"),
        ("bound m.py --family poisson", "--family does not apply"),
        ("bound classical --family cauchy", "exponential"),
        ("bound dueling --theta t.csv --family poisson", "--family does not apply"),
        ("bound classical --theta t.csv --graph g.csv", "--graph does not apply"),
        ("bound classical --theta t.csv --variance 2", "not to bernoulli"),
        ("bound classical --theta t.csv --trials 2", "unrecognized arguments"),
        ("bound classical --theta t.csv --rtol 0", "not positive"),
        ("bound lipschitz --theta t.csv", "either --distances or --graph"),
        ("bound linear --features t.csv", "either --coefficients"),
        ("bound unimodal --graph g.csv --theta 0.1,0.2", "a label beside each value"),
        ("bound unimodal --graph g.csv --theta t.csv", "no edge at the arm 'c'"),
        ("run classical --theta t.csv --horizon 1.5", "whole number"),
        ("run classical --theta t.csv --horizon 1e30", "horizon"),
        ("verify m.py", "does not define `formula`"),
        ("verify classical --arms 3", "give --formula"),
        ("verify m.py --points t.csv --samples 3", "--samples does not apply"),
        ("check t.csv", "t.csv"),
        ("check absent.json", "absent.json"),
    ],
)
def test_bad_input_is_refused(cli, line, message):
    assert cli(line, code=2, m_py=PLAIN, t_csv="a,0.4\nb,0.3\nc,0.2\n", g_csv="a,b\n") == ""
    assert message in cli.err


def test_theta_outside_names_the_constraint(cli):
    cli("bound --theta 0.5,0.3,0.2,0.1", BUDGET, code=2)
    assert "budget" in cli.err


@pytest.mark.parametrize(
    ("command", "path", "message"),
    [
        ("run", "absent/r.json", "no folder"),
        ("run", "r.tex", "must end in"),
        ("bound", "t.csv", "overwrite an input"),
    ],
)
def test_destinations_are_checked_before_the_model_runs(cli, command, path, message):
    cli(f"{command} m.py --theta t.csv --save {path}", code=2, m_py="1 / 0", t_csv="1,2")
    assert message in cli.err


def test_saved_tables_and_plots(cli):
    saves = "--save b.csv --save b.tex --save b.svg"
    cli(f"bound classical --theta t.csv {saves}", t_csv="Zoë,0.4\na_b & $c,0.3\n")
    assert "Zoë" in Path("b.csv").read_text(encoding="utf-8")
    assert r"a\_b \& \$c" in Path("b.tex").read_text(encoding="utf-8")
    assert "<svg" in Path("b.svg").read_text(encoding="utf-8")


def test_check_needs_no_model_and_rejects_a_changed_claim(cli):
    value = cli("bound m.py --json --save b.json", m_py=Path(BUDGET).read_text("utf-8"))["value"]
    os.remove("m.py")
    answer = cli("check b.json --json")
    assert (answer["valid"], answer["caveats"], answer["value"]) == (True, [], value)
    text = Path("b.json").read_text(encoding="utf-8")
    assert repr(value) in text
    forged = text.replace(repr(value), repr(value * 1.01))
    assert cli("check f.json --json", code=1, f_json=forged)["valid"] is False


def test_run_is_the_seeded_simulation(cli):
    answer = cli(
        "run classical --theta 0.2,0.5 --horizon 1e4 --trials 3 --seed 7 --save r.json --json"
    )
    structure = lbtool.catalog.classical(2)
    run = lbtool.simulate(structure, [0.2, 0.5], lbtool.OSSB(), horizon=10**4, trials=3, seed=7)
    assert answer["regret"] == run.regret.tolist() == type(run).load("r.json").regret.tolist()
    assert answer["mean"][-1] == pytest.approx(0.3 * np.mean(answer["pulls"], axis=0)[0])
    assert answer["bound"] == pytest.approx(0.3 / kl(0.2, 0.5))


def test_verify_accepts_and_refutes(cli):
    assert cli("verify m.py --samples 10 --json", m_py=PLAIN + LAI_ROBBINS)["holds"] is True
    answer = cli(
        "verify unimodal --arms 3 --family gaussian --formula f.py --samples 20 --json",
        code=1,
        f_py=LAI_ROBBINS,
    )
    # On a line of three, Lai-Robbins is wrong exactly when the best arm is at an end.
    found = answer["counterexample"]
    gaps = max(found["theta"]) - np.array(found["theta"])
    assert found["claimed"] == pytest.approx(sum(2 / gaps[gaps > 0]))
    assert found["value"] == pytest.approx(2 / gaps[1], rel=1e-5)
    assert np.dot(found["witness"]["rates"], gaps) == pytest.approx(found["upper"])


def test_verify_takes_a_region_points_and_a_name(cli):
    line = "verify unimodal --arms 3 --family gaussian --formula f.py"
    middle = LAI_ROBBINS + "region = lambda theta: theta.argmax() == 1\n"
    cli(f"{line} --samples 10", f_py=middle)
    cli(f"{line}:guess --points p.csv", f_py=LAI_ROBBINS + "guess = formula", p_csv="1.0,3,2\n")
    cli(f"{line} --points p.csv", code=1, p_csv="1.0,3,2\n1,2,3\n")


def test_a_formula_file_can_use_the_symbols_of_the_structure(cli):
    formula = "a, b = structure.symbols\nregion = a > b\nformula = [0, 1 / (a - b) ** 2]\n"
    line = "verify classical --arms 2 --family gaussian --formula f.py --json"
    witness = cli(line, code=1, f_py=formula)["counterexample"]["witness"]
    assert (witness["rival"], witness["information"]) == (1, pytest.approx(0.5))


def test_check_prints_what_it_takes_on_trust(cli):
    unknown = lbtool.Gaussian(known=False)
    lbtool.catalog.classical(2, unknown).lower_bound([1, 2]).save("b.json")
    (caveat,) = lbtool.Bound.load("b.json").certificate.caveats
    assert caveat in cli("check b.json")


def test_an_error_in_a_formula_gives_its_line(cli):
    cli("verify m.py --samples 5", code=2, m_py=PLAIN + "def formula(theta):\n    return thta\n")
    assert "m.py, line 4" in cli.err


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("stream", "shown"), [(Terminal, True), (io.StringIO, False)])
def test_only_a_terminal_shows_the_bracket(cli, monkeypatch, stream, shown):
    monkeypatch.setattr("lbtool.reports.progress._QUIET_SECONDS", -1)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr := stream())
        cli("bound --json", BUDGET)
    assert ("<= C(theta) <= 4.629" in stderr.getvalue()) == shown


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_ends_the_process_without_a_traceback(tmp_path):
    (tmp_path / "m.py").write_text("import time\nprint('started', flush=True)\ntime.sleep(60)\n")
    with subprocess.Popen(
        [sys.executable, "-m", "lbtool", "bound", tmp_path / "m.py"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline() == "started\n"
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "lbtool: interrupted\n"
    assert process.returncode == 130


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe raises another error")
def test_a_closed_pipe_does_not_lose_the_saved_file(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = ["bound", "classical", "--theta", "0.5,0.2", "--save", tmp_path / "bound.json"]
    ended = subprocess.run([sys.executable, "-m", "lbtool", *command], stdout=writing, check=False)
    os.close(writing)
    assert ended.returncode == 141
    true = 0.3 / entropy([0.2, 0.8], [0.5, 0.5])
    assert lbtool.Bound.load(tmp_path / "bound.json").value == pytest.approx(true)


def test_ctrl_c_inside_a_callback_from_c_is_not_lost(cli):
    source = (
        "import ctypes\n"
        "def interrupted(): raise KeyboardInterrupt\n"
        "ctypes.CFUNCTYPE(None)(interrupted)()\n"
        "raise RuntimeError('what the C library makes of it')\n"
    )
    cli("bound m.py", code=130, m_py=source)
    assert cli.err == "lbtool: interrupted\n"


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "lbtool", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "verify" in done.stdout and "lbtool.cli" in loaded
    assert not loaded & {"sympy", "pyscipopt", "matplotlib", "numba"}


GAUSSIAN = "bound classical --family gaussian --theta -1,0.5,0"


@pytest.mark.parametrize(
    ("options", "true", "answer"),
    [
        ("best-arm --among 0,2", 8, 2),
        ("best-arm --among 0 --among 1 --epsilon 0.5", 2, 1),
        ("arms-above --level -0.5", 18, [1, 2]),
    ],
)
def test_a_question(cli, options, true, answer):
    result = cli(f"{GAUSSIAN} --question {options} --json --save t.json")
    assert result["value"] == pytest.approx(true, rel=1e-5) and result["answer"] == answer
    assert cli("check t.json --json")["question"] == result["question"]


def test_a_question_in_words(cli):
    text = cli(f"{GAUSSIAN} --question top-arms --count 2 --explain --save t.csv --save t.png")
    assert "answer: {1, 2}" in text and "regret" not in text + Path("t.csv").read_text()
    assert cli(f"{GAUSSIAN} --question regret") == cli(GAUSSIAN)


def test_candidates_whose_labels_are_pairs(cli):
    line = "bound dueling --question best-arm --among (0,0) --json --theta p.csv --among"
    result = cli(line, "(1, 1)", p_csv="0.5,0.7\n0.3,0.5\n")
    assert result["answer"] == [0, 0]
    assert result["value"] == pytest.approx(1 / kl(0.7, 0.5), rel=1e-5)


def test_a_formula_for_a_question(cli):
    line = "verify classical --arms 2 --family gaussian --samples 5 --formula f.py"
    cli(f"{line} --question best-arm", f_py="formula = lambda t: 8 / (t[0] - t[1]) ** 2\n")
    cli(line, code=1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--epsilon 0.1", "--epsilon applies only with --question best-arm"),
        ("--question best-arm --count 2", "--count applies only"),
        ("--question top-arms", "needs --count"),
        ("--question arms-above", "needs --level"),
        ("--question best-arm --epsilon -0.1", "epsilon must be"),
        ("--question best-arm --among 0,x", "among has 'x'"),
        ("--question top-arms --count 3", "count must be less"),
    ],
)
def test_a_bad_question(cli, options, words):
    cli(f"{GAUSSIAN} {options}", code=2)
    assert words in cli.err
