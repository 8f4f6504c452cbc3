import pytest

import weaves as wv

SOUND = 'import weaves as wv\nlayer = wv.softmax("b [k]")\n'
UNSOUND = 'import weaves as wv\nlayer = wv.topk("[n] -> [5]")\n'


@pytest.fixture
def write(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text=""):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")

    return write


def verdicts(outcome):
    return {each["target"]: each.get("verdict") for each in outcome.json["reports"]}


@pytest.mark.parametrize(
    "target", ["net/blocks.py:layer", "net/blocks.py", "net.blocks:layer", "net", "net/"]
)
def test_each_spelling_finds_a_term_in_a_package(cli, write, target):
    write("net/__init__.py")
    write("net/sizes.py", "TOP = 5")
    write("net/blocks.py", "from .sizes import TOP\n" + UNSOUND.replace('5]")', '%d]" % TOP)'))
    outcome = cli("check", target, "--json")
    assert (outcome.status, outcome.json["counterexamples"][0]["rule"]) == (1, "W-TOPK")


@pytest.mark.parametrize("name", ["mon modèle.py", "a:b.py", "json.py", "[red]x[b].py", "v1.2.py"])
def test_any_file_name_will_do(cli, write, name):
    write(name, SOUND)
    for target in (name, f"{name}:layer"):
        outcome = cli("check", target)
        assert outcome.status == 0 and f"{name}:layer" in outcome.out


def test_a_folder_gives_its_public_terms_and_term_files(cli, write):
    write("src/a.py", SOUND + '_draft = wv.topk("[n] -> [5]")\n')
    write("src/deep/b.py", UNSOUND)
    write("src/broken.py", "1 / 0")
    write("src/saved.json", wv.dumps(wv.softmax("[k]")))
    write("src/config.json", '{"learning_rate": 0.1}')
    for skipped in (".git/x.py", "env/x.py", "setup.py", "__pycache__/x.py"):
        write(f"src/{skipped}", UNSOUND)
    write("src/env/pyvenv.cfg")
    assert verdicts(cli("check", "src", "--json")) == {
        "src/a.py:layer": "verified",
        "src/broken.py": None,
        "src/saved.json": "verified",
        "src/deep/b.py:layer": "refuted",
    }


def test_neighbours_of_one_name_in_two_folders_are_kept_apart(cli, write):
    for folder, text in {"old": UNSOUND, "new": SOUND}.items():
        write(f"{folder}/layers.py", text)
        write(f"{folder}/model.py", "from layers import layer")
    assert verdicts(cli("check", "new/model.py", "old/model.py", "--json")) == {
        "new/model.py:layer": "verified",
        "old/model.py:layer": "refuted",
    }


def test_a_model_keeps_its_limits(cli, write):
    write("m.py", 'import weaves as wv\nmodel = wv.models.library("gpt2")\nbare = model.term\n')
    assert verdicts(cli("check", "m.py", "--json")) == {
        "m.py:model": "verified",
        "m.py:bare": "refuted",
    }


def test_code_that_prints_leaves_json_valid(python, write, tmp_path):
    noise = """
import argparse, atexit, os, sys
argparse.ArgumentParser().parse_args()
print("one"); os.write(1, b"two\\n"); os.system("echo three"); sys.__stdout__.write("four\\n")
atexit.register(print, "five")
if __name__ == "__main__":
    sys.exit("not a script")
"""
    write("loud.py", SOUND + noise)
    outcome = python("-m", "weaves", "check", "loud.py", "--json", cwd=tmp_path)
    assert (outcome.status, outcome.json["verdict"]) == (0, "verified")
    assert set(outcome.err.split()) == {"one", "two", "three", "four", "five"}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("x = 1 / 0", "ZeroDivisionError: division by zero"),
        ("import absent_module", "No module named 'absent_module'"),
        ("def f(:", "SyntaxError"),
        ("raise SystemExit(0)", "it exits with 0"),
        ("import json; json.loads('')", "JSONDecodeError"),
        ("x = wv.einsum('a b -> a $')", "a b -> a $\n           ^"),
        ("raise ValueError('[/bold] [red]x :smile:')", "[/bold] [red]x :smile:"),
        ("raise ValueError(chr(27) + '[2J')", "\\x1b[2J"),
    ],
)
def test_code_that_fails_gets_its_cause_and_line(cli, write, line, words):
    write("bad.py", SOUND + line + "\n")
    outcome = cli("check", "bad.py")
    assert outcome.status == 2
    assert words in outcome.err and "bad.py:3" in outcome.err and f"3 | {line}" in outcome.err


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("model.py:layr", "did you mean `layer`?"),
        ("model.py:wv", "not a term"),
        ("model.py:wv.softmax", "bind its result"),
        ("modle.py:layer", "did you mean `model.py`?"),
        ("absent/model.py", "no file or folder"),
        ("absent_module:layer", "No module named 'absent_module'"),
        ("a b:layer", "must be a .py file or a module"),
        ("gtp2", "did you mean `gpt2`?"),
        ("", "is not a file"),
        ("x" * 5000, "is not a file"),
        ("empty.py", "has no term"),
        ("notes", "has no term"),
        ("notes/today.txt", "neither a .py file"),
        ("cut.json", "cut.json"),
        ("config.json", "give its folder"),
    ],
    ids=lambda text: text[:20],
)
def test_a_target_that_names_no_term_has_status_2(cli, write, target, words):
    write("model.py", SOUND)
    write("empty.py")
    write("notes/today.txt")
    write("config.json", '{"model_type": "gpt2"}')
    write("cut.json", wv.dumps(wv.softmax("[k]"))[:-20])
    outcome = cli("check", target)
    assert (outcome.status, outcome.out) == (2, "") and words in outcome.err
