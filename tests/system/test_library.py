"""The library of images: who may see, use and remove what, and what a job in a guest is given."""

import os
import time

import pytest

from accounts import Member, export, job_info
from clusters import call, hydractl, listing
from stand_in_images import FOREIGN, stand_in_image
from support import wait_for

TRUE = {"arguments": ["dHJ1ZQ=="]}


@pytest.fixture
def shared(cluster, tmp_path):
    return listing("image", "add", "shared", stand_in_image(tmp_path / "shared"))


def names(found):
    return [(each["name"], each["user"]) for each in found["images"]]


def archives(cluster):
    return {file.name.split("-")[1]: file for file in cluster.home.glob("manager/archives/*")}


def test_an_image_is_added_once_and_only_if_it_is_one(shared, tmp_path):
    assert (shared["architecture"], shared["isShared"]) == (FOREIGN, True)
    (tmp_path / "shared" / "notes.txt").write_text("not part of the image")
    assert listing("image", "add", "shared", tmp_path / "shared") == shared

    other = stand_in_image(tmp_path / "other")
    assert "another image is called shared" in hydractl("image", "add", "shared", other,
                                                        expect=1).stderr
    assert "is not a name" in hydractl("image", "add", "../up", other, expect=2).stderr
    (other / "kernel").write_text("junk")
    assert "is not a Linux kernel" in hydractl("image", "add", "other", other, expect=1).stderr
    (other / "kernel").unlink()
    assert 'has no file "kernel"' in hydractl("image", "add", "other", other, expect=1).stderr
    request = {"name": "other", "digest": "0" * 64, "architecture": FOREIGN}
    assert "has no archive" in call("Images/AddImage", request, expect=1)
    assert "everyone" in hydractl("image", "list").stdout
    assert listing("image", "list")["images"] == [shared]


def test_a_users_image_is_theirs_alone(cluster, shared, tmp_path):
    ada, bob = Member(cluster, "ada"), Member(cluster, "bob")
    own = ada.listing("image", "add", "own", stand_in_image(tmp_path / "own"))
    ada.run("image", "add", "shared", tmp_path / "own")
    assert names(bob.listing("image", "list")) == [("shared", "admin")]
    assert names(listing("image", "list")) == names(ada.listing("image", "list")) == [
        ("own", "ada"), ("shared", "admin"), ("shared", "ada")]

    for run in (bob.run, hydractl):
        assert "there is no image own" in run("submit", "--vm", "own", "true", expect=1).stderr
        assert "there is no image own" in run("image", "remove", "own", expect=1).stderr
    assert "ask an administrator" in bob.run("image", "remove", "shared", expect=1).stderr
    assert "only an administrator" in bob.run("image", "remove", "own", "--user", "ada",
                                              expect=1).stderr
    request = {"name": "copy", "digest": own["digest"], "architecture": FOREIGN}
    assert "has no archive" in call("Images/AddImage", request, *bob.flags, expect=1)

    # Only the name counts, and it means the caller's own image first.
    spec = {"process": TRUE, "array": [{}], "image": {**own, "name": "shared"}}
    for member, image in ((bob, shared), (ada, own)):
        job = call("Computation/SubmitJob", {"spec": spec}, *member.flags)[0]["id"]
        assert job_info(job)["spec"]["image"]["digest"] == image["digest"]

    assert [(row["user"], row["images"], row["size_bytes"]) for row in export("storage")] == [
        ("ada", "2", own["sizeBytes"]), ("admin", "1", shared["sizeBytes"])]
    assert [row["user"] for row in ada.listing("usage")["storage"]] == ["ada"]
    assert bob.listing("usage")["storage"] == []
    hydractl("image", "remove", "own", "--user", "ada")
    assert ("own", "ada") not in names(listing("image", "list"))
    assert own["digest"] in archives(cluster)


def test_a_job_is_completed_or_refused(shared):
    submitted = hydractl("submit", "--vm", "shared", "true")
    assert f"none that is up has QEMU for {FOREIGN} guests" in submitted.stderr
    job = submitted.stdout.strip()
    needs = job_info(job)["spec"]["requirements"]
    assert (needs["guestArchitecture"], needs["memoryBytes"]) == (FOREIGN, str(256 << 20))
    assert f"has no QEMU for {FOREIGN} guests" in hydractl("job", "why", job).stdout
    assert export("jobs")[0]["image"] == "shared"

    for flags, error in ((("--gpus", 1), "GPUs or other devices"),
                         (("--device", "cpu"), "GPUs or other devices"),
                         (("--mem", "64M"), "at least 128M"),
                         (("--cpus", 256), "at most 255 CPUs")):
        assert error in hydractl("submit", "--vm", "shared", *flags, "true", expect=1).stderr
    assert "needs the name of an image" in hydractl("map", "--vm", "./x", "true", expect=2).stderr
    for spec, error in (({"image": shared, "clientTimeoutMs": 1000}, "skeleton's workers"),
                        ({"image": shared, "virtualCluster": "v"}, "only the manager sets"),
                        ({"requirements": {"guestArchitecture": FOREIGN}}, "only the manager")):
        request = {"spec": {"process": TRUE, **spec}}
        assert error in call("Computation/SubmitJob", request, expect=1)
    assert len(listing("job", "list")["jobs"]) == 1


def test_an_archive_stays_while_an_image_or_a_job_needs_it(cluster, shared, tmp_path):
    added = {name: listing("image", "add", name, stand_in_image(tmp_path / name))["digest"]
             for name in ("unused", "retried", "forgotten")}
    hydractl("image", "remove", "unused")
    assert added["unused"] not in archives(cluster)

    ada = Member(cluster, "ada")
    jobs = {name: ada.submit("--vm", name, "true") for name in ("retried", "forgotten")}
    for name, job in jobs.items():
        assert f"job {job} uses the image" in hydractl("image", "remove", name, expect=1).stderr
        ada.run("job", "cancel", job)
        hydractl("image", "remove", name)
    ada.run("job", "forget", jobs["forgotten"])

    hydractl("down")
    two_days_ago = time.time() - 2 * 24 * 3600
    for file in archives(cluster).values():
        os.utime(file, (two_days_ago, two_days_ago))
    hydractl("up")
    wait_for(lambda: added["forgotten"] not in archives(cluster), "the sweep")
    ada.run("job", "retry", jobs["retried"])
    assert job_info(jobs["retried"])["state"] == "ACTIVE"
    assert set(archives(cluster)) == {shared["digest"], added["retried"]}
