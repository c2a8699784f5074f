import pytest

from pipeline.files import replacing, tidy, write_text


def test_a_write_that_fails_leaves_the_old_content_and_no_litter(tmp_path):
    def fail_halfway():
        with replacing(tmp_path / "set") as draft:
            write_text(draft / "file", "new")
            raise OSError("disk full")

    write_text(tmp_path / "set/file", "old")
    with pytest.raises(OSError, match="disk full"):
        fail_halfway()
    assert [path.name for path in tmp_path.iterdir()] == ["set"]
    assert (tmp_path / "set/file").read_text() == "old"


def test_what_a_kill_left_between_two_renames_is_put_right(tmp_path):
    for name in (".policy.7.old", ".policy.7.new", ".clone.7.old", "clone", ".mine"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "from").write_text(name)
    tidy(tmp_path)
    found = {path.name: (path / "from").read_text() for path in tmp_path.iterdir()}
    assert found == {"policy": ".policy.7.old", "clone": "clone", ".mine": ".mine"}
