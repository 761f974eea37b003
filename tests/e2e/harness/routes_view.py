"""One use of each route for projects."""

import io
import tarfile


def use_every_route(hutch, api):
    hutch.plant("routed/notes.txt", "before\n")
    made = hutch.create("--project", "routed")
    manifest = hutch.home / "client/projects" / made.show()["project"] / "manifest"
    original = api.get(f"/v1/projects/{made.id}/original", path="notes.txt")
    assert original == {"kind": "file", "size": 7, "base64": "YmVmb3JlCg=="}
    tree = io.BytesIO()
    with tarfile.open(fileobj=tree, mode="w") as archive:
        archive.add(hutch.work / "routed/notes.txt", "other.txt")

    baseline = "ab" * 16
    api.call("PUT", f"/v1/baselines/{baseline}/tree", tree.getvalue())
    api.call("PUT", f"/v1/baselines/{baseline}/manifest", manifest.read_bytes())
    assert baseline in api.get("/v1/baselines")["ids"]
    box = api.post("/v1/boxes", {"project": baseline})["id"]
    assert api.refused("POST", "/v1/boxes", {"project": baseline}) == (404, "no_project")
    api.call("DELETE", f"/v1/baselines/{baseline}")

    assert [project["box"] for project in api.items("/v1/projects", limit=1)][-2:] == [made.id, box]
    with tarfile.open(fileobj=io.BytesIO(api.get(f"/v1/projects/{box}/changes"))) as changes:
        assert changes.extractfile("files/other.txt").read() == b"before\n"
    api.post(f"/v1/projects/{box}/applied", {"digest": "of earlier changes"})
    api.call("DELETE", f"/v1/boxes/{box}")
    kept = api.get(f"/v1/projects/{box}")
    assert (kept["state"], kept["files"], kept["commits"]) == ("kept", 2, False)
    api.call("DELETE", f"/v1/projects/{box}")
    assert baseline not in api.get("/v1/baselines")["ids"]
    hutch("rm", made.id)
