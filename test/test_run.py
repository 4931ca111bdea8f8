"""The runner must never count a crash, a leak or a forbidden skip as success."""

import pytest

import run


@pytest.mark.parametrize(
    ("script", "outcomes"),
    [
        ("echo 'ok 1 - a'; echo 'not ok 2 # SKIP b'", ["passed", "skipped"]),
        ("echo 'ok 1 - a'; echo 'not ok 2 - b'; exit 1", ["passed", "failed"]),
        ("echo 'ok 1 - a'; exit 23", ["passed", "failed"]),
        ("true", ["failed"]),
        (None, ["failed"]),
    ],
)
def test_a_unit_test_program_is_counted(tmp_path, script, outcomes):
    program = tmp_path / "test" / "some_test"
    program.parent.mkdir()
    if script:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
    results = run.run_unit_test(run.TESTS / "some_test.c", tmp_path)
    assert [result.outcome for result in results] == outcomes


@pytest.mark.parametrize(
    ("missing", "outcome"), [("gpu", "skipped"), ("ptxas", "failed"), ("gpu, ptxas", "failed")]
)
def test_strict_allows_only_the_want_of_a_gpu(missing, outcome):
    skip = run.Result("name", "skipped", f"Missing required feature(s): {missing}")
    assert run.forbid_skip(skip).outcome == outcome
