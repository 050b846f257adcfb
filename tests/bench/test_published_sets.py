"""Digests, archives, the shipped sets, and scoring a detector on one."""

import hashlib
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from chaostrace.bench.datasets.archives import card_of, shipped_sets, unpacked
from chaostrace.bench.datasets.reading import checked_card
from chaostrace.cli import main

RELEASED = Path(__file__).parents[1] / "released/version_1.tar.xz"
ABOUT = ("--name", "shop & co", "--version", "2.1", "--description", "Two {runs}.", "--author", "A_Lab")
HEALTHY = "def detect(trace, *, baseline, reference):\n    return []\n"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A set of the released format with two cases, its store, and the same exported with digests."""
    folder = tmp_path_factory.mktemp("made")
    shutil.unpack_archive(RELEASED, folder, filter="data")
    assert main(["import", str(folder / "otlp_set"), "--store", str(folder / "imported")]) == 0
    assert main(["export", "--out", str(folder / "set"), "--store", str(folder / "imported"), *ABOUT]) == 0
    return folder


@pytest.fixture
def folder(cli, made, capfd):
    capfd.readouterr()
    return Path(shutil.copytree(made / "set", "set"))


def answers(folder):
    labels = map(json.loads, (folder / "labels.jsonl").read_text().splitlines())
    lines = (json.dumps({"trace_id": each["trace_id"], "findings": each["faults"]}) for each in labels)
    Path("mine.jsonl").write_text("\n".join(lines))
    return "mine.jsonl"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_card_has_every_file_s_digest_and_says_how_to_cite_it(cli, folder):
    card = json.loads((folder / "card.json").read_text())
    files = (each for each in folder.rglob("*") if each.is_file() and each.name != "card.json")
    assert card["digests"] == {
        f.relative_to(folder).as_posix(): hashlib.sha256(f.read_bytes()).hexdigest() for f in files
    }
    assert (card["name"], card["version"], card["licence"]) == ("shop & co", "2.1", "MIT")
    for words in ("@misc{chaostrace-shop-co-2.1,", r"{shop \& co}", r"{{A\_Lab}}", card["digest"][:12]):
        assert words in card["citation"]
    assert cli("list", "sets", "set").out == (folder / "README.md").read_text()
    assert "Two {runs}." in (folder / "README.md").read_text()


def relabel(folder):
    edit(folder / "labels.jsonl", '"component": "', '"component": "x')


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (relabel, "labels.jsonl was changed"),
        (lambda f: (f / "labels.jsonl").write_text((f / "labels.jsonl").read_text().split("\n")[0]), "labels.jsonl"),
        (lambda f: edit(min(f.glob("cases/*")), '"name": "', '"name": "x'), ".json was changed"),
        (lambda f: min(f.glob("references/*")).unlink(), ".json was removed"),
        (lambda f: shutil.copy(min(f.glob("cases/*")), f / "cases/more.json"), "cases/more.json was added"),
        (lambda f: edit(f / "card.json", '"version": "2.1"', '"version": "3"'), "card.json has changed"),
    ],
)
def test_a_set_that_does_not_match_its_card_is_refused(cli, folder, change, cause):
    predictions = answers(folder)
    change(folder)
    assert cause in cli("import", folder).refusal
    assert cause in cli("score", "--set", folder).refusal
    assert cause in cli("score", "--labels", folder / "labels.jsonl", "--predictions", predictions).refusal
    assert not Path(".chaostrace").exists()


def test_changed_tables_are_refused(cli, made):
    cli("export", "--format", "parquet", "--out", "set", "--store", made / "imported")
    shutil.copy("set/runs.parquet", "set/labels.parquet")
    assert "labels.parquet was changed" in cli("import", "set").refusal


def test_windows_line_ends_and_other_files_beside_a_set_change_nothing(cli, folder):
    digest = card_of(folder).digest
    for file in filter(Path.is_file, list(folder.rglob("*"))):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    (folder / "labels.jsonl").write_bytes(b"\xef\xbb\xbf" + (folder / "labels.jsonl").read_bytes())
    for other in "predictions.jsonl", "cases/._copy.json":
        (folder / other).write_text("{}")
    assert cli("import", folder, "--json").json["cases"] == 2
    assert cli("score", "--set", folder, "--detector", "rules", "--json").json["data_set"]["digest"] == digest


def test_a_set_without_its_labels_is_still_checked(cli, folder):
    (folder / "labels.jsonl").unlink()
    assert "the set has no labels.jsonl" in cli("import", folder).err
    assert "only whoever holds its labels" in cli("score", "--set", folder).refusal
    edit(min(folder.glob("cases/*")), '"name": "', '"name": "x')
    assert "was changed" in cli("import", folder, "--store", "other").refusal


def test_a_set_with_no_digests_opens_and_is_named_as_no_version(cli, made, folder):
    assert cli("score", "--set", made / "otlp_set", "--detector", "rules", "--json").json["data_set"] is None
    cli("import", folder)
    relabel(folder)
    card = json.loads((folder / "card.json").read_text())
    (folder / "card.json").write_text(json.dumps({key: card[key] for key in card.keys() - {"digests"}}))
    assert cli("score", "--set", folder, "--detector", "rules", "--json").json["data_set"] is None
    assert "these runs with other labels" in cli("import", folder).refusal


def test_an_archive_is_the_same_each_time_and_serves_as_its_folder_does(cli, made, folder):
    for name in "a.tar.xz", "b.tar.xz":
        assert cli("export", "--out", name, "--store", made / "imported", *ABOUT).code == 0
    assert Path("a.tar.xz").read_bytes() == Path("b.tar.xz").read_bytes()
    with tarfile.open("a.tar.xz") as tar:
        assert {(each.mtime, each.uid, each.uname) for each in tar} == {(0, 0, "")}
    assert card_of(Path("a.tar.xz")) == card_of(folder)
    assert cli("import", "a.tar.xz", "--json").json["cases"] == cli("audit", "a.tar.xz", "--json").json["cases"] == 2
    assert "is in use" in cli("export", "--out", "a.tar.xz", "--store", made / "imported").refusal


def test_a_bad_archive_is_refused_by_its_own_name(cli, folder):
    relabel(folder)
    archive = Path(shutil.make_archive("bad", "gztar", ".", "set")).name
    assert f"{archive} does not match" in cli("import", archive).refusal
    Path("cut.tar.gz").write_bytes(Path(archive).read_bytes()[:3000])
    assert "cut.tar.gz is cut short" in cli("score", "--set", "cut.tar.gz").refusal
    assert "Did you mean 'real'?" in cli("score", "--set", "reel").refusal


def test_any_detector_is_scored_beside_one_floor_and_leaves_no_store(cli, folder):
    Path("healthy.py").write_text(HEALTHY)
    ours = cli("score", "--set", folder, "--setting", "reference", "--json").json["scores"]
    floor = max(each["joint_top1"] for each in ours if each["detector"] in ("structure", "rules", "prior"))
    own = cli("score", "--set", folder, "--detector", "healthy:detect", "--setting", "reference", "--json").json
    filed = cli("score", "--set", folder, "--predictions", answers(folder), "--json").json
    labelled = cli("score", "--labels", folder / "labels.jsonl", "--predictions", "mine.jsonl", "--json").json
    firsts = [each["scores"][0] for each in (own, filed, labelled)]
    assert [(each["detector"], each["joint_top1"]) for each in firsts] == [
        ("healthy:detect", 0),
        ("mine.jsonl", 1),
        ("mine", 1),
    ]
    assert [each["floor"] for each in firsts] == [ours[0]["floor"]] * 3
    assert (ours[0]["floor"]["joint_top1"], ours[0]["floor"]["detector"] == "prior") == (floor, False)
    assert [each["detector"] for each in own["scores"]] == ["healthy:detect", "prior"]
    assert not Path(".chaostrace").exists()


@pytest.mark.slow
def test_a_set_scores_the_same_from_its_files_as_from_a_store(cli, benchmark_store):
    def scores(*arguments):
        found = cli("score", *arguments, "--json").json["scores"]
        return [each | {"per_diagnosis": None} for each in found]

    small = ("--apps", "sql_assistant,social_media_manager", "--faults", "tool_failure", "--baseline-runs", 1)
    cli("export", "--out", "set", "--store", benchmark_store, *small)
    cli("import", "set")
    cli("detect")
    assert scores("--set", "set") == scores()
    assert scores("--set", "set", "--store", "kept") == scores("--store", "kept") == scores()


def test_predictions_that_are_put_in_a_store_replace_their_own_and_reach_the_report(cli, folder):
    cli("import", folder)
    assert cli("score", "--predictions", answers(folder), "--json").json["scores"][0]["missing"] == 0
    Path("mine.jsonl").write_text(Path("mine.jsonl").read_text().split("\n")[0])
    cli("score", "--predictions", "mine.jsonl")
    stored = cli("score", "--json").json["scores"]
    assert [(each["detector"], each["setting"], each["missing"]) for each in stored] == [
        ("mine.jsonl", "reference", 1),
        ("prior", "single", 0),
    ]
    assert "mine.jsonl, reference" in Path(cli("report", "--json").json["report"]).read_text()


def test_flags_for_running_detectors_are_refused_where_none_is_run(cli, folder):
    assert "--repeats is for running detectors" in cli("score", "--repeats", 2).refusal
    assert cli("score", "--set", folder, "--detector", "rules", "--dry-run", "--json").json["diagnoses"] == 6


def test_the_shipped_sets_are_listed_with_their_cards(cli):
    listed = cli("list", "sets", "--json").json["sets"]
    assert "real" in [each["name"] for each in listed]
    for each in listed:
        card = cli("list", "sets", each["name"], "--json").json
        assert (card["name"], card["digest"]) == (each["name"], each["digest"])
        assert all([card["description"], card["authors"], card["licence"] != "NOASSERTION"])


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_sets())
def test_a_shipped_set_matches_its_card_is_scored_by_name_and_does_not_leak(cli, name):
    with unpacked(shipped_sets()[name]) as folder:
        card = checked_card(folder)
    results = cli("score", "--set", name, "--detector", "structure", "--setting", "single", "--json").json
    assert (results["cases"], results["data_set"]["digest"]) == (card.counts["cases"], card.digest)
    assert cli("audit", name).code == 0
