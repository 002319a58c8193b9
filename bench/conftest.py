import statistics
import timeit
from pathlib import Path

import pytest

from report import Results

RESULTS = Results()
DOCS = Path(__file__).parents[1] / "docs"
MARK = "<!-- written by `pytest bench --write-docs` -->\n"
RESULTS_HEAD = """# Every case

`pytest bench --write-docs` writes this file. [Benchmarks](../docs/benchmarks.md) has the method and the machine.

"""


def pytest_addoption(parser):
    parser.addoption(
        "--write-docs", action="store_true", help="put this run's tables in results.md, and its headline in docs/"
    )


@pytest.fixture
def results():
    return RESULTS


@pytest.fixture
def quick_time():
    """The median time of a call, for tests that compare several, which the `benchmark` fixture cannot."""

    def measure(call):
        once = timeit.timeit(call, number=1)
        return statistics.median(timeit.repeat(call, number=(loops := 1 + int(0.002 / once)), repeat=7)) / loops

    return measure


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    headline, tables = RESULTS.headline(), RESULTS.markdown()
    terminalreporter.section("ratios to the fastest peer")
    terminalreporter.write(f"{tables}\n{headline}")
    if config.getoption("--write-docs"):
        page = DOCS / "benchmarks.md"
        before, _, after = page.read_text("utf-8").split(MARK)
        page.write_text(f"{before}{MARK}\n{headline}{MARK}{after}", "utf-8")
        Path(__file__).with_name("results.md").write_text(RESULTS_HEAD + tables, "utf-8")
        RESULTS.chart(DOCS / "images" / "benchmarks.png")
