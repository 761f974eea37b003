"""Repositories for --project, and what hutch makes of them."""

from .settings import need

COMMIT = "git -c user.name=Host -c user.email=host@example.org commit -qm host"


def sh(hutch, script):
    """Runs on the host, as the identity, in its working directory."""
    done = hutch.program("sh", "-ec", script)
    assert done.code == 0, done.err
    return done.out


def make_repository(hutch, name, files):
    need("git")
    for path, content in files.items():
        hutch.plant(f"{name}/{path}", content)
    sh(hutch, f"cd {name}; git init -qb main; git add -f .; {COMMIT}")
    return hutch.work / name


def fingerprint(top):
    """Differs after any write beneath top, even one that is undone."""
    stats = {path: path.lstat() for path in [top, *top.rglob("*")]}
    return {path: (st.st_ino, st.st_mtime_ns, st.st_ctime_ns) for path, st in stats.items()}


def changes(hutch, box):
    return {file["path"]: file["status"] for file in hutch("diff", box, "--json").json["files"]}


def leftovers(hutch):
    """All that the client and the daemon keep for projects."""
    patterns = ("client/projects/*", "state/projects/*.*", "state/projects/baselines/*")
    return [path for pattern in patterns for path in hutch.home.glob(pattern)]
