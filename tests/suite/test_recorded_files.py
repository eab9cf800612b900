"""Which files are recorded graphs, and how their cases are named."""

from pathlib import Path

import pytest

from codegen_diff.records.reach import is_library_code
from codegen_diff.suite.files import fixture_files

GRAPH = (Path(__file__).parents[1] / "backends/inductor/replay/recordings/dynamic.txt").read_text()
RUN = "torch_compile_debug/run_2026_05_04_10_20_30_123456-pid_{}/torchinductor/model__0_forward_1.0"
READABLE = "class <lambda>(torch.nn.Module):\n    # File: model.py:3 in forward, code: return x @ w\n"


def found(project, *folders):
    return {file.name: file for file in fixture_files(project.root, folders, builtin=False)}


def debug_folder(folder, pid):
    files = {"fx_graph_runnable": GRAPH, "fx_graph_readable": READABLE, "fx_graph_transformed": READABLE}
    return {f"{folder}/{RUN.format(pid)}/{name}.py": text for name, text in (files | {"output_code": "x = 1"}).items()}


def test_a_debug_folder_gives_its_graphs_under_names_that_a_new_run_keeps(project):
    project.write(files := debug_folder("graphs/llama", 7))
    first = next(iter(files))

    for named in ("graphs", "graphs/llama/torch_compile_debug", first):
        assert {name: file.path for name, file in found(project, named).items()} == {
            "graphs/llama/model__0_forward_1.0": first
        }
    assert not any(map(is_library_code, files))


def test_two_runs_in_one_folder_are_told_apart(project):
    project.write(debug_folder("fixtures", 7) | debug_folder("fixtures", 8))

    assert [*found(project, "fixtures")] == [
        f"run_2026_05_04_10_20_30_123456-pid_{pid}/model__0_forward_1.0" for pid in (7, 8)
    ]


def test_a_graph_is_known_by_its_content_or_by_torchs_name(project):
    project.write(
        {
            "fixtures/trace/-_0_0_0/fx_graph_runnable_9.txt": GRAPH,
            "fixtures/trace/-_0_0_0/aot_forward_graph_7.txt": READABLE,
            "fixtures/trace/raw.log": GRAPH,
            "fixtures/windows.py": b"\xef\xbb\xbf" + GRAPH.replace("\n", "\r\n").encode(),
            "fixtures/on_cpu.py": GRAPH.replace(", device=device(type='cuda', index=0)", ""),
            "fixtures/damaged/fx_graph_runnable.py": GRAPH[:200],
            "fixtures/of_dynamo.py": GRAPH.replace("repro.after_aot", "repro.after_dynamo"),
        }
    )

    assert {name: file.mentions_gpu for name, file in found(project, "fixtures").items()} == {
        "damaged": False,
        "on_cpu": False,
        "trace/-_0_0_0/fx_graph_runnable_9": True,
        "windows": True,
    }


@pytest.mark.parametrize("named", ["trace", "trace/dedicated_log_torch_trace_ab12.log"])
def test_a_raw_trace_is_refused_with_the_command_that_unpacks_it(project, named):
    log = "trace/dedicated_log_torch_trace_ab12.log"
    project.commit({"codegen-diff.toml": f'fixtures = ["{named}"]', log: GRAPH.replace("\n", "\n\t")})

    run = project.run("list")

    assert run.status == 2
    assert f"tlparse {log} -o trace/graphs" in " ".join(run.stderr.split())
