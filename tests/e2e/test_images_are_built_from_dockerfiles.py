"""`hutch image build` follows a Dockerfile as Docker would, in boxes behind the door."""

import io
import json
import os
import random
import re
import tarfile

import pytest

from harness import oci
from harness.registries import Mirror
from harness.settings import REPO

pytestmark = pytest.mark.one_tier

SECRET = "sk-build-5d1e07c4a9b3"


@pytest.fixture
def builder(hutch, busybox_archive):
    """Has BusyBox as `bb`."""
    hutch("image", "import", busybox_archive, "bb")
    return hutch


def build(hutch, dockerfile, *options, code=0):
    hutch.plant("app/Dockerfile", dockerfile)
    return hutch("image", "build", "app", *options, code=code)


def entries_of(archive):
    """Each entry, and a file's content, by path."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {
            os.path.normpath(each.name): (each, each.isfile() and tar.extractfile(each).read())
            for each in tar
        }


def files_of(hutch, image):
    return entries_of(hutch("image", "export", image, "--format", "tar").raw)


def layers_of(hutch, image):
    layout = entries_of(hutch("image", "export", image).raw)

    def blob(descriptor):
        return layout["blobs/" + descriptor["digest"].replace(":", "/")][1]

    manifest = json.loads(blob(json.loads(layout["index.json"][1])["manifests"][0]))
    return [entries_of(blob(layer)) for layer in manifest["layers"]]


def beneath(files, top):
    return sorted(path.removeprefix(f"{top}/") for path in files if path.startswith(f"{top}/"))


def cached_lines(done):
    return [int(line) for line in re.findall(r"^hutch: line (\d+), cached", done.err, re.M)]


@pytest.mark.static_guest
def test_a_dockerfile_becomes_an_image_that_runs(builder):
    builder.plant("app/tool.sh", "#!/bin/sh\necho $GREETING from $PWD: $@\n")
    dockerfile = """\ufeff# syntax=docker/dockerfile:1
        ARG BASE=missing
        FROM $BASE AS unneeded
        RUN exit 1
        FROM ${BASE} AS maker
        ARG WHO=nobody
        RUN mkdir /out
        RUN mv /out /made && \\
            # a comment within
            echo "$WHO $PWD" >/made/by
        FROM bb
        ENV GREETING="hello there" PATH=/opt/bin:$PATH
        WORKDIR /srv
        WORKDIR app
        COPY --from=maker /made/by .
        COPY --chmod=755 tool.sh /opt/bin/tool
        RUN <<EOF
        tool ran >log
        echo "[$WHO]" >>log
EOF
        ENTRYPOINT ["tool"]
        CMD ["by default"]
    """.replace("\n", "\r\n")
    given = ["--build-arg", "BASE=bb", "--build-arg", "WHO=me"]
    assert build(builder, dockerfile, "-t", "app", *given).out == "app:latest\n"
    assert builder("run", "--image", "app", "-c", "cat by log; ls /made; tool x").out == (
        "me /\nhello there from /srv/app: ran\n[]\nhello there from /srv/app: x\n"
    )
    config = builder.api.get("/v1/images/app")["config"]
    assert (config["Entrypoint"], config["Cmd"]) == (["tool"], ["by default"])
    assert builder.boxes() == []


@pytest.mark.static_guest
def test_steps_run_as_root_or_as_user_says(builder):
    dockerfile = """FROM bb
        RUN ! grep 1000 /etc/passwd && echo app:x:1000:1000::/:/bin/sh >>/etc/passwd
        ENV HOME=/work
        RUN id -u >/first
        COPY --chown=app:nogroup Dockerfile /owned/
        USER app
        WORKDIR /work
        RUN id -u >second
        USER 1234
        RUN test $HOME = /work
    """
    if builder.identity.name == "user":
        done = build(builder, dockerfile, "-t", "app")
        assert "steps run as one ordinary user" in done.err
        assert "subordinate" in done.err
        assert files_of(builder, "app")["first"][1] == b"1000\n"
        failed = build(builder, "FROM bb\nRUN chown 5 /etc/passwd", code=125)
        assert "subordinate ids" in failed.notes[-1]
        return
    done = build(builder, dockerfile, "-t", "app", code=None)
    if builder.identity.name == "caller" and "one ordinary user" in done.err:
        pytest.skip("this user has no subordinate ids")
    assert done.code == 0, done.err
    files = files_of(builder, "app")
    assert (files["first"][1], files["work/second"][1]) == (b"0\n", b"1000\n")
    owners = {path: (files[path][0].uid, files[path][0].gid) for path in files}
    assert owners["first"] == (0, 0)
    assert owners["owned"] == owners["owned/Dockerfile"] == (1000, 65534)
    assert owners["work"] == owners["work/second"] == (1000, 1000)


@pytest.mark.once
@pytest.mark.static_guest
def test_copy_follows_dockers_rules_and_never_leaves_the_context(hutch, busybox_image):
    usr = [oci.directory("usr/lib"), oci.symlink("lib", "usr/lib")]
    hutch("image", "import", busybox_image.plus(usr).archive(hutch.top / "bb.tar"), "bb")
    large = random.Random(1).randbytes(700_000)
    names = ["a.txt", "b.txt", "c.log", "my file", "tree/lib/x.so", "tree/deep/y.log"]
    for name in [*names, "tree/skip/no", "tree/skip/keep", ".env"]:
        hutch.plant(f"app/{name}", name)
    hutch.plant("app/tree/large", large, 0o750)
    hutch.plant("app/.dockerignore", "# logs\r\n**/*.log\r\n/tree/skip/\r\n!**/keep\r\n.env\r\n")
    outside = hutch.plant("outside", SECRET)
    app = hutch.work / "app"
    os.link(app / "tree/large", app / "tree/twin")
    os.mkfifo(app / "tree/fifo")
    links = {"tree/away": outside, "up": "../outside", "alias": "/a.txt", "env": ".env"}
    for name, target in links.items():
        (app / name).symlink_to(target)

    dockerfile = """FROM bb AS first
        COPY tree /
        COPY ["my file", "*.txt", "alias", "absent*", "/got/"]
        COPY a.txt /got/renamed
        FROM scratch
        COPY --from=0 /got /large /twin /awa* /
        COPY --from=bb /bin/sh /sh
    """
    build(hutch, dockerfile, "-t", "first", "--target", "first")
    files = files_of(hutch, "first")
    assert beneath(files, "got") == ["a.txt", "alias", "b.txt", "my file", "renamed"]
    assert files["got/alias"][1] == files["got/renamed"][1] == b"a.txt"
    assert (files["lib"][0].issym(), files["usr/lib/x.so"][1]) == (True, b"tree/lib/x.so")
    assert (beneath(files, "skip"), beneath(files, "deep")) == (["keep"], [])
    assert files["away"][0].linkname == str(outside)
    assert "fifo" not in files
    assert sorted(files[name][0].islnk() for name in ("large", "twin")) == [False, True]

    assert cached_lines(build(hutch, dockerfile, "-t", "last")) == [2, 3, 4]
    files = files_of(hutch, "last")
    wanted = {"a.txt", "alias", "b.txt", "my file", "renamed", "large", "twin", "sh"}
    assert files.keys() - {"."} == wanted
    assert (files["large"][1], files["large"][0].mode) == (large, 0o750)
    assert hutch("run", "--image", "last", "--", "/sh", "-c", "echo ok").out == "ok\n"

    for copy, cause in {
        "../outside /x": "outside the context",
        "up /x": "there is no up",
        "tree/away /x": "there is no tree/away",
        "env /x": "left out of the context",
        "c.log /x": ".dockerignore",
        "*.txt /x": "End the destination with a slash",
        "tree /bin/busybox/": "cannot make the directory /bin/busybox",
        "--from=bb /nothing /x": "there is no /nothing",
    }.items():
        last = build(hutch, f"FROM bb\nCOPY {copy}", "-q", code=125).notes[-1]
        assert last.startswith("hutch: app/Dockerfile:2: ")
        assert cause in last


@pytest.mark.once
@pytest.mark.static_guest
@pytest.mark.no_spares
def test_finished_steps_are_kept_and_no_box_is(builder):
    source = builder.plant("app/source", "one")
    steps = "FROM bb\nRUN head -c9 /dev/urandom >/a\nCOPY source /\nARG N\nRUN echo $N >/n\n"
    failed = build(builder, steps + "RUN echo it broke; exit 7", "-q", "-t", "app", code=125)
    assert "it broke\nhutch: app/Dockerfile:6: the step failed with status 7." in failed.err

    builder.plant("app/Dockerfile", steps + 'RUN ["sleep", "7777"]')
    client = builder.spawn("image", "build", "-t", "app", "app")
    builder.until_box_runs("sleep", "7777")
    client.kill()
    assert cached_lines(builder.finish(client)) == [2, 3, 5]
    builder.assert_no_box_remains()
    assert [image["names"] for image in builder("image", "ls", "--json").json] == [["bb:latest"]]

    first = build(builder, steps).out
    os.utime(source, (1, 1))
    builder.plant("app/unrelated", "x")
    assert build(builder, steps).out == first
    assert cached_lines(build(builder, steps, "--build-arg", "N=2")) == [2, 3]
    source.write_text("two")
    assert cached_lines(build(builder, steps)) == [2]
    assert cached_lines(build(builder, steps, "--no-cache")) == []


@pytest.mark.once
@pytest.mark.smoke
def test_a_step_has_only_the_network_it_is_given_and_leaves_nothing_of_ours(hutch, world):
    site = world.https("files.test", lambda request: request.reply("fetched"))
    fetch = 'curl -sSf -H "Authorization: Bearer $TOKEN" https://files.test/ >/tmp/got'
    dockerfile = f"FROM host\nRUN {fetch} && env >/tmp/env"
    denied = build(hutch, dockerfile, code=125)
    assert "--allow files.test" in denied.err
    assert site.connections == 0

    hutch.env["TOKEN"] = SECRET
    build(hutch, dockerfile, "-t", "app", "--allow", site.pin, "--secret", "TOKEN@files.test")
    assert site.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    [layer] = layers_of(hutch, "app")
    assert layer.keys() - {"."} == {"tmp", "tmp/env", "tmp/got"}
    assert b"TOKEN=" in layer["tmp/env"][1]
    assert SECRET.encode() not in layer["tmp/env"][1]
    assert hutch.api.get("/v1/images/app")["config"] == {}
    assert hutch("run", "--image", "app", "--", "cat", "/tmp/got").out == "fetched"


@pytest.mark.once
def test_what_is_not_supported_is_refused_by_name_before_any_step(hutch):
    for line, cause in {
        "ADD x /": "ADD is not supported. Use COPY",
        "expose 80": "expose is not supported",
        "RUN --mount=type=cache,target=/x true": "RUN --mount is not supported",
        "COPY --link a b": "COPY --link is not supported",
        "FROM --platform=linux/arm64 host": "FROM --platform is not supported",
        "COPY <<EOF /x": "here-document in COPY",
        "RUNN true": "Did you mean RUN?",
        "ENV A=${B": "${B",
        "COPY --from=9 a b": "not an earlier stage",
        "\x1b[2JRUN x": "\\x1b[2JRUN",
    }.items():
        done = build(hutch, f"FROM host\nRUN true\n\n{line}\n", code=125)
        done.assert_refusal("app/Dockerfile:4: ", cause)
    build(hutch, "FROM host AS a", "--target", "b", code=125).assert_refusal("there are a")
    hutch.refused("image", "build", ".", mentions="Name the Dockerfile with -f")
    hutch.refused("image", "build", "-f", "app/Dockerfile", "..", mentions="hutch's own state")
    assert hutch.boxes("--all") == []
    assert build(hutch, "FROM host\nENV A=b", "--json").json["config"] == {"Env": ["A=b"]}


@pytest.mark.once
@pytest.mark.static_guest
def test_the_shipped_image_is_built_once_on_first_use(hutch, world, registry, busybox_image):
    mirror = Mirror(world, "127.0.0.1", tls=False)
    sources = hutch.plant("apt/sources.list", f"deb [trusted=yes] {mirror.url}/debian /")
    hutch.env["APT_CONFIG"] = str(hutch.plant("apt.conf", f'Dir::Etc "{sources.parent}";'))
    apt_get = oci.file("bin/apt-get", '#!/bin/sh\necho "$@" | tee -a /asked\n', 0o755)
    hutch.env["HUTCH_BASE_IMAGE"] = "agent"
    hutch.refused("run", "--image", "base", "true", mentions="from itself")
    hutch.env["HUTCH_BASE_IMAGE"] = registry.push(busybox_image.plus([apt_get]), "first-use:1")
    hutch.daemon()
    clients = [
        hutch.spawn("run", "--image", name, "--", "head", "-n1", "/asked")
        for name in ("base", "agent")
    ]
    runs = [hutch.finish(client) for client in clients]
    assert [(run.code, run.out) for run in runs] == [(0, "update\n")] * 2, runs
    assert sum("building the image `base` from 127.0.0.1" in run.err for run in runs) == 1
    assert "building" not in hutch("run", "--image", "base", "--", "true").err

    wanted = re.findall(r"^RUN ", (REPO / "images/base/Dockerfile").read_text(), re.M)
    again = hutch("image", "build", "base")
    assert (again.out, len(cached_lines(again))) == ("base:latest\n", len(wanted))


@pytest.mark.full
@pytest.mark.as_root
@pytest.mark.static_guest
def test_the_shipped_images_have_working_tools(hutch, debian):
    reach = re.compile(r"SSL_CERT_.*|.*_proxy|PIP_(CERT|INDEX_URL)", re.I)
    hutch.env |= {name: value for name, value in os.environ.items() if reach.fullmatch(name)}
    hutch.env["HUTCH_BASE_IMAGE"] = debian
    script = """set -e; git init -q .; curl --version; npm --version
        python3 -m venv /tmp/v; /tmp/v/bin/pip --version; node -p '6 * 7'
        echo 'int main(void) { return 0; }' >x.c; make x; ./x; echo works"""
    assert hutch("run", "--image", "agent", "--", "bash", "-c", script).out.endswith("works\n")
    box = hutch.create("--image", "code-interpreter")
    code = """import duckdb, docx, openpyxl, pandas, pdfplumber, pptx, pypdf, reportlab, xlsxwriter
import matplotlib.pyplot as plt
duckdb.sql("select 42 as n").df().plot.bar();"""
    result = box.api.post(f"{box.url}/code", {"code": code})
    assert "image/png" in result["results"][0]["data"], result
