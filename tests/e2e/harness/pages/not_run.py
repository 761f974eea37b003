"""The examples that no `reader` runs. Their `hutch` lines are still checked against the CLI."""

import re
from dataclasses import dataclass

from .blocks import Block


@dataclass(frozen=True)
class Entry:
    """It covers each command, or block that is no shell's, in which the pattern is found."""

    page: str | None  # None for all
    pattern: str
    why: str
    run_by: str | None = None  # the file whose tests do the same, though not from the page's text

    def covers(self, step: Block) -> bool:
        return self.page in (None, step.page) and bool(re.search(self.pattern, step.text))


INSTALLS = "tests/e2e/test_hutch_installs_anywhere.py"
SERVICE = "tests/vm/test_the_deb_and_its_service.py"
BROWSER = "tests/e2e/test_a_browser_box_browses_through_the_door.py"
EXPORTS = "tests/e2e/test_images_are_stored_and_exported_faithfully.py"
OUR_IMAGE = "tests/kubernetes/test_the_containerfile_makes_our_image.py"
CHART = "tests/kubernetes/test_the_chart_serves_boxes.py"
ENTRIES = [
    Entry(None, "-m pytest |^make( test)?$", "It builds or runs these tests.", "scripts/test.py"),
    Entry("README.md", "^make demo", "It installs packages, and builds.", INSTALLS),
    Entry("README.md", "^sudo make install", "It changes the machine.", INSTALLS),
    Entry("browser.md", "^hutch image build", "It needs the real Playwright and fonts.", BROWSER),
    Entry("install.md", "/etc/default/hutch|systemctl|journalctl", "It needs systemd.", SERVICE),
    Entry("install.md", "^pip install", "It needs a wheel, or a clone to install from.", INSTALLS),
    Entry("isolation.md", "^sudo apt-get install", "It changes the machine."),
    Entry("kubernetes.md", "^hutch image ", "It needs Debian's packages.", OUR_IMAGE),
    Entry("kubernetes.md", "^skopeo ", "It needs that image.", EXPORTS),
    Entry("kubernetes.md", "^kubectl |^helm ", "It needs a cluster.", CHART),
    Entry("performance.md", "^make bench", "It takes an idle machine for many minutes."),
    Entry("selftest.md", r"\* \* \*|^# /etc/systemd/", "It is for cron or systemd."),
    Entry("testing.md", "HUTCH_TEST_FULL|coverage|fuzz/run", "It runs these tests at full size."),
    Entry("telemetry.md", "^scrape_configs", "It is for Prometheus, which the tests lack."),
]


def entry(step: Block) -> Entry | None:
    return next((each for each in ENTRIES if each.covers(step)), None)
