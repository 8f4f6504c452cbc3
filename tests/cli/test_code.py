"""PyTorch code as a target: options, discovery, settings and GitHub's format."""

import shlex
from pathlib import Path

import pytest
import yaml

from weaves.cli import settings

HEAD = "import torch\nfrom torch import Tensor, nn\nfrom jaxtyping import Float, Int\n"
MODEL = f"""{HEAD}
class Net(nn.Module):
    def __init__(self, width, act="relu", bias=True):
        super().__init__()
        self.layer, self.act = nn.Linear(width, 5, bias=bias), getattr(torch, act)
        self.norm = nn.BatchNorm1d(5)
        assert isinstance(bias, bool)

    def forward(self, x):
        return self.norm(self.act(self.layer(x)))

    def total(self, x):
        return self.layer(x).sum(1)

net = Net(4)

def pick(x, k, how="first"):
    print("picking")
    from helpers import first
    return first(x, k) if how == "first" else x.topk(k).values
"""
ANNOTATED = f"""{HEAD}
def good(x: Float[Tensor, "b n"]) -> Float[Tensor, "n b"]:
    return x.T

def bad(x: Float[Tensor, "b n"]):
    return x / x.sum(1)

def lookup(table: Float[Tensor, "v d"], ids: Int[Tensor, "n"]):
    return table[ids]

def bare(x):
    return x

def _private(x):
    return x

class Tools:
    @staticmethod
    def flat(x: Float[Tensor, "b n"]) -> Float[Tensor, "b*n"]:
        return x.flatten()

    def unannotated(self):
        pass

class Configured(nn.Module):
    def __init__(self, config):
        super().__init__()

    def forward(self, x: Float[Tensor, "b"]):
        return x
"""


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    Path("src").mkdir()
    Path("model.py").write_text(MODEL)
    Path("helpers.py").write_text("def first(x, k):\n    return x[:k]\n")
    Path("src/layers.py").write_text(ANNOTATED)
    return lambda line: cli(*shlex.split(line))


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("model.py:net --input 'x=b 4'", 1),
        ("model.py:net --input 'x=b 4' --mode eval --output 'b 5'", 0),
        ("model:net --input 'x=b 4' --mode eval --output 'b 4'", 1),
        ("model.py:net --input 'x=b d' --size d=4 --size b=2", 0),
        ("model.py:Net --input 'x=b 3' --init width=3 --assume 'b > 1'", 0),
        ("model.py:Net --input 'x=b d' --init width=d --init act=tanh --mode eval", 0),
        ("model.py:Net --input 'x=b d' --init width=d --init bias=false --mode train", 1),
        ("model.py:Net --input 'x=b d' --init width=2*d --mode eval", 1),
        ("model.py:Net --input 'x=b d' --init width=width --mode eval --assume d==width", 0),
        ("model.py:Net.total --input 'x=b 3' --init width=3 --output b", 0),
        ("model.py:net.total --input 'x=b 4' --output b", 0),
        ("model.py:pick --input x=n --arg k=k", 0),
        ("model.py:pick --input x=n --arg k=k --arg how=largest", 1),
        ("model.py:pick --input x=n --arg k=2 --arg how=largest --assume 'n >= 2'", 0),
        ("src/layers.py:lookup --input 'ids=int<v> n'", 0),
        ("src/layers.py:lookup --input 'ids=int<v + 1> n'", 1),
        ("src/layers.py:bad --input 'x=1 k'", 0),
        ("src/layers.py:good --input 'x=n b'", 0),
    ],
)
def test_options_describe_the_call(run, line, status):
    outcome = run(f"check {line} --json")
    assert (outcome.status, outcome.json["verdict"]) == (status, ["verified", "refuted"][status])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("model.py:net", '--input "x=b n d"'),
        ("model.py:net --input x", "--input takes a name"),
        ("model.py:net --input 'x=b (n'", "the input `x`"),
        ("model.py:net --input x=b --input x=n", "`x` twice"),
        ("model.py:net --input x=b --output 'b -> n'", "the output"),
        ("model.py:net --input x=b --init width=3", "for a class"),
        ("model.py:net --input x=b --assume 'n > 1'", "no size is called `n`"),
        ("model.py:net --input x=b --assume 'b > 1' --size b=1", "false at b = 1"),
        ("model.py:pick --input x=b --arg kk=1", "did you mean `k`?"),
        ("model.py:Net --input x=b", "missing a required argument: 'width'"),
        ("model.py:Net --input x=b --init width=wide", "may be text or a size"),
        ("model.py:Net --input x=b --init width=[3", "neither a Python literal nor a size"),
        ("model.py:Net --input x=b --init width=3 --init act=absent", "model.py:8"),
        ("model.py --input x=b", "name one of model.py:Net, model.py:net, model.py:pick"),
        ("gpt2 --input x=b", "a term has its own signature"),
        ("model.py:net --json --format github", "different things"),
        ("", "name a TARGET"),
    ],
)
def test_bad_input_has_status_2_and_its_cause(run, line, words):
    outcome = run(f"check {line}")
    assert outcome.status == 2 and words in outcome.err


def test_crosscheck_takes_the_same_targets(run):
    assert run("crosscheck model.py:net --input 'x=b 4' --mode eval").status == 0
    assert run("crosscheck model.py:net --input 'x=b d' --mode eval --size d=4").status == 0
    assert run("crosscheck src/layers.py:bad --json").json["verdict"] == "refuted"


def verdicts(outcome):
    return {each["target"].split(":")[-1]: each.get("verdict") for each in outcome.json["reports"]}


def test_a_folder_needs_no_options_and_says_what_it_skipped(run):
    outcome = run("check src --json")
    verified = dict.fromkeys(["good", "lookup", "Tools.flat"], "verified")
    assert verdicts(outcome) == {**verified, "bad": "refuted"}
    skipped = {each["target"]: each["reason"] for each in outcome.json["skipped"]}
    assert list(skipped) == ["src/layers.py:bare", "src/layers.py:Configured"]
    assert "`config`" in skipped["src/layers.py:Configured"]
    assert run("check src --size b=1").out.endswith("4 verified, 2 skipped\n")


def test_a_file_in_a_subfolder_imports_from_the_projects_folder(run):
    Path("src/head.py").write_text("from helpers import first\nhead = lambda x: first(x, 2)")
    assert run("check src/head.py:head --input x=n").status == 0


def test_a_target_with_nothing_to_check_does_not_pass(run):
    outcome = run("check model.py")
    assert outcome.status == 2 and "skipped model.py:Net: " in outcome.out


SETTINGS = """
[tool.weaves]
targets = ["src"]
exclude = ["layers.py:Tools", "src/old/"]

[tool.weaves.target."src/layers.py:bad"]
assume = ["b == 1"]

[tool.weaves.target."src/layers.py:lookup"]
inputs.ids = "int<v + 1> n"

[tool.weaves.target."model:Net"]
inputs = { x = "b d" }
output = "b 5"
init = { width = "d", act = "tanh", bias = false }
mode = "eval"
"""


@pytest.mark.parametrize("folder", [".", "src/old"])
def test_settings_give_the_targets_and_their_options(run, monkeypatch, folder):
    Path("src/old").mkdir()
    Path("src/old/broken.py").write_text("1 / 0")
    Path("pyproject.toml").write_bytes(SETTINGS.replace("\n", "\r\n").encode("utf-8-sig"))
    monkeypatch.chdir(folder)
    verified = dict.fromkeys(["good", "bad", "Net"], "verified")
    assert verdicts(run("check --json")) == {**verified, "lookup": "refuted"}


def test_options_override_settings(run):
    Path("pyproject.toml").write_text(SETTINGS)
    assert run("check model.py:Net").status == 0
    assert run("check model.py:Net --mode train").status == 1


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("targets", "tagets", "[tool.weaves] has no setting `tagets`; did you mean `targets`?"),
        ("output", "outputs", '[tool.weaves.target."model:Net"] has no setting `outputs`'),
        ('"eval"', '"test"', "`mode` in"),
        ('["src"]', "[1]", "`targets` in [tool.weaves] must be a list of texts"),
        ('"b d"', "3", "`inputs.x` in"),
        ('"b d"', '"b [d]"', "the input `x`"),
        ('"b == 1"', '"b = 1"', "write `==`"),
        ('"model:Net"', '"model.py"', "must name one thing"),
        ('"src/layers.py:bad"', '"./src/layers.py:lookup"', "second table"),
        ("mode =", "mode", "line 16"),
    ],
)
def test_bad_settings_are_refused_by_name(run, old, new, words):
    Path("pyproject.toml").write_text(SETTINGS.replace(old, new))
    outcome = run("check")
    assert outcome.status == 2 and "pyproject.toml" in outcome.err and words in outcome.err


def test_github_annotations_are_one_escaped_line_each(run):
    Path("src/a,b%.py").write_text("raise ValueError('100%\\r\\n::warning::no')")
    outcome = run("check src --format github")
    *commands, tally = outcome.out.splitlines()
    assert (outcome.status, tally) == (2, "3 verified, 1 refuted, 1 bad input, 2 skipped")
    assert [line.split(",title=")[0] for line in commands] == [
        "::error file=src/a%2Cb%25.py,line=1",
        "::error file=src/layers.py,line=9",
        "::notice file=src/layers.py,line=14",
        "::notice file=src/layers.py,line=32",
    ]
    assert "ValueError: 100%25%0D%0A::warning::no" in commands[0]
    assert "title=W-BROADCAST in src/layers.py%3Abad::" in commands[1]


def test_the_pre_commit_hook_is_a_command_that_fails_on_a_mistake(run):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    Path("pyproject.toml").write_text('[tool.weaves]\ntargets = "src"')
    assert not hook["pass_filenames"] and run(hook["entry"].removeprefix("weaves ")).status == 1


def test_the_documented_settings_are_read(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "pytorch.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_text(page.split("```toml\n")[1].split("```")[0])
    found = settings.nearest()
    assert found.default_targets() == ["src", "src/model.py:Net", "src/text.py:Encoder"]
    assert found.excludes(Path("src/deep/a_test.py")) and not found.excludes(Path("src/model.py"))
    assert found.excludes(Path("src/model.py"), "LegacyNet")
